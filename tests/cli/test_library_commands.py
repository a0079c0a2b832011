import io
import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from chatlab_tui.cli.commands import import_
from chatlab_tui.core.events import Run
from chatlab_tui.core.messages import Generation, Summary
from chatlab_tui.core.tool_types import Source, Step, ToolCall, ToolUse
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


@pytest.mark.slow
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


SECRETS = [
    "HIDDEN",
    "WHISPER",
    "NOTE",
    "DIRECTION",
    "SUMMARY",
    "REASONING",
    "BEFORE",
    "CALL",
    "RESULT",
    "ERROR",
]


@pytest.fixture
def secretive(library):
    original = archive(
        [{"name": "Ann", "system": "SYSTEM"}],
        [
            {"speaker": "User", "text": "HIDDEN", "hidden": True},
            {"speaker": "User", "text": "WHISPER", "to": ["Ann"]},
            {"speaker": "User", "text": "NOTE", "to": []},
            {"speaker": "User", "text": "DIRECTION", "direction": True},
            {"speaker": "Ann", "text": "SUMMARY", "to": []},
            ("User", "Aloud?"),
            ("Ann", "Aloud."),
        ],
    )
    call = ToolCall(id="1", name="read", arguments="CALL", state="done", result="RESULT")
    use = ToolUse(steps=(Step(text="BEFORE", calls=(call,)),), sources=(Source("https://cited.example"),))
    reply = Generation(model="x/y", reasoning="REASONING", notice="ERROR", tool_use=use)
    original.messages[4] = replace(original.messages[4], summary=Summary(until=2, model="x/y"))
    original.messages[6] = replace(original.messages[6], generation=reply)
    return library.create(original)


@pytest.mark.parametrize("form", ["md", "html"])
def test_an_export_to_read_holds_what_was_public_and_counts_the_rest(chatlab, secretive, form):
    code, out, err = chatlab("export", "--format", form)
    count = (
        "Left out as private: 1 hidden message, 1 whisper, 1 note, 1 direction, 1 summary, "
        "1 passage of reasoning, 1 tool call and 1 notice."
    )
    assert code == 0 and "Aloud." in out and "cited.example" in out and count in out and count in err
    assert [secret for secret in (*SECRETS, "SYSTEM") if secret in out] == []
    assert chatlab("export", "--format", form, "--public")[1] == out
    everything = chatlab("export", "--format", form, "--all")[1]
    assert [secret for secret in SECRETS if secret in everything] == SECRETS
    assert chatlab("export", "--format", form, "--all", "--public")[0] == 2


def test_data_is_whole_and_a_training_example_holds_only_what_its_agent_was_sent(chatlab, secretive):
    def held(*flags):
        out = chatlab("export", "--format", *flags)[1]
        return [secret for secret in SECRETS if secret in out]

    assert held("json") == SECRETS and held("jsonl")[:5] == SECRETS[:5]
    assert held("openai") == held("sharegpt") == ["WHISPER"]
    assert held("json", "--public") == held("jsonl", "--public") == held("openai", "--public") == []


def test_a_copy_does_not_take_its_title_from_a_hidden_message(library, secretive):
    assert library.duplicate(secretive).setup().title == "Untitled (copy)"


@pytest.mark.parametrize(
    ("flags", "mode"),
    [("md", 0o644), ("json --public", 0o644), ("md --all", 0o600), ("jsonl", 0o600), ("openai", 0o600)],
)
def test_a_redirected_export_with_private_text_is_for_its_owner(
    chatlab, secretive, tmp_path, monkeypatch, flags, mode
):
    path = tmp_path / "out"
    with path.open("w") as file, monkeypatch.context() as patch:
        path.chmod(0o644)
        patch.setattr(sys, "stdout", file)
        chatlab("export", "--format", *flags.split())
    assert "Aloud." in path.read_text() and path.stat().st_mode & 0o777 == mode


def test_a_private_scene_is_in_no_public_export_nor_in_the_title_of_a_copy(chatlab, library):
    scene = [{"private": ["Ann"]}, ("User", "SECRET"), ("Ann", "SECRET"), {"back": []}, ("User", "Aloud.")]
    library.duplicate(library.create(archive(messages=scene)))
    for form in ("md", "html", "json", "jsonl", "scenario"):
        _, out, err = chatlab("export", "--format", form, "--public")
        assert "Aloud." in out and "SECRET" not in out and "2 private messages" in err
