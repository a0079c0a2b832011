import json
import os
import re
import subprocess
import sys

import pytest

from chatlab_tui.config.scenarios import bundled
from tests.support.fake_vendors import KEYS, MODELS, Fail
from tests.support.terminal import CHATLAB, Terminal, chatlab

pytestmark = pytest.mark.slow


def jsonl(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_run_prints_stores_and_exports_the_same_messages(fake):
    done = chatlab("run", "waterloo", "--turns", 2, "--format", "jsonl")
    *messages, stop = jsonl(done)
    assert done.returncode == 0
    assert [(m["type"], m["speaker"], m["status"]) for m in messages] == [
        ("message", name, "complete") for name in ("User", "Napoleon", "Wellington")
    ]
    assert (stop["type"], stop["reason"], stop["turns"]) == ("stop", "turns", 2)
    assert [request.vendor for request in fake.requests] == ["openai", "anthropic"]
    assert jsonl(chatlab("export", "--format", "jsonl")) == messages


def test_snark_opens_with_each_agents_own_scripted_turn(fake):
    fake.answer = lambda request: f"Point {len(fake.requests)}."
    done = chatlab("run", "snark", "--model", MODELS["compatible"])
    assert done.stdout.startswith("Contrarian: Hi there\n\nPeacemaker: Hi\n\nContrarian: Point 1.\n\n")
    assert fake.requests[0].messages[1:] == [("assistant", "Hi there"), ("user", "Hi")]
    assert (len(fake.requests), "Peacemaker" in fake.requests[0].system) == (10, False)


@pytest.mark.parametrize("name", bundled())
def test_every_bundled_scenario_runs(fake, name):
    done = chatlab("run", name, "--turns", 4, "--model", MODELS["compatible"], "--format", "jsonl")
    assert (done.returncode, jsonl(done)[-1]["reason"], len(fake.requests)) == (0, "turns", 4)
    assert not any("$900" in str(r.messages) and "$1,300" in str(r.messages) for r in fake.requests)


def test_a_summary_and_a_direction_are_printed_as_what_they_are(fake, tmp_path):
    fake.answer = lambda request: f"Point {len(fake.requests)}. " + "And so on. " * 30
    (story := tmp_path / "story.toml").write_text("""
        agents = [{ name = "Ann", context_tokens = 800, max_tokens = 120 }, { name = "Bob" }]
        messages = [{ speaker = "User", text = "Rhyme.", direction = true }]
        run = { turns = 14, memory = "summary", stop_on_loop = false }
    """)
    printed = chatlab("run", story, "--model", MODELS["compatible"]).stdout
    assert set(re.findall(r"^\w+ \(.*?\)", printed, re.MULTILINE)) == {"User (direction)", "Ann (summary)"}


def test_no_turns_stores_the_opening_and_needs_no_model():
    assert chatlab("run", "waterloo", "--turns", 0).returncode == 0
    assert "who deserved to win" in chatlab("export", "--format", "md").stdout
    refused = chatlab("run", "waterloo")
    assert (refused.returncode, "--model" in refused.stderr) == (2, True)


def test_a_provider_failure_is_exit_1_on_stderr_and_shows_no_key(fake, tmp_path):
    fake.say(Fail(401, f"Incorrect API key: {KEYS['openai']}"))
    done = chatlab("run", "waterloo")
    assert (done.returncode, done.stdout) == (1, "User: Gentlemen, who deserved to win at Waterloo?\n\n")
    assert done.stderr.startswith("Napoleon: ")
    exports = [chatlab("export", "--format", name).stdout for name in ("json", "html", "md", "jsonl")]
    files = [file.read_bytes().decode("latin-1") for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(KEYS["openai"] in text for text in (done.stderr, *exports, *files))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "waterlo"], 'Did you mean "waterloo"?'),
        (["run", "waterloo", "--model", "gpt"], "provider/model"),
        (["run", "waterloo", "--turns", "-1"], "--turns"),
        (["new", "missing.toml"], "neither a file nor"),
        (["open", "zz"], "chatlab list"),
        (["exprt"], 'Did you mean "export"?'),
    ],
)
def test_bad_input_is_exit_2_with_no_traceback(arguments, said):
    done = chatlab(*arguments)
    assert (done.returncode, done.stdout, said in done.stderr, "Traceback" in done.stderr) == (
        2,
        "",
        True,
        False,
    )


def test_a_seated_human_speaks_on_standard_input(fake, tmp_path):
    (tmp_path / "seat.toml").write_text('[[agents]]\nname = "Ann"\n[run]\nhuman_seat = true')
    *messages, stop = jsonl(chatlab("run", "seat.toml", "--format", "jsonl", input="Mine\n\n"))
    assert [message["speaker"] for message in messages] == ["Ann", "User", "Ann", "Ann"]
    assert stop["reason"] == "user"


def test_a_reader_who_leaves_stops_the_spending(fake):
    fake.pace = 0.02
    command = [CHATLAB, "run", "waterloo", "--turns", "100000", "--model", MODELS["compatible"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 0


def test_help_leads_with_the_everyday_commands_and_leaves_none_out():
    first, _, rest = chatlab("--help").stdout.partition("Start here:")[2].partition("More commands:")
    leading, others = (re.findall(r"^  ([a-z]+)  ", part, re.MULTILINE) for part in (first, rest))
    assert len(leading) == 11 and leading[0] == "ask"
    assert {"run", "mcp", "completion"} <= set(others) and not set(leading) & set(others)


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["export", "--format", "md"], ["scenarios"]])
def test_light_commands_load_neither_textual_nor_an_sdk(arguments):
    chatlab("run", "waterloo", "--turns", 0)
    command = [sys.executable, "-X", "importtime", "-m", "chatlab_tui", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"textual", "openai", "anthropic", "google", "genai_prices", "xllamacpp"}


def test_the_shell_completes_commands_scenarios_and_ids():
    def complete(*words):
        asked = {"_CHATLAB_COMPLETE": "bash_complete", "COMP_WORDS": " ".join(("chatlab", *words))}
        return chatlab(env=os.environ | asked | {"COMP_CWORD": str(len(words))}).stdout.split()

    stored = jsonl(chatlab("run", "waterloo", "--turns", 0, "--format", "jsonl"))[0]["conversation"]
    assert "_CHATLAB_COMPLETE" in chatlab("completion", "bash").stdout
    assert complete("sw") == ["plain,sweep"]
    assert complete("new", "wat") == ["plain,waterloo"]
    assert complete("open", stored[:1]) == [f"plain,{stored}"]


def test_on_a_terminal_a_row_of_the_list_is_cut_and_in_a_pipe_it_is_whole():
    chatlab("run", "waterloo", "--turns", 0)
    with Terminal("list", size=(60, 10)) as terminal:
        terminal.process.wait()
        terminal.shows("Waterloo", "…")
        assert len(terminal.text.strip().splitlines()) == 2
    assert "Wellington" in chatlab("list").stdout
