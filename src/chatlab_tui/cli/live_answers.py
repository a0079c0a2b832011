"""`chatlab ask` at a terminal: answers in rendered Markdown as they come, over a line for each agent."""

import sys
import time

from chatlab_tui.app.reader import ConversationReader
from chatlab_tui.cli.answers import AnswerPrinter, OutputPrinter
from chatlab_tui.cli.live_output import LiveRows, painted
from chatlab_tui.cli.output import is_quiet
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.results.parts import Result
from chatlab_tui.text import looks, one_line, plural
from chatlab_tui.text.as_typed import is_as_typed
from chatlab_tui.text.lines import cells, printable
from chatlab_tui.text.looks import Spans
from chatlab_tui.text.markdown.document import Document

_READING_WIDTH = 100
_STATUS_MARKS = {"streaming": "◐", "complete": "●"}
_ColoredRow = tuple[Spans, str]


class LiveAnswerPrinter(AnswerPrinter):
    tick = 0.5

    def __init__(self, reader: ConversationReader, question: int, named: bool) -> None:
        super().__init__(reader, question, named)
        self._renders = sys.stdout.isatty()  # else the answers go to a file
        self._rows = LiveRows(sys.stdout if self._renders else sys.stderr)
        self._question = question
        self._document: Document | None = None  # of the answer that is being printed
        self._fixed: list[str] = []  # its rows that are there for good
        self._open: list[_ColoredRow] = []  # and the rest

    def aside(self, text: str) -> None:
        self._rows.show([])
        super().aside(text)

    def print_new(self) -> None:
        super().print_new()
        self._rows.show(self._open + self._progress())

    def print_stop(self, stop: RunStopped, result: Result) -> None:
        self._rows.show([], above=[""] if self._renders and self._has_printed else [])
        super().print_stop(stop, result)

    def _tell_of_wait(self, notice: str) -> None:
        """The agent's line of progress tells of it."""

    def _print_text(self, message: Message, ended: bool) -> None:
        if self._renders and not ended and message.text:
            self._render(message, ended)
        super()._print_text(message, ended)
        if ended:
            self._document = None
            self._fixed = []
            self._open = []

    def _print_answer(self, message: Message) -> None:
        if self._renders:
            self._render(message, ended=True)
        else:
            self._rows.show([])
            super()._print_answer(message)

    def _new_document(self) -> Document:
        return Document(min(self._rows.size[0], _READING_WIDTH))

    def _render(self, message: Message, ended: bool) -> None:
        if self._document is None:
            self._document = self._new_document()
        document = self._document
        document.update(message.text, ended, ended and is_as_typed(message.text, by_human=False))
        color = self._reader.setup.speaker(message.speaker).color

        rows: list[Spans] = []
        if self._has_printed:
            rows.append(())
        if self._named:
            rows.append(((f"▌{printable(self._name(message))}", looks.BOLD | looks.SPEAKER),))
        settled = len(rows) + (len(document.lines) if ended else document.settled)
        rows += [line.margin + line.spans for line in document.lines]

        # What is fixed is checked once, at the end. It differs if a late mark shows it to be reasoning.
        if ended and [painted(row, color) for row in rows[: len(self._fixed)]] != self._fixed:
            self._rows.show([], above=[""])
            self._fixed = []
        newly_fixed = [painted(row, color) for row in rows[len(self._fixed) : settled]]
        self._fixed += newly_fixed
        self._open = [(row, color) for row in rows[len(self._fixed) :]]
        self._rows.show(self._open + self._progress(), above=newly_fixed)

    def _progress(self) -> list[_ColoredRow]:
        """A line for each agent of the round that is being written."""
        setup = self._reader.setup
        latest = [m for m in self._reader.before(None, len(setup.speakers)) if m.id > self._question]
        if not any(message.status == "streaming" for message in latest):
            return []
        replies = [m for m in latest if m.generation and m.round == latest[-1].round]
        width = max((cells(self._name(reply)) for reply in replies), default=0)
        rows: list[_ColoredRow] = [((), "")]
        for reply in replies:
            name = printable(self._name(reply))
            padding = " " * (width - cells(name))
            mark = _STATUS_MARKS.get(reply.status, "✗")
            spans = ((f"{mark} {name}{padding}  ", looks.SPEAKER), (_state(reply), looks.MUTED))
            rows.append((spans, setup.speaker(reply.speaker).color))
        return rows


def _state(reply: Message) -> str:
    made = reply.generation or Generation(model="")
    words = plural(len(reply.text.split()), "word")
    if reply.status == "complete":
        return f"done, {words}"
    if reply.status != "streaming":
        return reply.status
    if made.notice:
        return printable(one_line(made.notice))

    if reply.text:
        doing = f"writing, {words}"
    elif reply.calls:
        doing = f"using {printable(one_line(reply.calls[-1].name, 40))}"
    else:
        doing = "thinking" if made.reasoning else "waiting"
    return f"{doing} · {max(0, time.time() - reply.created):.0f} s"


class LiveOutputPrinter(OutputPrinter, LiveAnswerPrinter):
    """Each round shows its speakers' progress, and only the output is written out."""

    is_markdown = True  # False: the output is JSON or code, and is printed as it is

    def _tell_of_ruling(self, message: Message) -> None:
        if self._renders and not is_quiet():
            self._rows.show([], above=self._rendered(message.text))
        else:
            super()._tell_of_ruling(message)

    def _print_output(self, output: str) -> None:
        if self._renders and self.is_markdown:
            self._rows.show([], above=["", *self._rendered(output)])
        else:
            self._rows.show([])
            super()._print_output(output)

    def _rendered(self, text: str) -> list[str]:
        document = self._new_document()
        document.update(text, True, is_as_typed(text, by_human=False))
        return [painted(line.margin + line.spans, "grey") for line in document.lines]
