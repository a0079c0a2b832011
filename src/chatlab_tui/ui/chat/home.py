"""What an empty conversation shows: the cast, the keys that matter, and other places to start from.

It never has the keys. The input bar keeps them, and passes on ↑, ↓ and Enter while it is empty.
"""

import textwrap
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any, Literal, NamedTuple

from textual import events
from textual.content import Content
from textual.message import Message as Posted
from textual.widget import Widget

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.protocols import bundled_protocols
from chatlab_tui.config.scenarios import described_scenarios
from chatlab_tui.config.toml_files import read_toml
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.history.listing import age
from chatlab_tui.text import one_line
from chatlab_tui.text.lines import cells
from chatlab_tui.ui.keymap import Keymap
from chatlab_tui.ui.widgets.bars import colored, muted, spread

_WIDTH = 104


class Link(NamedTuple):
    kind: Literal["conversation", "scenario", "protocol"]
    target: str
    label: str
    note: str
    aside: str = ""


def links_of(lab: Lab, current_id: str) -> list[Link]:
    """This reads files, so it runs off the main thread, after the first frame."""
    latest = [info for info in lab.library.listing(30) if info.length and info.id != current_id]
    latest.sort(key=lambda info: not info.activity.busy)
    return [
        *(
            Link("conversation", i.id, i.title, ", ".join(i.agents), i.state or age(i.updated))
            for i in latest[:5]
        ),
        *(
            Link("protocol", name, name, read_toml(path)["description"])
            for name, path in bundled_protocols().items()
        ),
        *(Link("scenario", name, name, about) for name, about in described_scenarios().items()),
    ]


