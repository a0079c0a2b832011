"""A dataset's sweep beside Inspect AI: python -m benchmarks.dataset [cpu] [memory]

Each row is one question, one reply and one score. Both programs ask the same mock, which answers at once.
CPU time and peak memory are those of the whole process, start-up and report included: the median of three,
taking turns.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.apps import App
from benchmarks.report import bounded, compared, table
from benchmarks.sweep import CONFIG, HEAD, chunk, event

ROWS, MANY_ROWS, CONCURRENCY, ROUNDS = 2000, 20_000, 50, 3
MAX_RATIO, MAX_MEGABYTES = 0.12, 150
REPLY = ("Adding them up ", "gives seven.\n", "result: 7")
USAGE = {"prompt_tokens": 30, "completion_tokens": 9, "total_tokens": 39}
EXPERIMENT = f"""
agents = [{{ name = "Ann", model = "mock/model" }}]
messages = [{{ speaker = "User", text = "{{{{input}}}}" }}]
run = {{ turns = 1 }}

[sweep]
dataset = "rows.jsonl"
concurrency = {CONCURRENCY}
scores = [{{ name = "correct", answer = "result", equals = "{{{{target}}}}" }}]
"""
TASK = f"""
import inspect_ai
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import pattern

task = inspect_ai.Task(dataset=json_dataset("rows.jsonl"), scorer=pattern(r"result: (\\d+)"))
(log,) = inspect_ai.eval(task, model="openai-api/mock/model", max_connections={CONCURRENCY}, display="none")
print(f"{{log.results.scores[0].metrics['accuracy'].value:.0%}}")
"""


class Inspect(App):
    name, package = "inspect", "inspect-ai"

    def _install(self) -> None:
        super()._install()
        self._pip("openai")


class Used(NamedTuple):
    seconds: float
    megabytes: float


class Mock:
    """Streams or not, as it is asked."""

    def __init__(self) -> None:
        self.replies = 0
        end = chunk("", "stop", usage=USAGE) + event("[DONE]") + b"0\r\n\r\n"
        self._stream = HEAD + b"".join(map(chunk, REPLY)) + end
        message = {"role": "assistant", "content": "".join(REPLY)}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        about = {"id": "c", "object": "chat.completion", "created": 1, "model": "model"}
        body = json.dumps(about | {"choices": choices, "usage": USAGE}).encode()
        head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        self._whole = head % len(body) + body

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                if head.startswith(b"get"):  # the list of models
                    writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
                    continue
                body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                writer.write(self._stream if json.loads(body).get("stream") else self._whole)
                self.replies += 1
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def measure(command: list[str], rows: int) -> Used:
    mock = Mock()
    async with await asyncio.start_server(mock.serve, "127.0.0.1", 0, backlog=1024) as server:
        with tempfile.TemporaryDirectory() as name:
            folder, port = Path(name), server.sockets[0].getsockname()[1]
            # Every other target is the mock's answer, so both programs must report 50%.
            lines = (
                {"input": f"Question {n}: what is 3 + 4?", "target": str(7 + n % 2)} for n in range(rows)
            )
            (folder / "rows.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
            (folder / "config.toml").write_text(CONFIG.format(port=port))
            (folder / "sweep.toml").write_text(EXPERIMENT)
            (folder / "task.py").write_text(TASK)
            variables = {"HOME": name, "CHATLAB_CONFIG": "config.toml", "CHATLAB_DB": "chatlab.db"}
            variables |= {key: os.environ[key] for key in os.environ.keys() & {"PYTHONPATH"}}
            variables |= {"MOCK_BASE_URL": f"http://127.0.0.1:{port}/v1", "MOCK_API_KEY": "mock"}
            with (folder / "out").open("w") as out:
                child = subprocess.Popen(command, cwd=folder, env=variables, stdout=out, stderr=out)
            _, status, usage = await asyncio.to_thread(os.wait4, child.pid, 0)
            child.returncode, said = os.waitstatus_to_exitcode(status), (folder / "out").read_text()
    if child.returncode or mock.replies != rows or "50%" not in said:
        sys.exit(f"{command} ended with {child.returncode} after {mock.replies} of {rows} replies:\n{said}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Used(usage.ru_utime + usage.ru_stime, peak / 1e6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["cpu", "memory"])
    wanted, results = parser.parse_args().rows, []
    chatlab = [sys.executable, "-m", "chatlab_tui", "sweep", "sweep.toml"]
    if "cpu" in wanted:
        (peer := Inspect()).install()
        commands, work = (chatlab, [str(peer.folder / "bin/python"), "task.py"]), f"{ROWS:,} one-turn runs"
        for command in commands:  # so that neither is measured while it compiles its bytecode
            asyncio.run(measure(command, 2))
        rounds = [[asyncio.run(measure(command, ROWS)) for command in commands] for _ in range(ROUNDS)]
        ours, theirs = (Used(*map(median, zip(*own, strict=True))) for own in zip(*rounds, strict=True))
        results.append(compared(f"{work}, CPU", ours.seconds, "Inspect", theirs.seconds, "s", MAX_RATIO))
        results.append(compared(f"{work}, memory", ours.megabytes, "Inspect", theirs.megabytes, "MB", None))
    if "memory" in wanted:
        peak = asyncio.run(measure(chatlab, MANY_ROWS)).megabytes
        results.append(bounded(f"{MANY_ROWS:,} rows, memory", peak, "MB", MAX_MEGABYTES))
    print(table(results))
    return int(any(result.passed is False for result in results))


if __name__ == "__main__":
    sys.exit(main())
