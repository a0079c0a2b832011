"""Throughput and memory of `chatlab sweep`: python benchmarks/sweep.py [RUNS ...]

A mock in this process takes two seconds over each reply of 20 chunks. chatlab runs in another, through the
OpenAI SDK. Throughput is timed at the mock, from the first request to the end of the last reply.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CONCURRENCY, TURNS, CHUNKS, REPLY_SECONDS = 200, 10, 20, 2.0
MIN_THROUGHPUT, MAX_MEGABYTES, MAX_GROWTH = 0.8, 300, 1.5
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
CONFIG = """
cost_ceiling = inf

[providers.mock]
kind = "compatible"
base_url = "http://127.0.0.1:{port}/v1"

[prices."mock/model"]
input = 0.1
output = 0.4
"""
EXPERIMENT = """
agents = [{{ name = "Ann" }}, {{ name = "Bob" }}]
run = {{ turns = {turns} }}
sweep = {{ repeats = {runs}, concurrency = {concurrency}, max_cost = 100 }}
"""


def event(data: str) -> bytes:
    line = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(line), line)


def chunk(text: str, finish: str | None = None, **more: object) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    body = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "model", "choices": [choice]}
    return event(json.dumps(body | more))


class Mock:
    def __init__(self) -> None:
        self.replies, self.first, self.last = 0, 0.0, 0.0
        self._words = [chunk("".join(random.choices("aeioubdklmnst", k=6)) + " ") for _ in range(5000)]
        usage = {"prompt_tokens": 300, "completion_tokens": CHUNKS, "total_tokens": 300 + CHUNKS}
        self._end = chunk("", "stop", usage=usage) + event("[DONE]") + b"0\r\n\r\n"

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                if head.startswith(b"get"):  # the list of models
                    writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
                    continue
                await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                await self._reply(writer)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _reply(self, writer: asyncio.StreamWriter) -> None:
        began = time.monotonic()
        self.first = self.first or began
        writer.write(HEAD)
        for number in range(1, CHUNKS + 1):
            await asyncio.sleep(began + REPLY_SECONDS * number / CHUNKS - time.monotonic())
            writer.write(random.choice(self._words) + (self._end if number == CHUNKS else b""))
        self.replies, self.last = self.replies + 1, time.monotonic()


@dataclass
class Measured:
    throughput: float  # as a share of the ideal
    megabytes: float
    seconds: float
    cpu_seconds: float  # start-up included


async def measure(runs: int, folder: Path) -> Measured:
    mock = Mock()
    async with await asyncio.start_server(mock.serve, "127.0.0.1", 0, backlog=1024) as server:
        (folder / "config.toml").write_text(CONFIG.format(port=server.sockets[0].getsockname()[1]))
        (folder / "sweep.toml").write_text(EXPERIMENT.format(turns=TURNS, runs=runs, concurrency=CONCURRENCY))
        files = {"CHATLAB_CONFIG": "config.toml", "CHATLAB_DB": "chatlab.db", "CHATLAB_CACHE": "cache"}
        child = subprocess.Popen(
            [sys.executable, "-m", "chatlab_tui", "sweep", "sweep.toml", "--model", "mock/model"],
            cwd=folder,
            env=os.environ | files,
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = await asyncio.to_thread(os.wait4, child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode or mock.replies != runs * TURNS:
        sys.exit(f"chatlab ended with {child.returncode} after {mock.replies} of {runs * TURNS} replies.")
    ideal, seconds = -(-runs // CONCURRENCY) * TURNS * REPLY_SECONDS, mock.last - mock.first
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(ideal / seconds, peak / 1e6, seconds, usage.ru_utime + usage.ru_stime)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=int, default=[200, 2000])
    results: list[Measured] = []
    for runs in parser.parse_args().runs:
        with tempfile.TemporaryDirectory() as folder:
            results.append(found := asyncio.run(measure(runs, Path(folder))))
        print(
            f"{runs:,} conversations of {TURNS} turns, {CONCURRENCY} at once: {found.throughput:.0%} of the "
            f"ideal throughput ({found.seconds:.1f} s, {found.cpu_seconds:.1f} s of CPU), "
            f"{found.megabytes:.0f} MB at peak ({found.megabytes / results[0].megabytes:.2f}× the first)",
            flush=True,
        )
    first = results[0]
    met = first.throughput >= MIN_THROUGHPUT and first.megabytes < MAX_MEGABYTES
    met = met and all(found.megabytes <= MAX_GROWTH * first.megabytes for found in results)
    targets = f"{MIN_THROUGHPUT:.0%}, under {MAX_MEGABYTES} MB, {MAX_GROWTH}×"
    print(f"Targets ({targets}): {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
