"""Printing a conversation as it grows. It is read back from the store, so a slow reader costs no memory."""

import json
import sys

from chatlab_tui.cli.output import report, say
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.games.record import phase_heading
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.messages import Message
from chatlab_tui.core.tool_words import call_line, footnotes
from chatlab_tui.core.usage import Spend
from chatlab_tui.formats.export.jsonl import message_line, outcome_fields
from chatlab_tui.text import one_line, short_count

_PAGE = 200


class Printer:
    tick: float | None = None  # seconds after which to print again, even with no news

    def __init__(self, reader: Reader, jsonl: bool, after: int | None = None) -> None:
        self._reader, self._jsonl = reader, jsonl
        self._live = not jsonl and sys.stdout.isatty()
        self._last = after
        self._begun: tuple[int, str] | None = None  # the message on the open line, and its text so far
        self._had_spent = any(spend.requests for spend in reader.spend().values())
        self._notice = ""
        self._told: set[str] = set()

    def aside(self, text: str) -> None:
        if self._begun:
            say("")
        report(text)

    def print_new(self) -> None:
        while page := self._reader.after(self._last, _PAGE):
            for message in page:
                ended = message.status != "streaming"
                if self._jsonl and ended:
                    say(message_line(message, self._reader.setup, self._reader.id).rstrip("\n"))
                elif not self._jsonl and (ended or self._live):
                    self._print_text(message, ended)
                notice = message.generation.notice if message.generation else ""
                if notice and not ended and notice != self._notice:
                    self._tell_of_wait(notice)
                elif notice and ended:
                    self.aside(notice)
                self._notice = notice
                if not ended:
                    return
                self._last = message.id
                self._tell_of_unseen(message)
                self._tell_of_tools(message)

    def _tell_of_wait(self, notice: str) -> None:
        self.aside(notice)

    def _tell_of_unseen(self, message: Message) -> None:
        """Once for each agent."""
        for kind in message.generation.unseen if message.generation and message.text else ():
            outcome = (
                "pictures, and was told that there is one" if kind == "image" else "PDFs, and got their text"
            )
            if (sentence := f"{self._name(message)} cannot take {outcome}.") not in self._told:
                self._told.add(sentence)
                self.aside(sentence)

    def _tell_of_tools(self, message: Message) -> None:
        if not self._jsonl and message.generation and (use := message.generation.tool_use):
            for line in (*(f"▸ {call_line(call)}" for call in use.calls), *footnotes(use)):
                self.aside(f"{self._name(message)}: {line}")

    def _name(self, message: Message) -> str:
        return one_line(self._reader.setup.speaker(message.speaker).name)

    def _print_text(self, message: Message, ended: bool) -> None:
        if not message.gist:
            return
        begun, gap = self._begun, "\n" if message.by_referee and message.text.startswith("|") else " "
        if begun and begun[0] == message.id and message.text.startswith(begun[1]):
            text = message.text[len(begun[1]) :]
        else:
            text = ("\n\n" if begun else "") + f"{self._label(message)}:{gap}{message.gist}"
        ending = "" if message.status == "complete" else f" [{message.status}]"
        say(text, end=f"{ending}\n\n" if ended else "")
        self._begun = None if ended else (message.id, message.text)

    def _label(self, message: Message) -> str:
        setup = self._reader.setup
        name = setup.speaker(message.speaker).name
        if message.part and message.part.question:
            listeners = ", ".join(setup.speaker(s).name for s in message.listeners)
            return one_line(f"{name} ({phase_heading(message)}; to {listeners})")
        if message.audience is None or (message.by_referee and not message.audience):
            return one_line(name)
        listeners = ", ".join(setup.speaker(s).name for s in message.listeners)
        return one_line(f"{name} ({f'whisper to {listeners}' if listeners else message.aside or 'note'})")

    def print_stop(self, stop: RunStopped) -> None:
        spend = sum(self._reader.spend().values(), Spend())
        if self._jsonl:
            line = {
                "type": "stop",
                "reason": stop.reason,
                "detail": stop.detail,
                "conversation": self._reader.id,
                "turns": stop.run.done,
                "cost": None if spend.unpriced else spend.cost,
                "seconds": round(stop.run.seconds, 3),
                **outcome_fields(stop.outcome),
            }
            say(json.dumps(line))
        detail = (
            "The run stopped on that error." if self._notice and stop.detail == self._notice else stop.detail
        )
        totals = (
            f" {short_count(spend.tokens)} tokens, {spend.price_text}{' in all' * self._had_spent}."
            if spend.requests
            else ""
        )
        report(f"{detail}{totals} Saved: chatlab open {self._reader.id}".lstrip())
