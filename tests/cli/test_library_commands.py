import io
import json
import subprocess
import sys

import pytest

from chatlab_tui.cli.commands import import_
from chatlab_tui.core.events import Run
from chatlab_tui.core.usage import Spend, Usage
from chatlab_tui.store import bulk
from tests.support.openings import archive

LINE = json.dumps({"messages": [{"role": "user", "content": "Herons\x1b[2J?"}], "images": ["a.png"]}) + "\n"


@pytest.fixture
def store(library):
    return library.create(archive(messages=[("Ann", "Herons wade.")], title="Birds"))


def stored(library):
    return library.database.value("SELECT count(*) FROM conversations")


def test_import_list_search_and_export(chatlab, tmp_path):
    (tmp_path / "a").write_text(LINE * 2)
    code, out, err = chatlab("import", "a")
    first, second = out.split()
    assert code == 0 and "imported 2 conversations with 2 messages.\n  Skipped 2 images." in err
    assert [line[:8] for line in chatlab("list")[1].splitlines()[1:]] == [second, first]
    assert chatlab("search", "heron", "--limit", 1)[1] == f"{second}  #1  User: Herons␛[2J?\n"
    assert json.loads(chatlab("export", first[:7], "--format", "jsonl")[1])["text"] == "Herons\x1b[2J?"


def test_one_broken_file_imports_nothing(chatlab, tmp_path, library):
    (tmp_path / "good").write_text(LINE)
    (tmp_path / "bad").write_text(LINE + "{oops\n")
    code, out, err = chatlab("import", "good", "bad")
    assert (code, out, stored(library)) == (2, "", 0) and "bad: line 2: " in err


def test_a_slow_import_shows_progress(chatlab, tmp_path, monkeypatch):
    monkeypatch.setattr(import_, "QUIET_SECONDS", 0)
    (tmp_path / "a").write_text(LINE)
    assert "Messages: 1 stored" in chatlab("import", "a")[2]


def test_an_import_stays_out_of_sight_and_an_interrupted_one_leaves_nothing(library, monkeypatch):
    monkeypatch.setattr(bulk, "_GROUP", 1)

    def interrupt(count):
        assert stored(library) == count and library.listing() == library.search("heron") == []
        if count == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library.create_all([archive(messages=[("Ann", "heron")])] * 3, interrupt)
    assert stored(library) == 0


def test_what_a_killed_import_left_is_cleared_by_the_next(library):
    script = (
        "import os; from chatlab_tui.app.lab import Lab; lab = Lab(); "
        "lab.library.create_all([lab.from_scenario('debate')], lambda count: os._exit(0))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert (stored(library), library.listing()) == (1, [])
    library.create_all([archive()])
    assert stored(library) == len(library.listing()) == 1


def test_list_shows_what_runs_and_its_spend_and_delete_leaves_that_alone(chatlab, library, store):
    store.ownership.claim()
    store.ownership.save_run(Run(turns=10, done=4))
    for speaker in ("s1", "s2"):
        store.add_spend(speaker, Spend.of(Usage(5, 5), 0.25))
    idle = library.create(archive())
    assert "$0.50  running 4/10  Birds" in chatlab("list", "--limit", 1)[1].splitlines()[1]
    code, _, err = chatlab("delete", idle.id, store.id, "--yes")
    assert (code, stored(library)) == (2, 2) and f"chatlab stop {store.id}" in err


@pytest.mark.parametrize(
    ("terminal", "answer", "code", "left"), [(True, "y\n", 0, 0), (True, "\n", 0, 1), (False, "y\n", 2, 1)]
)
def test_delete_asks_first(chatlab, library, store, monkeypatch, terminal, answer, code, left):
    keyboard = io.StringIO(answer)
    keyboard.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdin", keyboard)
    result = chatlab("delete", store.id[:5])
    assert (result[0], stored(library)) == (code, left) and '"Birds"' in result[2]


def test_the_bundled_experiment_is_listed_and_printed(chatlab):
    assert "haggle" in chatlab("scenarios")[1] and "[sweep]" in chatlab("scenarios", "haggle")[1]
