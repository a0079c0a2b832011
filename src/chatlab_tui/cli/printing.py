"""Printing a conversation as it grows. It is read back from the store, so a slow reader costs no memory."""

import json
import sys

from chatlab_tui.app.reader import ConversationReader
from chatlab_tui.cli.output import is_quiet, report, say
from chatlab_tui.core.attachments import Unseen
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.games.record import phase_heading
from chatlab_tui.core.labels import named_addressees, privacy_label, speaker_label
from chatlab_tui.core.messages import Message
from chatlab_tui.core.results.parts import Result, missed_pictures, missed_the_middle, read_only_the_ends
from chatlab_tui.core.tool_types import ToolUse
from chatlab_tui.core.tool_words import call_line, footnotes, missing_tool_lines
from chatlab_tui.core.usage import Spend
from chatlab_tui.formats.export.jsonl import message_line, stop_fields
from chatlab_tui.text import one_line, short_count

_PAGE = 200


class Printer:
    tick: float | None = None  # seconds after which to print again, even with no news
    is_saved = True  # False: the conversation ends with this process

    def __init__(self, reader: ConversationReader, jsonl: bool, after: int | None = None) -> None:
        self._reader = reader
        self._jsonl = jsonl
        self._live = not jsonl and sys.stdout.isatty()
        self._last = after
        self._begun: Message | None = None  # the reply on the open line, as far as it is printed
        self._had_spent = any(spend.requests for spend in reader.spend().values())
        self._wait = ""  # why the reply that is being written waits, as last told
        self._told: set[str] = set()  # the sentences that are said only once
        self._notices: set[str] = set()  # of the replies that have ended

    def aside(self, text: str) -> None:
        if self._begun:
            say("")
        report(text)

    def remark(self, text: str) -> None:
        """Tell of something that is not wrong, unless it is quiet."""
        if not is_quiet():
            self.aside(text)

    def print_new(self) -> None:
        """Print what has come since the last call, up to the first reply that is still being written."""
        while page := self._reader.after(self._last, _PAGE):
            for message in page:
                if message.status == "streaming":
                    self._print_unfinished(message)
                    return
                self._print_ended(message)
                self._last = message.id

    def _print_unfinished(self, reply: Message) -> None:
        if self._live:
            self._print_text(reply, ended=False)
        notice = reply.generation.notice if reply.generation else ""
        if notice and notice != self._wait:
            self._tell_of_wait(notice)
        self._wait = notice

    def _print_ended(self, message: Message) -> None:
        if self._jsonl:
            say(message_line(message, self._reader.setup, self._reader.id))
        else:
            self._print_text(message, ended=True)
        self._wait = ""
        if message.generation is None:
            return
        if notice := message.generation.notice:
            self.aside(notice)
            self._notices.add(notice)
        if message.text:
            self._tell_of_unseen(message, message.generation.unseen)
            if message.generation.ignored_file_tools:
                sentence = read_only_the_ends(self._name(message))
                self.aside(sentence)
                self._notices.add(sentence)
        if message.generation.tool_use and not self._jsonl:
            self._tell_of_tools(message, message.generation.tool_use)

    def _tell_of_wait(self, notice: str) -> None:
        self.remark(notice)

    def _tell_of_unseen(self, reply: Message, kinds: tuple[Unseen, ...]) -> None:
        """Once for each agent."""
        for kind in kinds:
            if kind == "middle":
                sentence = missed_the_middle(self._name(reply))
            elif kind == "image":
                sentence = missed_pictures(self._name(reply))
            else:
                sentence = f"{self._name(reply)} cannot take PDFs, and got their text."
            self._notices.add(sentence)  # so that it is not told again among the result's problems
            if sentence in self._told:
                continue
            self._told.add(sentence)
            if kind == "pdf":  # its text serves most questions
                self.remark(sentence)
            else:
                self.aside(sentence)

    def _tell_of_tools(self, reply: Message, use: ToolUse) -> None:
        lines = [f"▸ {call_line(call)}" for call in use.calls] + footnotes(use)
        if is_quiet():  # only what went wrong
            lines = [f"▸ {call_line(call)}" for call in use.calls if call.state == "refused"]
            lines += missing_tool_lines(use)
        for line in lines:
            self.aside(f"{self._name(reply)}: {line}")
        self._notices.update(missing_tool_lines(use))

    def _name(self, message: Message) -> str:
        return one_line(self._reader.setup.speaker(message.speaker).name)

    def _print_text(self, message: Message, ended: bool) -> None:
        if not message.gist:
            return
        begun = self._begun
        if begun and begun.id == message.id and message.text.startswith(begun.text):
            text = message.text.removeprefix(begun.text)
        else:
            is_table = message.kind == "ruling" and message.text.startswith("|")
            gap = "\n" if is_table else " "
            text = f"{self._label(message)}:{gap}{message.gist}"
            if begun:
                text = f"\n\n{text}"
        if not ended:
            say(text, end="")
            self._begun = message
            return
        if message.status != "complete":
            text += f" [{message.status}]"
        say(text, end="\n\n")
        self._begun = None

    def _label(self, message: Message) -> str:
        setup = self._reader.setup
        name = speaker_label(message, setup.speaker(message.speaker).name)
        addressees = ", ".join(setup.speaker(addressee).name for addressee in named_addressees(message))
        if message.game and message.game.question:
            remark = f"{phase_heading(message)}; to {addressees}"
        else:
            remark = privacy_label(message)
            if remark and addressees:
                remark += f" to {addressees}"
        return one_line(f"{name} ({remark})" if remark else name)

    def print_stop(self, stop: RunStopped, result: Result) -> None:
        spend = sum(self._reader.spend().values(), Spend())
        if self._jsonl:
            fields = stop_fields(stop, result, self._reader.id, spend)
            if not self.is_saved:
                fields["conversation"] = None
            say(json.dumps(fields))
        if stop.run.turns:
            self._tell_of_problems(stop, result)
        if is_quiet() and result.complete:
            return

        sentences = ["The run stopped on that error." if stop.detail in self._notices else stop.detail]
        if spend.requests:
            total = f"{short_count(spend.tokens)} tokens, {spend.price_text}"
            sentences.append(f"{total} in all." if self._had_spent else f"{total}.")
        sentences.append(f"Saved: chatlab open {self._reader.id}" if self.is_saved else "Not saved.")
        report(" ".join(sentences).lstrip())

    def _tell_of_problems(self, stop: RunStopped, result: Result) -> None:
        """Those that were not told as they happened, and that the last line does not tell."""
        for problem in result.problems:
            if problem != stop.detail and not any(notice in problem for notice in self._notices):
                report(problem)
