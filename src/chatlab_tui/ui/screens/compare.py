"""The continuations of a what-if, side by side as they are written."""

from collections.abc import Callable, Iterable

from textual import events
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widget import Widget

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.session import Session
from chatlab_tui.core.commands import Stop, WhatIf
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.events import Event, Explored, MessageChanged, Notice
from chatlab_tui.core.messages import Message
from chatlab_tui.text import one_line, plural
from chatlab_tui.ui.transcript import FixedSource, Transcript
from chatlab_tui.ui.widgets.dialog import Page

_NARROWEST = 36  # cells; with less for each, the columns are stacked
_LOWEST = 10  # rows; with less for each, only those near the chosen one are shown


class CompareScreen(Page[int]):
    """The result is the last message of the continuation that the user keeps."""

    DEFAULT_CSS = """
    CompareScreen #columns { height: 1fr; }
    CompareScreen .column {
        width: 1fr;
        height: 1fr;
        border: round $edge;
        border-title-color: $muted;
        border-subtitle-color: $warning;
        &.chosen { border: heavy $primary; border-title-color: $primary; border-title-style: bold; }
    }
    """
    BINDINGS = [
        ("left,up,h,k,shift+tab", "step(-1)"),
        ("right,down,l,j,tab", "step(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("enter", "keep"),
    ]
    heading = "What if"
    hints = (("←→", "choose"), ("enter", "keep this one"), ("pageup", "scroll"), ("esc", "back"))

    def __init__(
        self,
        session: Session,
        conversation: OpenConversation,
        plan: WhatIf,
        listeners: list[Callable[[Event], None]],
        stop_key: str,
    ) -> None:
        """It adds itself to `listeners` while it is open, and so gets the conversation's events."""
        super().__init__()
        self._thread = session.thread
        self._conversation = conversation
        self._plan = plan
        self._listeners = listeners
        self._stop_key = stop_key
        self.sources = [FixedSource(conversation.reader.setup, []) for _ in range(plan.times)]
        self._views = [Transcript(source) for source in self.sources]
        self._boxes = [Vertical(view, classes="column") for view in self._views]
        self._explored = Explored(0, ())
        self._column_of: dict[int, int] = {}
        self.chosen = 0

    @property
    def finished(self) -> bool:
        return self._explored.finished

    def body(self) -> Iterable[Widget]:
        for view in self._views:
            view.can_focus = False
        yield Container(*self._boxes, id="columns")

    async def on_mount(self) -> None:
        self._arrange()
        self._listeners.append(self._follow)
        try:
            await self._thread.call(self._conversation.send, self._plan)
        except ChatlabError as error:
            self.complain(error)

    def on_unmount(self) -> None:
        self._listeners.remove(self._follow)

    def _follow(self, event: Event) -> None:
        if isinstance(event, Explored):
            self._show_progress(event)
        elif isinstance(event, MessageChanged) and event.message.id in self._column_of:
            self._put(event.message)
        elif isinstance(event, Notice):
            self.hint_bar.tell(event, 8)

    def _show_progress(self, explored: Explored) -> None:
        self._explored = explored
        for index, column in enumerate(explored.columns):
            for message_id in column:
                if message_id not in self._column_of:
                    self._column_of[message_id] = index
                    self._put(self._conversation.reader.message(message_id))
        for box, ending in zip(self._boxes, explored.endings, strict=False):
            box.border_subtitle = Content(one_line(ending, 200)) if ending else None
        if explored.finished:
            for view in self._views:
                view.to_start()
                view.following = False  # or a box that shrinks would go back to its end
        size = f"{plural(self._plan.turns, 'turn')}, {plural(self._plan.times, 'time')}"
        self.title_bar.show(self.heading, size, "done" if explored.finished else "writing")

    def _put(self, message: Message) -> None:
        index = self._column_of[message.id]
        self.sources[index].put(message)
        self._views[index].apply(MessageChanged(message, on_path=True))

    def on_resize(self) -> None:
        self._arrange()

    def _arrange(self) -> None:
        width, height = self.app.size
        count = len(self._boxes)
        side_by_side = width // count >= _NARROWEST
        self.query_one("#columns").styles.layout = "horizontal" if side_by_side else "vertical"
        fit = count if side_by_side else max(1, (height - 2) // _LOWEST)
        first = max(0, min(self.chosen - fit + 1, count - fit))
        for index, box in enumerate(self._boxes):
            box.display = first <= index < first + fit
            box.border_title = f"{index + 1}/{count}" if fit < count else str(index + 1)
            box.set_class(index == self.chosen, "chosen")

    def action_step(self, offset: int) -> None:
        self.chosen = (self.chosen + offset) % len(self._boxes)
        self._arrange()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        for index, box in enumerate(self._boxes):
            if box.display and box.region.contains_point(event.screen_offset):
                self.action_step(index - self.chosen)

    def action_page(self, direction: int) -> None:
        self._views[self.chosen].page(direction)

    def action_keep(self) -> None:
        if not self.finished:
            self.complain(f"Still being written. Wait, or stop it with {self._stop_key}.")
        elif column := self._explored.columns[self.chosen]:
            self.finish(column[-1])

    def action_cancel(self) -> None:
        if self._explored.columns and not self.finished:
            self._thread.submit(self._conversation.send, Stop())
        self.finish(None)
