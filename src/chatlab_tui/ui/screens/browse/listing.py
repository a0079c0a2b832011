"""The rows of the library screen."""

from textual.content import Content

from chatlab_tui.app.library import Entry
from chatlab_tui.core.history.listing import ConversationInfo, Hit, age
from chatlab_tui.text import dollars, one_line
from chatlab_tui.ui.widgets.bars import muted, spread
from chatlab_tui.ui.widgets.rows import Rows


class Listing(Rows, can_focus=False):
    def __init__(self, current_id: str) -> None:
        super().__init__(0, self._line)
        self._entries: list[Entry] = []
        self._current_id = current_id
        self._when_empty = ""

    @property
    def entry(self) -> Entry | None:
        return self._entries[self.cursor] if self._entries else None

    def show(self, entries: list[Entry], cursor: int, when_empty: str) -> None:
        self._entries = entries
        self._when_empty = when_empty
        self._count = len(entries) or 1
        self.cursor = cursor
        self.on_resize()
        self.action_step(0)

    def _line(self, index: int) -> Content:
        if not self._entries:
            return muted(self, self._when_empty)
        entry = self._entries[index]
        left, right = self._hit(entry) if isinstance(entry, Hit) else self._conversation(entry)
        return spread(left, right, self.scrollable_content_region.width - 3)

    def _conversation(self, info: ConversationInfo) -> tuple[Content, Content]:
        width = self.size.width
        # Every row has the same columns. A state takes the place of the agents.
        if info.state or info.id == self._current_id:
            agents = Content.styled(one_line(info.state or "open"), "$accent")
        else:
            agents = muted(self, one_line(", ".join(info.agents), 200))
        cost = ""
        if width >= 70:
            spent = dollars(info.spend.cost) if info.spend.cost else ""
            cost = spent.rjust(9)
        facts = muted(self, f"{info.length:>6,} msg{cost} {age(info.updated):>8}")
        agents = agents.truncate(max(8, (width - 30) // 3), ellipsis=True, pad=True)
        return Content(one_line(info.title, 200)), agents + facts

    def _hit(self, hit: Hit) -> tuple[Content, Content]:
        snippet = Content(hit.snippet)
        for start, end in hit.marks:
            snippet = snippet.stylize("bold $accent", start, end)
        where = one_line(hit.title or hit.conversation, self.size.width // 5 + 1)
        speaker = Content.styled(f"{one_line(hit.speaker, 12)}: ", "bold")
        right = muted(self, where if hit.on_path else f"{where} (branch)")
        room = self.size.width - speaker.cell_length - right.cell_length - 6
        if hit.marks:
            start, end = hit.marks[0]
            if snippet[:end].cell_length > room:  # the first match would be cut off
                snippet = Content("…") + snippet[start:]
        return speaker + snippet, right
