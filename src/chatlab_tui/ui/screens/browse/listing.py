"""The rows of the library screen. Only those in view are drawn, however many there are."""

import time

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from chatlab_tui.app.library import Entry
from chatlab_tui.core.history.listing import ConversationInfo, Hit
from chatlab_tui.text import one_line
from chatlab_tui.ui.widgets.bars import muted, spread


class Listing(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Listing { text-wrap: nowrap; text-overflow: clip; }"

    class Moved(Message):
        pass

    class Chosen(Message):
        pass

    def __init__(self, current_id: str) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.index = 0
        self._current_id, self._top, self._when_empty = current_id, 0, ""

    @property
    def entry(self) -> Entry | None:
        return self.entries[self.index] if self.entries else None

    def show(self, entries: list[Entry], index: int, when_empty: str) -> None:
        self.entries, self._when_empty = entries, when_empty
        self.move_to(index)

    def move_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.entries) - 1))
        self.refresh()
        self.post_message(self.Moved())

    def render(self) -> Content:
        if not self.entries:
            return muted(self, f"  {self._when_empty}")
        height, lines = max(1, self.size.height), []
        self._top = max(0, self.index - height + 1, min(self._top, self.index, len(self.entries) - height))
        for index, entry in enumerate(self.entries[self._top : self._top + height], self._top):
            left, right = self._hit(entry) if isinstance(entry, Hit) else self._conversation(entry)
            chosen = index == self.index
            line = Content("› " if chosen else "  ") + spread(left, right, self.size.width - 3) + " "
            highlight = "bold" if self.app.current_theme.ansi else "on $panel"
            lines.append(line.stylize_before(highlight) if chosen else line)
        return Content("\n").join(lines)

    def _conversation(self, info: ConversationInfo) -> tuple[Content, Content]:
        agents = one_line(", ".join(info.agents), 200)
        left = Content(one_line(info.title, 200)) + muted(self, f"  {agents}")
        state = info.state or ("open" if info.id == self._current_id else "")
        cost = f"{info.spend.price_text}  " if info.spend.cost and self.size.width >= 70 else ""
        facts = f"{cost}{info.length:>4,} msg  {_age(info.updated):>7}"
        return left, Content.styled(state and f"{state}  ", "$accent") + muted(self, facts)

    def _hit(self, hit: Hit) -> tuple[Content, Content]:
        snippet = Content(hit.snippet)
        for start, end in hit.marks:
            snippet = snippet.stylize("bold $accent", start, end)
        where = one_line(hit.title or hit.conversation, self.size.width // 5 + 1)
        speaker = Content.styled(f"{one_line(hit.speaker, 12)}: ", "bold")
        right = muted(self, where if hit.on_path else f"{where} (branch)")
        room = self.size.width - speaker.cell_length - right.cell_length - 6
        if hit.marks and snippet[: hit.marks[0][1]].cell_length > room:
            snippet = Content("…") + snippet[hit.marks[0][0] :]
        return speaker + snippet, right

    def on_click(self, event: events.Click) -> None:
        if (index := self._top + event.y) < len(self.entries):
            self.move_to(index)
            if event.chain > 1:
                self.post_message(self.Chosen())

    def on_mouse_scroll_up(self) -> None:
        self.move_to(self.index - 1)

    def on_mouse_scroll_down(self) -> None:
        self.move_to(self.index + 1)


def _age(updated: float) -> str:
    seconds = time.time() - updated
    for unit, length, limit in (("m", 60, 60), ("h", 3600, 24), ("d", 86_400, 100)):
        if (count := int(seconds // length)) < limit:
            return f"{count}{unit} ago" if count > 0 else "now"
    return time.strftime("%Y-%m", time.localtime(updated))
