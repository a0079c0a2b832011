"""Textual's terminal driver, made fit for a link that can stall or vanish.

The stock one blocks the app when output is not read, crashes when it cannot be written, and spins when
input ends. This one never blocks: while output is backed up, the app skips frames.
"""

import os
import select
import sys
import threading
from codecs import getincrementaldecoder
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.events import Paste
from textual.message import Message

from chatlab_tui.ui.compat import kitty

_BACKLOG_WRITES = 8
_DRAIN_SECONDS = 3


class HungUp(Message):
    """The terminal is gone."""


class CaughtUp(Message):
    """All output has been written, after a time in which frames were skipped."""


def link_is_behind(app: App[Any]) -> bool:
    """Once this has been true, the app gets a CaughtUp when it no longer is."""
    return isinstance(app._driver, Terminal) and app._driver.is_behind()


class Pastes:
    """Takes bracketed pastes out of the input. Textual's parser would read escape codes in them as keys."""

    _START, _END = "\x1b[200~", "\x1b[201~"

    def __init__(self) -> None:
        self._held = ""

    def split(self, new: str) -> Iterator[str | Paste]:
        text, self._held = self._held + new, ""
        while text:
            keys, started, rest = text.partition(self._START)
            if not started:
                # A lone Esc is a key, so only what is more surely the start of a paste waits.
                cut = next((n for n in (5, 4, 3) if keys.endswith(self._START[:n])), 0)
                keys, self._held = keys[: len(keys) - cut], keys[len(keys) - cut :]
            if keys:
                yield keys
            pasted, ended, text = rest.partition(self._END)
            if ended:
                yield Paste(pasted)
            elif started:
                self._held = self._START + pasted


class Terminal(LinuxDriver):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._output = sys.__stdout__.fileno() if sys.__stdout__ else 1
        self._pending: deque[str] = deque()
        self._changed = threading.Condition()
        self._behind = self._gone = False
        threading.Thread(target=self._write_pending, name="terminal", daemon=True).start()

    def is_behind(self) -> bool:
        with self._changed:
            self._behind = self._behind or len(self._pending) > _BACKLOG_WRITES
            return self._behind

    def write(self, data: str) -> None:
        data = kitty.OUR_REQUEST if data == kitty.TEXTUALS_REQUEST else data
        with self._changed:
            if not self._gone:
                self._pending.append(data)
                self._changed.notify_all()

    def _write_pending(self) -> None:
        while not self._gone:
            with self._changed:
                self._changed.wait_for(lambda: self._pending)
                count, data = len(self._pending), "".join(self._pending).encode("utf-8", "replace")
            try:
                while data:
                    select.select([], [self._output], [])  # another program may have left it non-blocking
                    with suppress(BlockingIOError):
                        data = data[os.write(self._output, data) :]
            except OSError:
                self._hang_up()
            with self._changed:
                for _ in range(count):
                    self._pending.popleft()
                caught_up = self._behind and not self._pending
                self._behind = self._behind and not caught_up
                self._changed.notify_all()
            if caught_up:
                self._tell(CaughtUp())

    def _tell(self, message: Message) -> None:
        with suppress(RuntimeError):  # the app has already ended
            self._loop.call_soon_threadsafe(self._app.post_message, message)

    def _hang_up(self) -> None:
        self._gone = True
        self._tell(HungUp())

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._gone or not self._pending, _DRAIN_SECONDS)
        super().close()

    def run_input_thread(self) -> None:
        parser, decode = XTermParser(), getincrementaldecoder("utf-8")("replace").decode
        pastes, keys = Pastes(), kitty.Keys()
        while not self.exit_event.is_set():
            events: list[Message] = []
            if select.select([self.fileno], [], [], 0.05)[0]:
                try:
                    data = os.read(self.fileno, 1 << 16)
                except BlockingIOError:
                    continue
                except OSError:
                    data = b""
                if not data:
                    self._hang_up()
                    return
                for part in pastes.split(decode(data)):
                    if isinstance(part, Paste):
                        events.append(part)
                    elif typed := keys.plain(part):  # to the parser, nothing means the end of input
                        events += parser.feed(typed)
            for event in (*events, *parser.tick()):
                self.process_message(event)
