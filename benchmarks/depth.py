"""Rows about the cost of a turn at the end of a very long conversation."""

import random
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import texts
from benchmarks.apps import INSTALLED, Chatlab
from benchmarks.driving import Chat, launched
from benchmarks.report import Result, bounded, compared
from benchmarks.server import MODEL
from benchmarks.starting import launches
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.changes import Change
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.store.library import Library

ROUNDS = 9
_BATCH = 20_000
_USER = Speaker(id="s1", name="User", color="grey", human=True)
_AGENT = Speaker(id="s2", name="Benchbot", color="blue", model=f"mock/{MODEL}", context_tokens=8000)


class _Deep(Chatlab):
    """Half the messages are replies, each has its row in the log, and one in 100,000 is pinned."""

    def _database(self, url: str) -> Path:
        path = INSTALLED / "histories" / f"deep-{self.stored}.db"
        if not path.exists():
            library, rng = Library(path), random.Random(4)
            store = library.create(Archive(setup=Setup(speakers=(_USER, _AGENT))))
            for start in range(1, self.stored + 1, _BATCH):
                ids = range(start, min(start + _BATCH, self.stored + 1))
                with store.transaction(durable=False):
                    store.insert_all([self._message(number, rng) for number in ids], ())
                    store.log_all(Change(seq=n, at=0, kind="message", target=str(n)) for n in ids)
                    store.move_head(ids[-1])
            library.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        return path

    def _message(self, number: int, rng: random.Random) -> Message:
        text = f"{texts.NEWEST if number == self.stored else 'Message'} {number}: {texts.words(rng, 35)}."
        reply = None if number % 2 else Generation(model=_AGENT.model, round=number, raw=text)
        speaker, pinned = _AGENT if reply else _USER, number % 100_000 == 500
        fields = {"text": text, "created": 0, "pinned": pinned, "generation": reply}
        return Message(id=number, parent=number - 1, speaker=speaker.id, **fields)


def _timed(chat: Chat, typed: str, marker: str) -> float:
    """From Enter until the reply is drawn."""
    plan = chat.server.expect([marker])
    chat.write(typed)
    pressed = chat.terminal.send(chat.app.submit)
    seconds = chat.terminal.wait_for(marker, pressed) - pressed
    assert 10_000 < len(plan.body) < 40_000, "the request does not fill an 8,000-token window"
    time.sleep(0.3)
    return seconds


def depth() -> Iterator[Result]:
    empty, opened = launches(Chatlab(), _Deep(1_000_000))
    yield compared("Open 1,000,000 messages", opened[0], "empty", empty[0], "ms", 1.15)
    with launched(_Deep(1000)) as short, launched(_Deep(1_000_000)) as long:
        times: dict[tuple[str, Chat], list[float]] = {}
        time.sleep(2)
        for number in range(ROUNDS):
            for work, typed in (("A turn", "go on"), ("A regeneration", "/regenerate")):
                for chat in (short, long):
                    marker = ("QWERTY" if typed == "go on" else "ZXCVBN") + str(number)
                    times.setdefault((work, chat), []).append(_timed(chat, typed, marker))
        megabytes = long.terminal.peak_megabytes()
    for work in ("A turn", "A regeneration"):
        own, base = median(times[work, long]), median(times[work, short])
        yield compared(f"{work} at 1,000,000 messages", own, "at 1,000", base, "ms", 1.5)
    yield compared(
        "The first turn after opening them",
        times["A turn", long][0],
        "at 1,000",
        times["A turn", short][0],
        "ms",
        None,
    )
    yield bounded("Peak memory over those turns", megabytes, "MB", 150)
