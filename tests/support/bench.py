import json
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w
from click.testing import CliRunner

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.cli.commands.sweep import command
from chatlab_tui.experiments.design.loading import load_grid
from chatlab_tui.experiments.reports.results import Results
from chatlab_tui.experiments.running.sweep import Sweep


class Bench:
    """Writes an experiment's file, and sweeps it here or in another process."""

    path = Path("test.toml")

    def __init__(self):
        self.warnings, self.ending, self.children = [], None, []

    def write(self, agents=("Ann", "Bob"), run=None, sweep=None, model="lab/tiny", **more):
        cast = [{"model": model} | ({"name": a, "system": a} if isinstance(a, str) else a) for a in agents]
        data = {"agents": cast, "run": {"turns": 2} | (run or {}), "sweep": sweep or {}} | more
        self.path.write_text(tomli_w.dumps(data), encoding="utf-8")

    def quiz(self, dataset, model="lab/tiny", **sweep):
        """Ann is asked each row's `question`, once; by default her result is compared with its `gold`."""
        scores = [{"name": "correct", "answer": "result", "equals": "{{gold}}"}]
        table = {"dataset": dataset, "scores": scores, "concurrency": 1} | sweep
        self.write(
            ["Ann"], {"turns": 1}, table, model, messages=[{"speaker": "User", "text": "{{question}}"}]
        )

    @staticmethod
    def judge(**fields):
        kind = {} if "scale" in fields else {"choices": ["yes", "no"]}
        return {"name": "deal", "model": "lab/judge", "question": "Agreed?"} | kind | fields

    def grid(self, model=""):
        return load_grid(str(self.path), Lab().config, model)

    def results(self):
        return Results(Lab(), self.grid().design)

    async def sweep(self, models=None, model=""):
        lab, grid = Lab(), self.grid(model)
        lab.models = models or lab.models
        try:
            self.ending = await Sweep(Session(lab), grid, self.warnings.append).run()
        finally:
            await lab.models.close()
        return Results(lab, grid.design)

    def command(self, *options):
        """`chatlab sweep` in this process: its exit code and its standard output."""
        arguments = [str(self.path), *options]
        ran = CliRunner().invoke(command, arguments, standalone_mode=False, catch_exceptions=False)
        return ran.return_value, ran.stdout

    def records(self, kind, *options):
        lines = map(json.loads, self.command("--format", "jsonl", *options)[1].splitlines())
        return [line for line in lines if line["type"] == kind]

    def start(self, *options):
        command = [sys.executable, "-m", "chatlab_tui", "sweep", str(self.path), *options]
        self.children.append(subprocess.Popen(command, stdout=-1, stderr=-1, encoding="utf-8"))
        return self.children[-1]

    @staticmethod
    def texts(results):
        return [[m.text for m in results.transcript(trial)[1]] for _, trial in results.trials()]


@pytest.fixture
def bench(fake):
    """The fake's model "judge" says yes; every other goes on with ever different sentences."""
    usual = fake.answer
    fake.answer = lambda request: "Reason: Fine.\nAnswer: yes" if request.model == "judge" else usual(request)
    yield (bench := Bench())
    for child in bench.children:
        child.kill()
        child.communicate()
