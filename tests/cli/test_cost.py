"""`chatlab cost`: all that was billed, once."""

import csv
import json
import shutil
import sqlite3
import time
from datetime import date
from pathlib import Path

import pytest

import chatlab_tui
from chatlab_tui import paths
from chatlab_tui.app.lab import Lab
from chatlab_tui.core.usage import Spend, Usage
from chatlab_tui.store.charges import Charges, totals
from chatlab_tui.store.library import Library
from tests.support.fake_vendors import Answer, Tokens
from tests.support.terminal import chatlab

FIXTURES = Path(__file__).parents[1] / "fixtures"
PRICE = {"input": 0, "output": 10}  # a cent for each request below


@pytest.fixture
def priced(fake):
    fake.answer = lambda request: Answer("Answer: yes", usage=Tokens(10, 1000))
    fake.write_config(prices={"lab/a": PRICE, "lab/judge": PRICE}, default_model="lab/a")
    return fake


def rows(*arguments):
    done = chatlab("cost", "--format", "jsonl", *arguments)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def billed(library, by="model"):
    return {key: round(spend.cost, 6) for key, spend in totals(library.database, by, 0).items()}


@pytest.mark.slow
def test_judges_and_deleted_conversations_count_and_copies_do_not(priced):
    chatlab("ask", "A secret plan", "-mlab/a")
    chatlab("judge", "Good?", "--all", "--model", "lab/judge")
    library = Lab().library
    original = library.open()
    library.duplicate(original)
    Path("copy.json").write_text(chatlab("export", original.id, "--format", "json").stdout)
    assert chatlab("import", "copy.json").returncode == 0
    assert billed(library) == {"lab/a": 0.01, "lab/judge": 0.01}

    library.delete(*(library.open(info.id) for info in library.listing()))
    (row,) = rows("--by", "conversation")
    assert (row["conversation"], row["title"], row["deleted"], row["cost"]) == (original.id, None, True, 0.02)
    assert b"secret plan" not in paths.database_file().read_bytes()


@pytest.mark.slow
def test_a_moderator_counts_under_its_own_model(priced):
    agents = [{"name": name, "model": "lab/a"} for name in ("Ann", "Bob", "Cy")]
    list(
        chatlab_tui.run(
            {"agents": agents, "run": {"turns": 2, "order": "moderator", "moderator": "lab/judge"}}
        )
    )
    moderated = len([request for request in priced.requests if request.model == "judge"])
    assert moderated and billed(Lab().library) == {"lab/a": 0.02, "lab/judge": moderated / 100}


@pytest.mark.slow
def test_a_live_check_counts(priced):
    chatlab("doctor", "--live")
    found = rows("--by", "conversation")
    assert [(row["conversation"], row["requests"]) for row in found] == [(None, len(priced.requests))]


@pytest.mark.slow
def test_unknown_is_kept_apart_from_zero_in_every_format(library):
    charges = Charges(lambda: library.database)
    for model, cost in (("x/free", 0), ("x/unknown", None), ("x/some", None), ("x/some", 0.5)):
        charges.add(model, Spend.of(Usage(1, 2), cost), "")
    assert [(row["model"], row["cost"], row["known_cost"]) for row in rows()] == [
        ("x/some", None, 0.5),
        ("x/free", 0, 0),
        ("x/unknown", None, 0),
    ]
    table = csv.DictReader(chatlab("cost", "--format", "csv").stdout.splitlines())
    assert [row["cost"] for row in table] == ["", "0", ""]
    lines = chatlab("cost").stdout.splitlines()
    assert [line.split("  ")[-1].strip() for line in lines[1:]] == [
        "$0.50 + unknown",
        "$0",
        "cost unknown",
        "$0.50 + unknown",
    ]


@pytest.mark.slow
def test_since_leaves_out_what_is_older(library):
    Charges(lambda: library.database).add("x/new", Spend(1, cost=1), "")
    library.database.rows(
        "INSERT INTO charges VALUES (?, 'x/old', '', 1, 0, 0, 2, 0)", time.time() - 8 * 86400
    )
    assert [row["model"] for row in rows("--since", "7d")] == ["x/new"]
    assert [row["day"] for row in rows("--since", "2001-02-03", "--by", "day")][1:] == [str(date.today())]
    assert chatlab("cost", "--since", "soon").returncode == 2


def old_database(number):
    path = Path(shutil.copy(FIXTURES / f"format-{number}.db", "old.db"))
    return path, sqlite3.connect(path, isolation_level=None)


def recorded_total(connection):
    spend = "SELECT total(json_extract(body, '$.cost')) FROM spend"
    judging = "SELECT total(json_extract(body, '$.spend.cost')) FROM verdicts"
    return connection.execute(f"SELECT ({spend}) + ({judging})").fetchone()[0]


@pytest.mark.parametrize("number", [1, 2])
def test_what_an_earlier_format_recorded_is_counted(number):
    path, connection = old_database(number)
    total = recorded_total(connection)
    connection.close()
    by_model = billed(Library(path))
    assert sum(by_model.values()) == pytest.approx(total)
    assert by_model["ollama/judge"] > 0 and by_model["ollama/m"] > 0


@pytest.mark.parametrize("age", [0, 86400], ids=["a duplicate", "an import"])
def test_a_copy_in_an_earlier_format_is_not_billed_again(age):
    path, connection = old_database(1)
    total = recorded_total(connection)
    connection.executescript(f"""
        INSERT INTO conversations SELECT 4, 'copy', created - {age}, updated, head, length, experiment, setup
            FROM conversations WHERE key = 3;
        INSERT INTO spend SELECT 4, speaker, body FROM spend WHERE conversation = 3;
        INSERT INTO messages SELECT NULL, 4, id, parent, on_path, left_at, deleted, streaming,
            json_set(body, '$.created', json_extract(body, '$.created') - {age})
            FROM messages WHERE conversation = 3;
    """)
    connection.close()
    by_conversation = billed(Library(path), "conversation")
    assert "copy" not in by_conversation and sum(by_conversation.values()) == pytest.approx(total)
