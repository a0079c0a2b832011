"""Importing and deleting a million messages beside a run: python -m benchmarks.bulk [SHAPE ...]

The run is `chatlab run` against the tests' fake server. A probe asks for the write lock 20 times a second,
and notes its longest wait.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from random import Random

from tests.support.fake_vendors import FakeVendors

MAX_MEGABYTES, MAX_WAIT = 400, 1.0
CHATLAB = [sys.executable, "-m", "chatlab_tui"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
SCENARIO = """
agents = [{ name = "Ann", model = "lab/tiny", context_tokens = 2000 }]
run = { turns = 1000000, stop_on_loop = false, pause_seconds = 0.2 }
"""


def texts(count: int) -> Iterator[tuple[int, str]]:
    dice = Random(1)
    words = ["".join(dice.choices("etaoinshrdlucm", k=dice.randint(3, 9))) for _ in range(30_000)] + [
        "李白🌅"
    ]
    return ((number, " ".join(dice.choices(words, k=24))) for number in range(1, count + 1))


def listed(values: Iterable[object]) -> Iterator[str]:
    return ("," * bool(number) + json.dumps(value, ensure_ascii=False) for number, value in enumerate(values))


def one_conversation(count: int) -> Iterator[str]:
    yield '{"messages": ['
    yield from listed({"role": ("assistant", "user")[n % 2], "content": text} for n, text in texts(count))
    yield "]}"


def own_export(count: int) -> Iterator[str]:
    cast = '{"speakers": [{"id": "s1", "name": "Ann", "color": "blue"}]}'
    yield f'{{"format": "chatlab", "version": 2, "setup": {cast}, "head": {count}, "messages": ['
    yield from listed(
        {"id": n, "parent": n - 1, "speaker": "s1", "text": t, "created": 1} for n, t in texts(count)
    )
    yield '], "changes": ['
    yield from listed({"seq": n, "at": 1, "kind": "message", "target": str(n)} for n in range(1, count + 1))
    yield "]}"


def data_set(count: int) -> Iterator[str]:
    """Twenty messages to a conversation."""
    turns = ({"from": ("gpt", "human")[n % 2], "value": text} for n, text in texts(count))
    return (json.dumps({"conversations": some}) + "\n" for some in zip(*[turns] * 20, strict=False))


SHAPES = {shape.__name__: shape for shape in (one_conversation, own_export, data_set)}


def measure(label: str, *arguments: str) -> tuple[list[str], bool]:
    """What the command printed, and whether it met the targets."""
    with (
        closing(sqlite3.connect(os.environ["CHATLAB_DB"], 0, isolation_level=None)) as probe,
        tempfile.TemporaryFile("w+") as output,
    ):
        child = subprocess.Popen([*CHATLAB, *arguments], stdout=output, stderr=subprocess.DEVNULL)
        began, asked, longest = time.monotonic(), time.monotonic(), 0.0
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            try:
                probe.executescript("BEGIN IMMEDIATE; ROLLBACK")
            except sqlite3.OperationalError:
                time.sleep(0.005)
                continue
            longest = max(longest, time.monotonic() - asked)
            time.sleep(0.05)
            asked = time.monotonic()
        child.returncode, megabytes = ended[1], ended[2].ru_maxrss / 1000
        print(
            f"| {label} | {time.monotonic() - began:.0f} s | {megabytes:.0f} MB | {longest:.2f} s |",
            flush=True,
        )
        output.seek(0)
        return (
            output.read().split(),
            not child.returncode and megabytes < MAX_MEGABYTES and longest < MAX_WAIT,
        )


def try_shape(name: str, count: int, folder: Path, fake: FakeVendors) -> bool:
    os.environ.update(
        CHATLAB_DB=f"{folder}/db", CHATLAB_CONFIG=f"{folder}/config", CHATLAB_CACHE=f"{folder}/cache"
    )
    fake.write_config()
    with (path := folder / "import.json").open("w", encoding="utf-8") as file:
        file.writelines(SHAPES[name](count))
    (folder / "run.toml").write_text(SCENARIO)
    with subprocess.Popen([*CHATLAB, "run", f"{folder}/run.toml"], **QUIET) as run:
        fake.requests.clear()
        while not fake.requests and run.poll() is None:
            time.sleep(0.1)
        ids, imported = measure(f"Import {name}, {path.stat().st_size / 1e6:.0f} MB", "import", str(path))
        _, deleted = measure("Delete it", "delete", "--yes", *ids)
        going = run.poll() is None
        run.terminate()
    print(f"The run {'went on' if going else 'ENDED'}, for {len(fake.requests):,} turns.", file=sys.stderr)
    return imported and deleted and going


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--messages", type=int, default=1_000_000)
    arguments, met = parser.parse_args(), []
    print("| Work | Time | Peak memory | Longest wait for the lock |\n| --- | --- | --- | --- |")
    for name in arguments.shapes:
        with tempfile.TemporaryDirectory() as folder, FakeVendors() as fake:
            met.append(try_shape(name, arguments.messages, Path(folder), fake))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
