"""The rows of the library screen."""

import time

from textual.content import Content

from chatlab_tui.app.library import Entry
from chatlab_tui.core.history.listing import ConversationInfo, Hit
from chatlab_tui.text import one_line
from chatlab_tui.ui.widgets.bars import muted, spread
from chatlab_tui.ui.widgets.rows import Rows


class Listing(Rows, can_focus=False):
    def __init__(self, current_id: str) -> None:
        super().__init__(0, self._line)
        self._entries: list[Entry] = []
        self._current_id, self._when_empty = current_id, ""

    @property
    def entry(self) -> Entry | None:
        return self._entries[self.cursor] if self._entries else None

    def show(self, entries: list[Entry], cursor: int, when_empty: str) -> None:
        self._entries, self._when_empty, self._count, self.cursor = (
            entries,
            when_empty,
            len(entries) or 1,
            cursor,
        )
        self.on_resize()
        self.action_step(0)

    def _line(self, index: int) -> Content:
        if not self._entries:
            return muted(self, self._when_empty)
        entry, width = self._entries[index], self.scrollable_content_region.width - 3
        return spread(*(self._hit(entry) if isinstance(entry, Hit) else self._conversation(entry)), width)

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


def _age(updated: float) -> str:
    seconds = time.time() - updated
    for unit, length, limit in (("m", 60, 60), ("h", 3600, 24), ("d", 86_400, 100)):
        if (count := int(seconds // length)) < limit:
            return f"{count}{unit} ago" if count > 0 else "now"
    return time.strftime("%Y-%m", time.localtime(updated))
