"""What `chatlab search` costs beyond `chatlab list`, over 100,000 messages: python benchmarks/search.py

Times are the processor time of the whole command, the least of several runs.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from itertools import accumulate
from pathlib import Path
from random import Random

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.store.library import Library

MESSAGES = 100_000
QUERIES = ["needle", "the", "th", "the needle", "absent", "C++", ".", "?!", '"', "明月", "Blucher"]


def fill(path: Path, conversations: int) -> None:
    """Sixty words a message, from a vocabulary with the skew of real text."""
    dice = Random(1)
    words = ["the", "and", "that,", "this.", "with"]
    words += ["".join(dice.choices("etaoinshrdlucm", k=dice.randint(3, 9))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    speaker = Setup().newcomer("Ann")
    library, length = Library(path), MESSAGES // conversations
    for number in range(conversations):
        texts = [" ".join(dice.choices(words, cum_weights=weights, k=60)) for _ in range(length)]
        if number == 0:
            texts[0] += " the needle: C++ 床前明月光 Blücher"
        messages = [
            Message(id=n, parent=n - 1, speaker=speaker.id, text=text, created=0)
            for n, text in enumerate(texts, 1)
        ]
        library.create(Archive(setup=Setup(speakers=(speaker,)), messages=messages, head=length))


def milliseconds(*arguments: str) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    times = []
    for _ in range(5):
        before = used()
        subprocess.run([sys.executable, "-m", "chatlab_tui", *arguments], check=True, capture_output=True)
        times.append(used() - before)
    return min(times) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100)
    conversations = parser.parse_args().conversations
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CHATLAB_DB=f"{folder}/chatlab.db", CHATLAB_CONFIG=f"{folder}/config.toml")
        fill(Path(os.environ["CHATLAB_DB"]), conversations)
        base = milliseconds("list")
        print(f"list, {conversations:,} conversations: {base:.0f} ms")
        for query in QUERIES:
            cost = milliseconds("search", query)
            print(f"search {query}: {cost - base:+.0f} ms, {cost / base:.2f} times list")


if __name__ == "__main__":
    main()
