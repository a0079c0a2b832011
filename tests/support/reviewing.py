"""A repository to review, and scripted reviewers."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from chatlab_tui.app import reviews
from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.cli.casting import opening_for
from chatlab_tui.files.changes.gathering import Selection
from tests.support.games import Players

CART = """\
def total(items):
    return sum(items)


def mean(items):
    if not items:
        return 0
    return total(items) / len(items)
"""
BUGGY = """\
def total(items):
    return sum(items[1:])


def mean(items):
    return total(items) / len(items)
"""
SKIP = "return sum(items[1:])"
DIVIDE = "return total(items) / len(items)"


class Repo:
    def __init__(self, top):
        self.top = top
        top.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        return subprocess.run(
            ["git", *identity, *arguments], cwd=self.top, check=True, capture_output=True
        ).stdout

    def write(self, name, content):
        path = self.top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "A commit")


@pytest.fixture
def empty_repo(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):  # which are set if a hook runs the tests
        monkeypatch.delenv(name, raising=False)
    repo = Repo(tmp_path / "shop")
    monkeypatch.chdir(repo.top)
    return repo


@pytest.fixture
def repo(empty_repo):
    """Its uncommitted change brings two bugs into cart.py."""
    empty_repo.write("cart.py", CART)
    empty_repo.commit()
    empty_repo.write("cart.py", BUGGY)
    return empty_repo


def finding(quote, text="It goes wrong.", severity="high", file="cart.py", line=99):
    return {"file": file, "line": line, "quote": quote, "severity": severity, "text": text}


def labels_in(prompt):
    """The findings that a prompt asks to have checked: the rest of each one's first line, by label."""
    return dict(re.findall(r"^(F\d+): (.*)", prompt, re.MULTILINE))


def scripted_answer(prompt, found, check):
    """`check(text)` gives a verdict, a check's fields or None. A `check` that is no function is the reply."""
    if not labels_in(prompt):
        return json.dumps({"findings": list(found)}) if isinstance(found, tuple) else found
    if not callable(check):
        return check
    checks = []
    for label, text in labels_in(prompt).items():
        if given := check(text):
            fields = {"verdict": given} if isinstance(given, str) else given
            checks.append({"id": label, "reason": "I looked.", **fields})
    return json.dumps({"checks": checks})


def reviewer(*found, check=lambda text: "real", says=None):
    """`says` stands in for its whole answer about the change."""
    return lambda prompt: scripted_answer(prompt, found if says is None else says, check)


def panel(profile=None, cost=0.001, **by_name):
    def play(name, prompt, request):
        return by_name[name](request.messages[0].content)

    players = Players(play, profile=profile, cost=cost)
    players.names = list(by_name)
    return players


def gathered(**selection):
    return reviews.gather(Lab(), Selection(folder=Path.cwd(), **selection)).subject


async def reviewed(models, max_cost=None, focus="", **selection):
    """Hold a review in this process, and return its result."""
    lab = Lab(max_cost=max_cost)
    lab.models = models
    session = Session(lab)
    change = reviews.gather(lab, Selection(folder=Path.cwd(), **selection), focus)
    cast = opening_for(lab, None, [f"lab/{name}" for name in models.names]).setup
    try:
        conversation = await reviews.start_review(session, change, cast)
        return conversation.reader.result(await conversation.run())
    finally:
        await session.end()


async def dismissed(finding_id, reason=""):
    lab = Lab()
    session = Session(lab)
    conversation_id, found = reviews.find_finding(lab, Path.cwd(), finding_id)
    reviews.dismiss(await session.open(conversation_id), found, reason)
    await session.end()
