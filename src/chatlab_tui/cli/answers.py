"""What `chatlab ask` prints: the answers to standard output, as written, and all else to standard error."""

from chatlab_tui.cli.output import say
from chatlab_tui.cli.printing import Printer
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.messages import Message


class AnswerPrinter(Printer):
    def __init__(self, reader: Reader, question: int, named: bool) -> None:
        """For what follows the message `question`. With `named`, an answer stands under its agent's name."""
        super().__init__(reader, jsonl=False, after=question)
        self._named, self._printed = named, 0

    def _print_text(self, message: Message, ended: bool) -> None:
        if ended and message.generation:
            if message.text:
                self._print_answer(message)
                self._printed += 1
            if message.status != "complete" and not message.generation.notice:
                self.aside(f"{self._name(message)}'s answer was {message.status}.")

    def _print_answer(self, message: Message) -> None:
        heading = f"## {self._name(message)}\n\n" * self._named
        say("\n" * bool(self._printed) + heading + message.text)
