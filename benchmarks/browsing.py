"""Rows about working in a long history."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median

from benchmarks.apps import Chatlab
from benchmarks.driving import BACKSPACE, PROBES, Chat, launched
from benchmarks.report import Result, amount
from benchmarks.terminal import COLUMNS

ROUNDS = 9
LIMIT = 1.5
_PAGE_UP, _HOME, _END, _SAVE = "\x1b[5~", "\x1b[H", "\x1b[F", "\x13"

Costs = dict[str, list[tuple[float, float]]]


def _round(chat: Chat, number: int, costs: Costs) -> None:
    terminal = chat.terminal

    def press(*keys: str) -> None:
        for key in keys:
            terminal.send(key)
            terminal.settle(0.15)

    def measure(name: str, act: Callable[[], float], shows: str = "") -> None:
        before, cpu = terminal.text(), terminal.cpu()
        started = act()
        terminal.wait_for(shows, started)
        terminal.settle(0.25)
        costs[name].append((terminal.cpu() - cpu, terminal.last_output - started))
        if terminal.text() == before:
            raise TimeoutError(f"{name} changed nothing. The screen:\n{before}")

    measure("key echo", lambda: terminal.send(PROBES[number]), PROBES[number])
    press(BACKSPACE)
    measure("PageUp", lambda: terminal.send(_PAGE_UP), "value")
    press("\t")
    measure("jump to the top", lambda: terminal.send(_HOME), "Message 0:")
    press(_END)
    measure("resize", lambda: terminal.resize(COLUMNS - 1 - number), "value")
    terminal.resize(COLUMNS)
    terminal.settle()
    press("e", "!")
    measure("edit", lambda: terminal.send(_SAVE), "edited")
    press("d")
    measure("delete", lambda: terminal.send("\r"), "value")
    press("\t")


def history() -> Iterator[Result]:
    short: Costs = defaultdict(list)
    long: Costs = defaultdict(list)
    with launched(Chatlab(stored=100)) as few, launched(Chatlab(stored=10_000)) as many:
        for chat in (few, many):
            chat.terminal.settle(1)
        for number in range(ROUNDS):
            _round(few, number, short)
            _round(many, number, long)
    for name in long:
        (cpu, wait), (base_cpu, base_wait) = (map(median, zip(*c[name], strict=True)) for c in (long, short))
        yield Result(
            f"At 10,000 messages: {name} (CPU; drawn)",
            f"{amount(cpu, 'ms')}; {amount(wait, 'ms')}",
            f"at 100 {amount(base_cpu, 'ms')}; {amount(base_wait, 'ms')}",
            f"{cpu / base_cpu:.2f}×; {wait / base_wait:.2f}×",
            f"≤ {LIMIT}×",
            max(cpu / base_cpu, wait / base_wait) <= LIMIT,
        )
