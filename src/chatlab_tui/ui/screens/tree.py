"""The whole conversation, with every branch."""

from collections import defaultdict
from collections.abc import Iterable

from textual.content import Content
from textual.widget import Widget

from chatlab_tui.core.games.record import phase_heading
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.labels import named_addressees, privacy_label, speaker_label
from chatlab_tui.core.messages import ROOT, Message
from chatlab_tui.text import one_line, plural, preview
from chatlab_tui.text.lines import cells
from chatlab_tui.ui.widgets.bars import colored, muted
from chatlab_tui.ui.widgets.dialog import Page
from chatlab_tui.ui.widgets.rows import Rows

_DEEPEST = 30  # cells of guide lines; deeper forks keep only the nearest ones


def outline(messages: list[Message]) -> list[tuple[str, Message]]:
    """Each message with its guide lines. The last continuation keeps its place; the others hang off it."""
    nearest_shown = {ROOT: ROOT}  # for each message: itself or, if it is deleted, the nearest one above it
    children: dict[int, list[Message]] = defaultdict(list)
    for message in messages:
        parent = nearest_shown[message.parent]
        if message.deleted:
            nearest_shown[message.id] = parent
        else:
            nearest_shown[message.id] = message.id
            children[parent].append(message)
    rows: list[tuple[str, Message]] = []
    pending: list[tuple[str, str, Message]] = []  # each with its own guide, and that of what follows it

    def push(parent: int, guide: str) -> None:
        if following := children[parent]:
            pending.append((guide, guide, following[-1]))
            pending.extend((guide + "├╴", guide + "│ ", older) for older in reversed(following[:-1]))

    push(ROOT, "")
    while pending:
        first_guide, guide, message = pending.pop()
        rows.append((first_guide, message))
        push(message.id, guide[-_DEEPEST:])
    return rows


class TreeScreen(Page[int]):
    """The result is the message to go to."""

    BINDINGS = [("left,h", "fork(-1)"), ("right,l", "fork(1)"), ("t", "cancel")]
    hints = (("↑↓", "move"), ("←→", "next fork"), ("enter", "go there"), ("●", "shown now"), ("esc", "back"))

    def __init__(self, reader: Reader, here: int) -> None:
        super().__init__()
        self._reader = reader
        self.rows = outline(reader.tree())
        branches = 1 + sum(guide.endswith("╴") for guide, _ in self.rows)
        self.heading = f"Tree: {plural(len(self.rows), 'message')}, {plural(branches, 'branch', 'branches')}"
        start = next((index for index, (_, message) in enumerate(self.rows) if message.id == here), 0)
        self._names_width = max((cells(one_line(s.name, 12)) for s in reader.setup.speakers), default=0)
        self._list = Rows(len(self.rows), self._draw, start)

    def body(self) -> Iterable[Widget]:
        yield self._list

    def _draw(self, index: int) -> Content:
        guide, message = self.rows[index]
        speaker = self._reader.setup.speaker(message.speaker)
        current = self._reader.on_path(message.id)
        text = preview(message.gist, 300)
        if not text:
            text = "(purged)" if message.purged else f"({message.status})"
        name = colored(
            self, speaker, f"{'●' if current else '○'} {one_line(speaker_label(message, speaker.name), 20)}"
        )
        name = name.pad_right(2 + max(0, self._names_width + 2 - name.cell_length))
        marks = Content.styled(self._marks(message), "italic $warning")
        return muted(self, guide) + name + marks + (Content(text) if current else muted(self, text))

    def _marks(self, message: Message) -> str:
        """The marks of a message that not everyone is sent, in brackets."""
        marks = []
        if message.game and message.game.question:
            marks.append(phase_heading(message))
        elif label := privacy_label(message):
            if names := ", ".join(self._reader.setup.speaker(s).name for s in named_addressees(message)):
                label += f" to {one_line(names, 30)}"
            marks.append(label)
        if message.hidden:
            marks.append("hidden")
        return f"({', '.join(marks)}) " if marks else ""

    def action_fork(self, direction: int) -> None:
        at = self._list.cursor + direction
        while 0 < at < len(self.rows):
            guide, _ = self.rows[at]
            above, _ = self.rows[at - 1]
            if guide.endswith("╴") or len(guide) != len(above):
                self._list.action_step(at - self._list.cursor)
                return
            at += direction

    def on_rows_picked(self) -> None:
        if not self.rows:
            self.finish(None)
            return
        _, message = self.rows[self._list.cursor]
        self.finish(message.id)
