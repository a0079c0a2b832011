"""What `chatlab ask` prints: the answers to standard output, as written, and all else to standard error."""

from chatlab_tui.cli.output import say
from chatlab_tui.cli.printing import Printer
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.games.record import phase_heading
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.messages import Message
from chatlab_tui.text import one_line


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


class GamePrinter(AnswerPrinter):
    """After a protocol, the last reply alone is the answer. How it came about goes to standard error."""

    def __init__(self, reader: Reader, question: int, named: bool) -> None:
        super().__init__(reader, question, named=False)
        self._final: Message | None = None

    def _print_text(self, message: Message, ended: bool) -> None:
        if not (ended and (part := message.part)):
            return
        if part.kind == "prompt":
            self._tell_of_phase(message)
        elif part.kind == "announcement" or (part.kind == "end" and part.scores):
            self._tell_of_ruling(message)
        elif part.is_reply and message.text:
            self._final = message

    def _tell_of_phase(self, prompt: Message) -> None:
        names = self._reader.setup.labels
        self.aside(f"{phase_heading(prompt)}: {one_line(', '.join(names[s] for s in prompt.audience or ()))}")

    def _tell_of_ruling(self, message: Message) -> None:
        if not message.audience:
            self.aside(message.text)

    def print_stop(self, stop: RunStopped) -> None:
        if self._final and stop.reason == "done":
            self._print_answer(self._final)
            self._printed += 1
        super().print_stop(stop)
