"""`chatlab ask` at a terminal: answers in rendered Markdown as they come, over a line for each agent."""

import sys
import time

from chatlab_tui.cli.answers import AnswerPrinter, GamePrinter
from chatlab_tui.cli.live_output import LiveRows, painted
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.running.steps import round_of
from chatlab_tui.text import looks, one_line, plural
from chatlab_tui.text.as_typed import is_as_typed
from chatlab_tui.text.lines import cells, printable
from chatlab_tui.text.looks import Spans
from chatlab_tui.text.markdown.document import Document

_READING_WIDTH = 100


class LiveAnswerPrinter(AnswerPrinter):
    tick = 0.5

    def __init__(self, reader: Reader, question: int, named: bool) -> None:
        super().__init__(reader, question, named)
        self._renders = sys.stdout.isatty()  # else the answers go to a file
        self._rows = LiveRows(sys.stdout if self._renders else sys.stderr)
        self._question = question
        self._document: Document | None = None  # of the answer that is being printed
        self._fixed: list[str] = []  # its rows that are there for good
        self._open: list[tuple[Spans, str]] = []  # and the rest

    def aside(self, text: str) -> None:
        self._rows.show([])
        super().aside(text)

    def print_new(self) -> None:
        super().print_new()
        self._rows.show(self._open + self._progress())

    def print_stop(self, stop: RunStopped) -> None:
        self._rows.show([], above=[""] * (self._renders and bool(self._printed)))
        super().print_stop(stop)

    def _tell_of_wait(self, notice: str) -> None:
        """Its line of progress does."""

    def _print_text(self, message: Message, ended: bool) -> None:
        if self._renders and not ended and message.text:
            self._render(message, ended)
        super()._print_text(message, ended)
        if ended:
            self._document, self._fixed, self._open = None, [], []

    def _print_answer(self, message: Message) -> None:
        if self._renders:
            self._render(message, ended=True)
        else:
            self._rows.show([])
            super()._print_answer(message)

    def _render(self, message: Message, ended: bool) -> None:
        document = self._document = self._document or Document(min(self._rows.size[0], _READING_WIDTH))
        document.update(message.text, ended, ended and is_as_typed(message.text, by_human=False))
        color = self._reader.setup.speaker(message.speaker).color
        rows: list[Spans] = [()] * bool(self._printed)
        rows += [((f"▌{printable(self._name(message))}", looks.BOLD | looks.SPEAKER),)] * self._named
        settled = len(rows) + (len(document.lines) if ended else document.settled)
        rows += (line.margin + line.spans for line in document.lines)
        # What is fixed is checked once, at the end. It differs if a late mark shows it to be reasoning.
        if ended and [painted(row, color) for row in rows[: len(self._fixed)]] != self._fixed:
            self._rows.show([], above=[""])
            self._fixed = []
        new = [painted(row, color) for row in rows[len(self._fixed) : settled]]
        self._fixed += new
        self._open = [(row, color) for row in rows[max(settled, len(self._fixed)) :]]
        self._rows.show(self._open + self._progress(), above=new)

    def _progress(self) -> list[tuple[Spans, str]]:
        replies = [
            m for m in self._reader.before(None, len(self._reader.setup.speakers)) if m.id > self._question
        ]
        if not any(message.status == "streaming" for message in replies):
            return []
        latest = [m for m in replies if m.generation and round_of(m) == round_of(replies[-1])]
        width = max((cells(self._name(message)) for message in latest), default=0)
        rows: list[tuple[Spans, str]] = [((), "")]
        for message in latest:
            name = printable(self._name(message))
            mark = {"streaming": "◐", "complete": "●"}.get(message.status, "✗")
            spans = (
                (f"{mark} {name}{' ' * (width - cells(name))}  ", looks.SPEAKER),
                (_state(message), looks.MUTED),
            )
            rows.append((spans, self._reader.setup.speaker(message.speaker).color))
        return rows


def _state(message: Message) -> str:
    made = message.generation or Generation(model="")
    words = plural(len(message.text.split()), "word")
    if message.status != "streaming":
        return f"done, {words}" if message.status == "complete" else message.status
    doing = f"writing, {words}" if message.text else "thinking" if made.reasoning else "waiting"
    if message.calls and not message.text:
        doing = f"using {printable(one_line(message.calls[-1].name, 40))}"
    return printable(one_line(made.notice)) or f"{doing} · {max(0, time.time() - message.created):.0f} s"


class LiveGamePrinter(GamePrinter, LiveAnswerPrinter):
    """Each phase shows its speakers' progress, and only the last reply is written out."""

    def _tell_of_ruling(self, message: Message) -> None:
        if self._renders and not message.audience:
            (document := Document(min(self._rows.size[0], _READING_WIDTH))).update(message.text, True, False)
            self._rows.show([], above=[painted(line.margin + line.spans, "grey") for line in document.lines])
        else:
            super()._tell_of_ruling(message)

    def _print_answer(self, message: Message) -> None:
        self._rows.show([], above=[""] * self._renders)
        super()._print_answer(message)
        self._open = []
