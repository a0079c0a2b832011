"""What `chatlab ask` prints: the result to standard output, as written, and all else to standard error."""

from chatlab_tui.app.reader import ConversationReader
from chatlab_tui.cli.output import say
from chatlab_tui.cli.printing import Printer
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.games.record import phase_heading
from chatlab_tui.core.messages import Message
from chatlab_tui.core.results.parts import Result, under_name
from chatlab_tui.text import one_line


class AnswerPrinter(Printer):
    """Prints each answer of a blind round as it ends. Together they are the result's output."""

    def __init__(self, reader: ConversationReader, question: int, named: bool) -> None:
        """For what follows the message `question`. With `named`, an answer stands under its agent's name."""
        super().__init__(reader, jsonl=False, after=question)
        self._named = named
        self._has_printed = False

    def _print_text(self, message: Message, ended: bool) -> None:
        if ended and message.generation and message.text:
            self._print_answer(message)
            self._has_printed = True

    def _print_answer(self, message: Message) -> None:
        if self._has_printed:
            say("")
        say(under_name(message, self._reader.setup) if self._named else message.text)


class OutputPrinter(AnswerPrinter):
    """Prints only the result's output, at the end. How a protocol came to it goes to standard error."""

    def __init__(self, reader: ConversationReader, question: int) -> None:
        super().__init__(reader, question, named=False)

    def _print_text(self, message: Message, ended: bool) -> None:
        if not ended or message.game is None:
            return
        if message.game.kind == "prompt":
            names = ", ".join(self._reader.setup.labels[speaker] for speaker in message.addressees)
            self.remark(f"{phase_heading(message)}: {one_line(names)}")
        elif message.game.kind == "announcement" and not message.addressees:
            self._tell_of_ruling(message)

    def _tell_of_ruling(self, message: Message) -> None:
        self.remark(message.text)

    def print_stop(self, stop: RunStopped, result: Result) -> None:
        if result.output is not None:
            self._print_output(result.output)
            self._has_printed = True
        else:
            for reply in result.messages:  # they were paid for, though they are not what was asked for
                self.aside(under_name(reply, self._reader.setup) + "\n")
        super().print_stop(stop, result)

    def _print_output(self, output: str) -> None:
        say(output)
