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


class _AgentState(NamedTuple):
    speaker: Speaker
    mark: str
    state: str
    tokens: int | None  # of its last request and reply
    window: int | None
    cost: str


class _GameTable(NamedTuple):
    heading: str
    rows: list[tuple[str, str]]


def _mark_and_state(agent: Speaker, replies: Sequence[Message]) -> tuple[str, str]:
    if agent.muted:
        return "○", "muted"
    if agent.player:
        return "○", "a person plays"
    if replies and replies[-1].status in _STATES:
        return _STATES[replies[-1].status]
    return "●", ""


def _last_tokens(replies: Sequence[Message]) -> int | None:
    for reply in reversed(replies):
        if reply.generation and reply.generation.usage:
            return reply.generation.usage.input + reply.generation.usage.output
    return None


def _agent_states(
    reader: SeatReader, recent: Sequence[Message], windows: Mapping[str, int | None]
) -> Iterator[_AgentState]:
    spend = {} if reader.restricted else reader.spend()  # it would show who has acted in secret
    for agent in reader.setup.agents:
        replies = [message for message in recent if message.speaker == agent.id and message.generation]
        mark, state = _mark_and_state(agent, replies)
        cost = ""
        if spent := spend.get(agent.id):
            cost = "$?" if spent.unpriced else dollars(spent.cost)
        window = agent.context_tokens or windows.get(agent.model)
        yield _AgentState(agent, mark, state, _last_tokens(replies), window, cost)


def _game_tables(reader: SeatReader, recent: Sequence[Message]) -> Iterator[_GameTable]:
    """The phase, the latest scores and the latest tally of the last game."""
    parts = [message.game for message in reversed(recent) if message.game]
    parts = list(takewhile(lambda part: part.kind != "start", parts))
    if not parts:
        return
    setup = reader.setup
    if phase := game_status(setup, reader.path()):
        yield _GameTable("Now", [(line, "") for line in textwrap.wrap(phase, WIDTH - 3)])
    scores_may_be_secret = reader.restricted and setup.protocol and setup.protocol.referee
    scores = next((part.scores for part in parts if part.scores), None)
    if scores and not scores_may_be_secret:
        ranked = sorted(scores.items(), key=lambda item: -item[1])
        yield _GameTable("Scores", [(name, str(score)) for name, score in ranked])
    for part in parts:
        if part.tally:
            totals = [(key, f"{total:.3g}") for key, total in part.tally.totals.items()]
            yield _GameTable(f"Result of {part.phase}", totals)
            break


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
    _agents: list[_AgentState] = []
    _tables: list[_GameTable] = []

    def show(self, reader: SeatReader, windows: Mapping[str, int | None]) -> None:
        recent = reader.before(None, _LOOKED_AT)
        agents = list(_agent_states(reader, recent, windows))
        tables = list(_game_tables(reader, recent))
        if agents != self._agents or tables != self._tables:
            self._agents = agents
            self._tables = tables
            self.refresh()

    def render(self) -> Content:
        game_lines: list[Content] = []
        for heading, rows in self._tables:
            game_lines += [Content(), self._heading(heading)]
            for name, value in rows:
                game_lines.append(spread(Content(one_line(name)), Content(value), self.size.width))
        room = self.size.height - 1 - len(game_lines)
        lines_each = max(1, room // max(1, len(self._agents)))
        cast_lines: list[Content] = []
        for agent in self._agents:
            cast_lines += self._agent_lines(agent)[:lines_each]
        if cast_lines and not cast_lines[-1].plain:
            cast_lines.pop()
        return Content("\n").join([self._heading("Cast"), *cast_lines, *game_lines])

    def _heading(self, text: str) -> Content:
        return muted(self, one_line(text).upper()).stylize("bold")

    def _agent_lines(self, agent: _AgentState) -> list[Content]:
        """An agent's lines, the most important first, since a large cast has no room for the last."""
        speaker = agent.speaker
        name = colored(self, speaker, f"{agent.mark} {one_line(speaker.name)}", bold=True)
        if agent.state:
            aside = Content.styled(agent.state, "$error" if agent.mark == "✗" else "$accent")
        else:
            aside = muted(self, agent.cost)
        provider, _, model = one_line(speaker.model).rpartition("/")
        if model == speaker.name:  # it would only repeat the name
            model = provider
        lines = [spread(name, aside, self.size.width), muted(self, f"  {model or 'no model'}")]
        if context := self._context_line(agent):
            lines.append(context)
        return [*lines, Content()]

    def _context_line(self, agent: _AgentState) -> Content | None:
        """How full the agent's context window is, as far as that is known."""
        if agent.tokens is None:
            return muted(self, f"  {short_count(agent.window)} context") if agent.window else None
        if not agent.window:
            return muted(self, f"  {short_count(agent.tokens)} tokens in context")
        share = min(agent.tokens / agent.window, 1)
        filled = math.ceil(share * _BAR)
        bar = colored(self, agent.speaker, "━" * filled) + muted(self, "┄" * (_BAR - filled))
        return Content("  ") + bar + muted(self, f" {share:.0%} of {short_count(agent.window)}")
