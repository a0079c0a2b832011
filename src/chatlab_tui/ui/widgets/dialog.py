"""The frames that the other screens share. Esc closes any of them, with the result None."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.events import Notice
from chatlab_tui.text import one_line, visible
from chatlab_tui.ui.widgets.bars import HintBar, TitleBar

T = TypeVar("T")
_MIN_SPARE_COLUMNS = 7  # in fewer, what lies behind a frame shows as stray letters


class Overlay(ModalScreen[T | None]):
    """Subclasses set `heading` and `hints`, (key, word) pairs, and yield their widgets from `body`."""

    DEFAULT_CSS = """
    Overlay OptionList, Overlay OptionList:focus {
        border: none;
        padding: 0;
        background: $background;
        background-tint: initial;
        text-wrap: nowrap;
        text-overflow: ellipsis;
        & > .option-list--option-highlighted { background: $panel; color: $foreground; text-style: bold; }
        &:ansi > .option-list--option-highlighted { text-style: reverse; }
    }
    """
    # Ctrl+C too, because GNU screen can hold Esc back.
    BINDINGS = [("escape", "cancel"), ("ctrl+c", "copy_or_cancel")]
    heading = ""
    hints: Iterable[tuple[str, str]] = (("esc", "close"),)

    def __init__(self) -> None:
        super().__init__()
        self.hint_bar = HintBar()

    def body(self) -> Iterable[Widget]:
        return ()

    def complain(self, problem: object) -> None:
        self.hint_bar.clear()
        self.hint_bar.tell(Notice(str(problem), "error"), 8)

    def start(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` in the background, and show any error in the hint bar."""

        async def attempt() -> None:
            try:
                await work()
            except ChatlabError as error:
                self.complain(error)

        self.run_worker(attempt())

    def inform(self, text: str) -> None:
        self.hint_bar.clear()
        self.hint_bar.tell(Notice(text), 4)

    def finish(self, result: T | None) -> None:
        """Close with a result. Unlike `dismiss`, this is safe if a second key comes before it has gone."""
        if self.app.screen is self:
            self.dismiss(result)

    def action_cancel(self) -> None:
        self.finish(None)

    def action_copy_or_cancel(self) -> None:
        if text := self.get_selected_text():
            self.app.copy_to_clipboard(text)
            self.clear_selection()
        else:
            self.action_cancel()


class Dialog(Overlay[T]):
    """A box in the middle of the screen."""

    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 60%;
        &:ansi { background: transparent; }
        #frame {
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 0 1;
            background: $background;
            border: round $primary;
            border-title-style: bold;
            overflow-y: auto;
        }
        HintBar { padding: 0; margin-top: 1; }
    }
    """

    widest = 76

    @property
    def frame_width(self) -> int:
        width = self.app.size.width
        return width if width - self.widest < _MIN_SPARE_COLUMNS else self.widest

    def on_resize(self) -> None:
        for frame in self.query("#frame"):
            frame.styles.width = self.frame_width

    def compose(self) -> ComposeResult:
        self.hint_bar.show(list(self.hints))
        with Vertical(id="frame") as frame:
            frame.styles.width = self.frame_width
            frame.border_title = Content(one_line(self.heading))
            yield from self.body()
            yield self.hint_bar


class Page(Overlay[T]):
    """The whole screen, between a title bar and the hints."""

    DEFAULT_CSS = "Page { background: $background; &:ansi { background: $background; } }"

    def __init__(self) -> None:
        super().__init__()
        self.title_bar = TitleBar()

    def compose(self) -> ComposeResult:
        self.title_bar.show(self.heading)
        self.hint_bar.show(list(self.hints))
        yield self.title_bar
        yield from self.body()
        yield self.hint_bar


class Confirm(Dialog[bool]):
    """A question whose result is True for yes, and None otherwise."""

    BINDINGS = [("y", "yes"), ("n", "cancel")]
    heading = "Are you sure?"

    def __init__(self, question: str, yes_label: str) -> None:
        super().__init__()
        self._question = question
        self.hints = [("y", yes_label), ("n", "cancel")]

    def body(self) -> Iterable[Widget]:
        yield Static(Content(visible(self._question)))

    def action_yes(self) -> None:
        self.finish(True)
