"""The recipes of docs/shell.md, run as they are printed."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.documents import xlsx
from tests.support.fake_vendors import Answer, Tokens
from tests.support.media import pdf
from tests.support.terminal import CHATLAB

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "shell.md").read_text(encoding="utf-8")


def block(heading, kind="sh"):
    section = PAGE.partition(f"# {heading}\n")[2].partition("\n## ")[0]
    return re.search(rf"```{kind}\n(.*?)```", section, re.DOTALL)[1]


def shell(script):
    return subprocess.run(script, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def repository(fake, monkeypatch):
    fake.write_config(default_model="lab/a", prices={"lab/a": {"input": 0, "output": 10}})
    monkeypatch.setenv("PATH", f"{Path(CHATLAB).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    shell("git init -q && git config user.name Ann && git config user.email ann@example.com")


def stage(text):
    Path("app.py").write_text(text)
    shell("git add app.py")


def test_the_first_commands(fake):
    done = shell("set -e\n" + block("In the shell and in scripts"))
    assert done.returncode == 0 and len(fake.requests) == 3


def test_a_commit_message(fake):
    recipe = block("Write a commit message")
    assert shell(recipe).returncode == 2 and not fake.requests
    stage("retries = 3\n")
    fake.say("Retry three times\n\nThe link drops.")
    done = shell(recipe)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Retry three times\n\nThe link drops.\n", "")
    assert "+retries = 3" in fake.requests[0].messages[0][1]


def test_a_hook_that_blocks(fake):
    hook = Path(".git/hooks/pre-commit")
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(block("Block a commit in a hook"))
    hook.chmod(0o755)
    fake.answer = lambda request: f"verdict: {'fail' if 'hunter2' in request.messages[0][1] else 'pass'}"
    stage('password = "hunter2"\n')
    assert shell("git commit -m Bad").returncode != 0
    stage("retries = 3\n")
    assert shell("git commit -m Good").returncode == 0
    assert shell("git log --format=%s").stdout == "Good\n"


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_json_from_an_invoice(fake):
    heading = "Get JSON from an invoice"
    Path("invoice.schema.json").write_text(block(heading, "json"))
    Path("invoice.pdf").write_bytes(pdf("Acme Ltd. Total 1249.5"))
    Path("invoice.xlsx").write_bytes(xlsx(Invoice=[["Supplier", "Acme Ltd."], ["Total", 87.25]]))

    def answer(request):
        total = re.search(r"Total[ ,]([\d.]+)", request.messages[0][1])[1]
        return f'{{"supplier": "Acme Ltd.", "total": {total}}}'

    fake.answer = answer
    done = shell(block(heading))
    assert (done.stdout, done.stderr) == ("1249.5\n87.25\n", "")


def test_a_revised_text(fake):
    Path("log.txt").write_text("Fix the cache\n")
    fake.say("# Notes", "It omits the cache.\ndecision: revise", "# Notes\n\n- Cache", "decision: accept")
    assert shell(block("Have a text revised")).returncode == 0
    assert Path("notes.md").read_text() == "# Notes\n\n- Cache\n"


def test_last_weeks_spend_by_model(fake, library):
    fake.answer = lambda request: Answer("Yes.", usage=Tokens(10, 50_000))
    shell("chatlab ask Old")
    library.database.rows("UPDATE charges SET time = ?", time.time() - 8 * 86400)
    shell("chatlab ask New -m lab/a -m lab/free")
    rows = [line.split() for line in shell(block("See what you have spent")).stdout.splitlines()]
    assert [(row[0], row[1], row[-1]) for row in rows[1:]] == [
        ("lab/a", "1", "$0.50"),
        ("lab/free", "1", "$0"),
        ("Total", "2", "$0.50"),
    ]
