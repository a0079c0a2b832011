"""The one-line bars: the title above, the agent tabs, and the hints or notices below."""

from rich.cells import cell_len
from textual import events
from textual.content import Content
from textual.keys import Keys
from textual.message import Message
from textual.style import Style
from textual.widget import Widget

from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.events import Notice
from chatlab_tui.text import one_line
from chatlab_tui.ui.compat.helpers import character_to_key
from chatlab_tui.ui.theme import speaker_color

_HINT_GAP = "  "


def muted(widget: Widget, text: str) -> Content:
    return Content.styled(text, "dim" if widget.app.current_theme.ansi else "$muted")


def colored(widget: Widget, speaker: Speaker, text: str | None = None, bold: bool = False) -> Content:
    color = speaker_color(speaker.color, widget.app.current_theme)
    label = one_line(speaker.name) if text is None else text
    return Content(label).stylize(Style(foreground=color, bold=bold))


def spread(left: Content, right: Content, width: int) -> Content:
    room = width - right.cell_length - 2 if right.plain else width
    left = left.truncate(max(room, 1), ellipsis=True)
    return left + " " * (width - left.cell_length - right.cell_length) + right


class Bar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; text-wrap: nowrap; text-overflow: clip; }"


class TitleBar(Bar):
    DEFAULT_CSS = "TitleBar { padding: 0 1; background: $surface; }"
    _shown: tuple[str, ...] = ("",)

    def show(self, title: str, *totals: str) -> None:
        if (title, *totals) != self._shown:
            self._shown = (title, *totals)
            self.refresh()

    def render(self) -> Content:
        title, *totals = self._shown
        while totals and len(" · ".join(totals)) + min(len(title), 24) + 2 > self.size.width:
            totals.pop(len(totals) // 2 - (len(totals) == 2))  # the cost goes last
        return spread(
            Content.styled(one_line(title), "bold"), muted(self, " · ".join(totals)), self.size.width
        )


class Tabs(Bar):
    """The cast, with the run's state on the right. A long cast scrolls to keep the chosen tab in view."""

    class Chosen(Message):
        def __init__(self, agent_id: str | None) -> None:
            super().__init__()
            self.agent_id = agent_id  # None: the plus sign

    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[list[Speaker], str, tuple[str, str]] = ([], "", ("", ""))
        self._places: list[tuple[int, str | None]] = []  # where each tab ends

    def show(self, agents: list[Speaker], chosen: str, state: tuple[str, str]) -> None:
        """`state` is in full and in brief."""
        if (agents, chosen, state) != self._shown:
            self._shown = (agents, chosen, state)
            self.refresh()

    def _tab(self, agent: Speaker, chosen: bool) -> Content:
        name = one_line(agent.name, 24) + (" (muted)" if agent.muted else " (person)" if agent.player else "")
        tab = colored(self, agent, f"[{name}]" if chosen else f" {name} ", bold=chosen)
        return (tab.stylize("dim") if agent.muted and not chosen else tab) + " "

    def render(self) -> Content:
        agents, chosen, (state, brief) = self._shown
        tabs: list[tuple[Content, str | None]] = [(self._tab(a, a.id == chosen), a.id) for a in agents]
        at = next((index for index, agent in enumerate(agents) if agent.id == chosen), 0)
        if sum(tab.cell_length for tab, _ in tabs) + len(state) + 6 > self.size.width:
            state = brief  # tabs come first
        room = self.size.width - len(state) - 6
        first = 0
        while first < at and sum(tab.cell_length for tab, _ in tabs[first : at + 1]) > room:
            first += 1
        if first:
            tabs[:first] = [(muted(self, "‹ "), agents[first - 1].id)]
        line, self._places = Content(), []
        for tab, agent_id in (*tabs, (muted(self, " + "), None)):
            line += tab
            self._places.append((line.cell_length, agent_id))
        return spread(line, Content.styled(state + " " if state else "", "$accent"), self.size.width)

    def on_click(self, event: events.Click) -> None:
        for end, agent_id in self._places:
            if event.x < end:
                self.post_message(self.Chosen(agent_id))
                return


class HintBar(Widget):
    """The keys that matter now, which a click presses. A notice takes their place for a while."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "HintBar { height: auto; max-height: 5; padding: 0 1; }"

    def __init__(self) -> None:
        super().__init__()
        self._hints: list[tuple[str, str]] = []
        self._mode = ""
        self.notices: list[Notice] = []
        self.waiting_for = ""

    def show(self, hints: list[tuple[str, str]], mode: str = "") -> None:
        """`mode` is a badge, which no notice hides."""
        mode = mode and f" {mode} "
        if (hints, mode) != (self._hints, self._mode):
            self._hints, self._mode = hints, mode
            self.refresh(layout=bool(self.notices))

    def wait_for(self, what: str) -> None:
        self.waiting_for = what
        self.refresh(layout=True)

    def tell(self, notice: Notice, seconds: float | None) -> None:
        """A warning stays beside the next notice, which would otherwise hide it at once."""
        kept = [old for old in self.notices[-1:] if old.level != "info" and old != notice]
        self._set_notices([*kept, notice])
        if seconds:
            self.set_timer(seconds, lambda: self.withdraw(notice))

    def withdraw(self, notice: Notice) -> None:
        self._set_notices([n for n in self.notices if n is not notice])

    def clear(self, keep_warnings: bool = False) -> None:
        self._set_notices([n for n in self.notices if keep_warnings and n.level == "warning"])

    def _set_notices(self, notices: list[Notice]) -> None:
        if notices != self.notices:
            self.notices = notices
            self.refresh(layout=True)

    @property
    def _badge(self) -> Content:
        return Content.styled(self._mode, "bold reverse $accent") + " " if self._mode else Content()

    def render(self) -> Content:
        return self._badge + self._words()

    def _words(self) -> Content:
        if self.waiting_for:
            return Content.styled(f"Waiting for {self.waiting_for}…", "$warning")
        if self.notices:
            styles = {"info": "$foreground", "warning": "$warning", "error": "$error"}
            return Content("\n").join(
                Content.styled(one_line(n.text, 400), styles[n.level]) for n in self.notices
            )
        return Content(_HINT_GAP).join(
            Content.styled(key, "bold $primary") + muted(self, f" {word}") for key, word in self._fitting()
        )

    def _fitting(self) -> list[tuple[str, str]]:
        hints, room = list(self._hints), self.app.size.width - self._badge.cell_length
        while len(hints) > 1 and sum(len(key + word) + 3 for key, word in hints) > room:
            hints.pop(-2)  # the last is help
        return hints

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self.notices or offset is None or offset.y or event.chain > 1:
            return
        start = self._badge.cell_length
        for label, word in self._fitting():
            end = start + cell_len(f"{label} {word}")
            if start <= offset.x < end and (key := _key_of(label)):
                self.app.simulate_key(key)
            start = end + len(_HINT_GAP)


def _key_of(label: str) -> str | None:
    """The key that a hint names. Some name several, or none."""
    if len(label) == 1:
        return character_to_key(label) if label.isascii() else None
    key = "escape" if label == "esc" else label.replace("^", "ctrl+")
    return key if key in set(Keys) else None
