"""The row about `chatlab review`: its own CPU on a large change."""

import json
import re
import resource
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.apps import Chatlab
from benchmarks.driving import scratch
from benchmarks.report import Result, bounded
from benchmarks.server import Plan, Server

ROUNDS = 5
FILES = 50
CHANGED_LINES = 100  # in each file, of 400
REVIEWERS = 3


def _module(number: int, changed: int) -> str:
    """Return a file in which this many lines, in runs of ten, differ from the committed ones."""
    lines = []
    for line in range(400):
        is_changed = line % 40 < 10 and line // 40 * 10 + line % 40 < changed
        if is_changed:
            lines.append(f"new_{number}_{line} = convert(records[{line}], strict=True)\n")
        else:
            lines.append(f"old_{number}_{line} = load(records[{line}])\n")
    return "".join(lines)


def _answer(request: bytes) -> list[str]:
    """Report the first changed line of each file, and confirm every finding. It comes in short pieces."""
    prompt = json.loads(request)["messages"][-1]["content"]
    if labels := re.findall(r"^(F\d+): ", prompt, re.MULTILINE):
        text = json.dumps(
            {"checks": [{"id": label, "verdict": "real", "reason": "So it is."} for label in labels]}
        )
    else:
        findings = [
            {
                "file": f"module{n}.py",
                "quote": f"new_{n}_0 = convert",
                "severity": "high",
                "text": "It fails.",
            }
            for n in re.findall(r"new_(\d+)_0 ", prompt)
        ]
        text = json.dumps({"findings": findings})
    return [text[at : at + 40] for at in range(0, len(text), 40)]


def _cpu_seconds(app: Chatlab, home: Path, server: Server, files: int, changed: int) -> float:
    for number in range(FILES):
        (home / f"repository/module{number}.py").write_text(_module(number, changed if number < files else 0))
    command = [*app.prepare(home, server.url), "review", "--format", "jsonl"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        command, cwd=home / "repository", env=app.environment(home), capture_output=True, text=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0 and done.stdout.count('"state": "confirmed"') == files, done.stderr[-500:]
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def review() -> Iterator[Result]:
    app = Chatlab(agents=REVIEWERS)
    with scratch() as (home, server):
        # The reviewers of a round are all asked the same, so the last request stands for each of them.
        server.plan = Plan(lambda: _answer(server.plan.body), rate=10_000)
        repository = home / "repository"
        repository.mkdir()
        for number in range(FILES):
            (repository / f"module{number}.py").write_text(_module(number, 0))
        commit = "git init -q && git add . && git -c user.name=A -c user.email=a@example.com commit -qm Start"
        subprocess.run(commit, shell=True, cwd=repository, env=app.environment(home), check=True)

        extra = []
        for _ in range(ROUNDS):
            start_up = _cpu_seconds(app, home, server, files=1, changed=1)
            extra.append(_cpu_seconds(app, home, server, FILES, CHANGED_LINES) - start_up)
    yield bounded(
        "`chatlab review` of 5,000 changed lines: CPU beyond that of one line", median(extra), "ms", 1
    )
