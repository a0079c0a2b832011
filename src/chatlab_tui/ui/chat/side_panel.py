"""Beside the transcript, on a wide screen: each agent's state, and where a game stands."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.games.record import game_status
from chatlab_tui.core.games.seat import SeatReader
from chatlab_tui.core.messages import Message
from chatlab_tui.text import dollars, one_line, short_count
from chatlab_tui.ui.widgets.bars import colored, muted, spread

WIDTH = 32
_BAR = 10
_LOOKED_AT = 60  # messages
_STATES = {"streaming": ("◐", "writing"), "failed": ("✗", "failed"), "interrupted": ("✗", "interrupted")}


class _Agent(NamedTuple):
    speaker: Speaker
    mark: str
    state: str
    tokens: int | None  # of its last request and reply
    window: int | None
    cost: str


class _Standing(NamedTuple):
    heading: str
    rows: tuple[tuple[str, str], ...]


def _agents(
    reader: SeatReader, recent: Sequence[Message], windows: Mapping[str, int | None]
) -> Iterator[_Agent]:
    spend = {} if reader.restricted else reader.spend()
    for agent in reader.setup.agents:
        own = [message for message in recent if message.speaker == agent.id and message.generation]
        mark, state = _STATES.get(own[-1].status, ("●", "")) if own else ("●", "")
        if agent.muted or agent.player:
            mark, state = "○", "muted" if agent.muted else "a person plays"
        usage = next((m.generation.usage for m in reversed(own) if m.generation and m.generation.usage), None)
        spent = spend.get(agent.id)
        cost = "" if not spent else "$?" if spent.unpriced else dollars(spent.cost)
        window = agent.context_tokens or windows.get(agent.model)
        yield _Agent(agent, mark, state, usage.input + usage.output if usage else None, window, cost)


def _standings(reader: SeatReader, recent: Sequence[Message]) -> Iterator[_Standing]:
    parts = [message.part for message in reversed(recent) if message.part]
    parts = list(takewhile(lambda part: part.kind != "start", parts))
    if parts and (phase := game_status(reader.setup, reader.path())):
        yield _Standing("Now", tuple((line, "") for line in textwrap.wrap(phase, WIDTH - 3)))
    # A referee may score in secret.
    if scores := not (reader.restricted and reader.setup.protocol and reader.setup.protocol.referee) and next(
        (p.scores for p in parts if p.scores), None
    ):
        yield _Standing(
            "Scores", tuple((name, str(scores[name])) for name in sorted(scores, key=lambda n: -scores[n]))
        )
    if (part := next((part for part in parts if part.tally), None)) and part.tally:
        totals = tuple((key, f"{total:.3g}") for key, total in part.tally.totals.items())
        yield _Standing(f"Result of {part.phase}", totals)


class SidePanel(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = f"""
    SidePanel {{
        display: none;
        width: {WIDTH};
        height: 1fr;
        padding: 0 1;
        border-left: solid $edge;
        text-wrap: nowrap;
        text-overflow: ellipsis;
    }}
    """
    _shown: tuple[list[_Agent], list[_Standing]] = ([], [])

    def show(self, reader: SeatReader, windows: Mapping[str, int | None]) -> None:
        recent = reader.before(None, _LOOKED_AT)
        if (shown := ([*_agents(reader, recent, windows)], [*_standings(reader, recent)])) != self._shown:
            self._shown = shown
            self.refresh()

    def render(self) -> Content:
        agents, standings = self._shown
        lower = list[Content]()
        for heading, rows in standings:
            lower += (Content(), self._heading(heading))
            lower += (
                spread(Content(one_line(name)), Content(value), self.size.width) for name, value in rows
            )
        rows_each = max(1, (self.size.height - 1 - len(lower)) // max(1, len(agents)))
        cast = [line for agent in agents for line in self._lines(agent)[:rows_each]]
        if cast and not cast[-1].plain:
            cast.pop()
        return Content("\n").join([self._heading("Cast"), *cast, *lower])

    def _heading(self, text: str) -> Content:
        return muted(self, one_line(text).upper()).stylize("bold")

    def _lines(self, agent: _Agent) -> list[Content]:
        """The most telling first, since a large cast has no room for the last."""
        speaker, width = agent.speaker, self.size.width
        name = colored(self, speaker, f"{agent.mark} {one_line(speaker.name)}", bold=True)
        state = Content.styled(agent.state, "$error" if agent.mark == "✗" else "$accent")
        first = spread(name, state if agent.state else muted(self, agent.cost), width)
        provider, _, model_id = one_line(speaker.model).rpartition("/")
        model = muted(self, "  " + ((provider if model_id == speaker.name else model_id) or "no model"))
        if agent.tokens is None:
            fill = muted(self, f"  {short_count(agent.window)} context" if agent.window else "")
        elif agent.window:
            share = min(agent.tokens / agent.window, 1)
            bar = colored(self, speaker, "━" * (full := math.ceil(share * _BAR))) + muted(
                self, "┄" * (_BAR - full)
            )
            fill = Content("  ") + bar + muted(self, f" {share:.0%} of {short_count(agent.window)}")
        else:
            fill = muted(self, f"  {short_count(agent.tokens)} tokens in context")
        return [first, model, *[fill] * bool(fill.plain), Content()]