class Home(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = (
        "Home { display: none; width: 1fr; height: 1fr; text-wrap: nowrap; text-overflow: ellipsis; }"
    )

    class Chosen(Posted):
        def __init__(self, link: Link) -> None:
            super().__init__()
            self.link = link

    def __init__(self, keymap: Keymap[Any]) -> None:
        super().__init__()
        self._key, self._setup, self._chosen_name = keymap.name_of, Setup(), ""
        self._links: list[Link] = []
        self._cursor = -1
        self._places: list[Link | None] = []  # for each row on screen

    def show(self, setup: Setup, chosen: Speaker | None) -> None:
        if (setup, name := chosen.name if chosen else "") != (self._setup, self._chosen_name):
            self._setup, self._chosen_name = setup, name
            self.refresh()

    def set_links(self, links: list[Link]) -> None:
        self._links, self._cursor = links, -1
        self.refresh()

    @property
    def _offered(self) -> list[Link]:
        """One who has just chosen a scenario needs no others."""
        return [] if self._setup.title or self._setup.premise else self._links

    @property
    def link(self) -> Link | None:
        return (
            self._offered[self._cursor] if self.display and 0 <= self._cursor < len(self._offered) else None
        )

    def move(self, offset: int) -> bool:
        """False if there is nowhere to go. Above the first row, nothing is marked."""
        cursor = max(-1, min(self._cursor + offset, len(self._offered) - 1))
        if moved := self.display and cursor != self._cursor:
            self._cursor = cursor
            self.refresh()
        return moved

    def _heading(self, text: str, aside: str, width: int) -> Content:
        title = Content.styled(f"{text} ", "bold $primary")
        rule = "─" * max(0, width - title.cell_length - len(aside) - bool(aside))
        return (
            title
            + Content.styled(rule, "dim" if self.app.current_theme.ansi else "$edge")
            + muted(self, aside and f" {aside}")
        )

    def _keys(self, width: int) -> Iterator[Content]:
        key, setup = self._key, self._setup
        if setup.protocol:
            keys = [(key("run"), "start the game"), ("/play", "take the chosen agent's seat")]
        else:
            keys = [
                (key("send"), f"ask {one_line(self._chosen_name, 20)}"),
                (key("all"), "ask everyone at once"),
                (key("next"), "choose another agent"),
                (key("run"), "let them talk"),
                ("@file", "attach a file"),
                ("/", "all commands"),
            ]
        per_row = 3 if width >= 90 and len(keys) > 2 else 2
        for first in range(0, len(keys), per_row):
            cells = (
                Content.styled(f"{name:>7} ", "bold $accent") + Content(words)
                for name, words in keys[first : first + per_row]
            )
            yield Content().join(cell.truncate(width // per_row, pad=True) for cell in cells)

    def _rows(self, width: int, roomy: bool, spaced: bool) -> Iterator[tuple[Content, Link | None]]:
        setup, gap = self._setup, [(Content(), None)] * spaced
        if setup.premise:
            premise = one_line(setup.premise, 600)
            lines = textwrap.wrap(premise, width, max_lines=None if spaced else 2, placeholder="…")
            yield from ((Content(line), None) for line in lines)
            yield from gap
        elif roomy:
            yield (
                Content.styled("chatlab  ", "bold")
                + muted(self, "Several models and you, in one conversation."),
                None,
            )
            yield from gap
        yield self._heading("Cast", f"/add, or {self._key('settings')} to change", width), None
        names = max((cells(one_line(agent.name, 24)) for agent in setup.agents), default=0) + 4
        most = 8 if roomy or (setup.premise and spaced) else 3
        shown = setup.agents if len(setup.agents) <= most + 1 else setup.agents[:most]
        for agent in shown:
            name = colored(self, agent, f"● {one_line(agent.name, 24)}", bold=True).truncate(names, pad=True)
            yield (
                Content("  ")
                + name
                + muted(self, "a person plays" if agent.player else one_line(agent.model) or "no model"),
                None,
            )
        if rest := len(setup.agents) - len(shown):
            yield muted(self, f"    and {rest} more"), None
        if not setup.agents:
            yield muted(self, "  Nobody yet. /connect sets up a model, and /add NAME adds an agent."), None
        yield from gap
        yield from ((line, None) for line in self._keys(width) if setup.agents)
        headings = {
            "conversation": ("Recent", f"{self._key('browse')} lists all"),
            "protocol": ("Ask the cast", "↓ and Enter choose"),
            "scenario": ("Start a scenario", ""),
        }
        for kind, links in groupby(self._offered, lambda link: link.kind):
            yield from gap
            yield self._heading(*headings[kind], width), None
            if roomy or (self.link and self.link.kind == kind):
                yield from ((self._link_row(link, width), link) for link in links)
            elif kind == "conversation":
                yield from ((self._link_row(link, width), link) for link in islice(links, 3))
            else:
                yield Content("  " + "  ".join(one_line(link.label) for link in links)), None

    def _link_row(self, link: Link, width: int) -> Content:
        size = width // 2 if link.kind == "conversation" else 14
        label = Content(("› " if link is self.link else "  ") + one_line(link.label)).truncate(
            size, ellipsis=True, pad=True
        )
        aside = (
            Content.styled(link.aside, "$accent")
            if link.aside.startswith(("run", "wait", "paus"))
            else muted(self, link.aside)
        )
        row = spread(label + "  " + muted(self, one_line(link.note)), aside, width)
        return (
            row.stylize_before("bold reverse" if self.app.current_theme.ansi else "bold on $panel")
            if link is self.link
            else row
        )

    def render(self) -> Content:
        width, height = min(self.size.width - 4, _WIDTH), self.size.height
        roomy = height >= 30
        rows = list(self._rows(max(width, 20), roomy, spaced=True))
        if not roomy and len(rows) > height:
            rows = list(self._rows(max(width, 20), roomy, spaced=False))
        at = next((index for index, (_, link) in enumerate(rows) if link and link is self.link), 0)
        first = max(0, min(at - height + 3, len(rows) - height))
        if len(rows) > first + height:
            rows[first + height - 1] = (
                muted(self, "  ↓ for more" + ", and Enter to open" * bool(self._offered)),
                None,
            )
        above: list[tuple[Content, Link | None]] = [(Content(), None)] * max(0, (height - len(rows)) // 3)
        rows = above + rows[first : first + height]
        self._places = [link for _, link in rows]
        return Content("\n").join(Content(" " * ((self.size.width - width) // 2)) + line for line, _ in rows)

    def on_click(self, event: events.Click) -> None:
        if event.y < len(self._places) and (link := self._places[event.y]):
            self.post_message(self.Chosen(link))
