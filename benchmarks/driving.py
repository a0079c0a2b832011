"""Using a program as a person would, and timing what comes back."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import texts
from benchmarks.apps import App, Chatlab
from benchmarks.server import Plan, Server
from benchmarks.terminal import COLUMNS, PATIENCE, Terminal, now

# No program draws these, so one of them in the output is an echo.
PROBES = "".join(map(chr, (*range(0x430, 0x44E), *range(0x561, 0x587), *range(0x100, 0x130))))
_FIRST_PROBE = "ю"
BACKSPACE = "\x7f"


class Streamed(NamedTuple):
    cpu: float
    kilobytes: float
    lag: float | None  # from the server's last token to its drawing; None if it was never drawn
    echo: float | None


class Chat:
    def __init__(self, app: App, terminal: Terminal, server: Server) -> None:
        self.app, self.terminal, self.server = app, terminal, server
        if isinstance(app, Chatlab) and app.stored:
            terminal.wait_for(texts.NEWEST)
        terminal.wait_for(app.ready)
        self.launch_seconds = self._first_echo() - terminal.started

    def _first_echo(self) -> float:
        """Keys that come too early may be dropped, so this types until one is drawn."""
        start, typed, echoed = now(), 0, None
        while echoed is None and now() < start + PATIENCE:
            self.terminal.send(_FIRST_PROBE)
            typed += 1
            echoed = self.terminal.seen(_FIRST_PROBE, start, 0.05)
        self.terminal.send(BACKSPACE * typed)
        return self.terminal.wait_for(_FIRST_PROBE, start)

    def echoes(self, count: int, pause: float) -> list[float]:
        """Type at a steady pace, whether or not the program keeps up, and return each key's wait."""
        sent = {}
        for key in PROBES[:count]:
            sent[key] = self.terminal.send(key)
            time.sleep(pause)
        waits = [self.terminal.wait_for(key, at) - at for key, at in sent.items()]
        self.terminal.send(BACKSPACE * count)
        return waits

    def write(self, text: str) -> None:
        self.terminal.settle()
        self.terminal.send(text)
        self.terminal.settle()

    def ask(self, plan: Plan) -> float:
        """Send a message, and return the time from Enter to the arrival of the whole request."""
        self.write("go on")
        pressed = self.terminal.send(self.app.submit)
        if not plan.asked.wait(PATIENCE):
            raise TimeoutError(f"No request came. The screen:\n{self.terminal.text()}")
        return plan.arrived - pressed

    def exchange(self) -> float:
        """`ask`, and wait for a one-word reply."""
        plan = self.server.expect([texts.END])
        seconds = self.ask(plan)
        self.terminal.wait_for(texts.END, plan.arrived)
        return seconds

    def warm_up(self) -> None:
        self.exchange()
        self.terminal.settle(1)

    def stream(self, tokens: list[str], typing: bool = False) -> Streamed:
        """The cost of one reply at 100 tokens a second, from its request until the program is at rest."""
        terminal, plan = self.terminal, self.server.expect([*tokens[:-1], tokens[-1] + "S"])
        self.ask(plan)
        cpu, size = terminal.cpu(), terminal.bytes
        echo = median(self.echoes(48, 0.37)) if typing else None
        plan.answered.wait(len(tokens) / plan.rate + PATIENCE)
        drawn = terminal.seen(texts.END + "S", plan.arrived, PATIENCE)  # not the END of an earlier reply
        if drawn:
            terminal.settle(1)
        lag = drawn and drawn - plan.last_token
        return Streamed(terminal.cpu() - cpu, (terminal.bytes - size) / 1000, lag, echo)


@contextmanager
def scratch() -> Iterator[tuple[Path, Server]]:
    with tempfile.TemporaryDirectory(prefix="chatlab-benchmark-") as home, Server() as server:
        yield Path(home), server


@contextmanager
def launched(app: App, columns: int = COLUMNS) -> Iterator[Chat]:
    """The program in an empty home, with its own server, as soon as it has echoed a key."""
    with scratch() as (home, server):
        command = app.prepare(home, server.url)
        with Terminal(command, app.environment(home), home, columns) as terminal:
            yield Chat(app, terminal, server)
