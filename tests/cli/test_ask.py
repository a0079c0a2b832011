import json
import re
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.fake_vendors import MODELS, Answer, Fail
from tests.support.media import pdf, picture
from tests.support.processes import stored
from tests.support.terminal import CHATLAB, Terminal, chatlab

pytestmark = pytest.mark.slow

DIFF = "diff --git a/x b/x\n@@ -1 +1 @@\n-old\n+new\n"
THREE = [word for vendor in ("openai", "anthropic", "gemini") for word in ("-m", MODELS[vendor])]


def test_a_pipe_gets_the_one_answer_as_written(fake):
    fake.say("<think>Hm.</think>**Bold**\n\n\t- a")
    done = chatlab("ask", "Why", "so?", "-m", "lab/tiny")
    assert (done.returncode, done.stdout) == (0, "**Bold**\n\n\t- a\n")
    assert re.fullmatch(r"\d+ tokens, \$0. Saved: chatlab open \w+\n", done.stderr)
    assert stored()[0] == ("Why so?", "complete")


def test_a_diff_and_three_files_reach_three_vendors_blind(fake):
    for name, data in {"a.py": b"x = 1\n", "a.png": picture(), "a.pdf": pdf("Orders")}.items():
        Path(name).write_bytes(data)
    fake.answer = lambda request: f"From {request.vendor}."
    done = chatlab("ask", "Review this", *THREE, "-f", "a.py", "-f", "*.p[nd]*", input=DIFF)
    assert done.stdout == "\n".join(
        f"## {model.partition('/')[2]}\n\nFrom {model.partition('/')[0]}.\n" for model in THREE[1::2]
    )
    for request in fake.requests:
        ((_, text),) = request.messages
        assert f"File stdin:\n```\n{DIFF}```" in text and "x = 1" in text and len(request.media) == 2
    Path("a.py").unlink()
    again = chatlab("ask", "-c", "And now?", "-m", "lab/tiny")
    assert again.stdout == "From compatible.\n" and "tiny cannot take PDFs" in again.stderr
    assert all(part in str(fake.requests[-1].messages) for part in ("x = 1", "Orders", "From gemini."))


def test_the_exit_code_is_1_if_any_answer_is_missing(fake):
    fake.answer = lambda request: Fail(401) if request.model == "bad" else Answer("Half", finish="length")
    some, none = chatlab("ask", "Hi", "-mlab/bad", "-mlab/good"), chatlab("ask", "Hi", "-mlab/bad")
    assert (some.returncode, some.stdout, none.returncode, none.stdout) == (1, "## good\n\nHalf\n", 1, "")
    assert all(part in some.stderr for part in ("bad: lab refused", "good's reply was truncated", "1 of 2"))


def test_jsonl_has_the_question_the_answers_and_a_last_line(fake):
    done = chatlab("ask", "Hi", "-mlab/m", "-mlab/m", "--format", "jsonl", input=DIFF)
    question, *answers, stop = map(json.loads, done.stdout.splitlines())
    assert [(file["name"], file["kind"]) for file in question["attachments"]] == [("stdin", "text")]
    assert ([answer["speaker"] for answer in answers], stop["type"], stop["turns"]) == (
        ["m", "m 2"],
        "stop",
        2,
    )


def test_without_text_a_short_pipe_is_the_question_and_the_configured_cast_answers(fake):
    assert chatlab("ask", input="Why?\n").stdout.count("## ") == 3
    assert fake.requests[0].messages == [("user", "[User]: Why?")]


def test_a_scenarios_agents_take_the_models_in_turn(fake):
    assert (
        "## Wellington" in chatlab("ask", "Who won?", "--scenario", "waterloo", "-mlab/a", "-mlab/b").stdout
    )
    assert {request.model for request in fake.requests} == {"a", "b"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Hi", "-f", "gone.py"], "gone.py: No such file"),
        (["Hi", "-f", "-"], "stdin: this is empty"),
        ([], "There is no question"),
        (["Hi", "-f", "config.toml", __file__], "test_ask.py is a file, but has no -f"),
        (["Hi", "-m", "nowhere/x"], 'no provider called "nowhere"'),
        (["Hi", "-c"], "no conversations yet"),
        (["Hi", "-c", "--scenario", "debate"], "only one of"),
    ],
)
def test_bad_input_sends_and_stores_nothing(fake, library, arguments, cause):
    done = chatlab("ask", *arguments)
    assert (done.returncode, done.stdout, fake.requests, library.listing()) == (2, "", [], [])
    assert cause in done.stderr


def test_what_was_not_attached_is_said_and_a_follow_ups_cost_is_the_total(fake):
    Path("a.py").write_text("pass")
    first, second = chatlab("ask", "Explain @a.py.", input=""), chatlab("ask", "-c", "More")
    assert "The pipe was empty" in first.stderr and "add: -f a.py" in first.stderr
    assert "in all" not in first.stderr and "in all" in second.stderr


def test_an_endless_pipe_is_refused(fake):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        done = chatlab("ask", "Hi", stdin=endless.stdout)
    assert done.returncode == 2 and "stdin: larger than the limit" in done.stderr


def test_a_terminal_gets_markdown_as_it_comes_over_a_line_for_each_agent(fake):
    gate = threading.Event()
    fake.answer = lambda request: [f"# On {request.model}\n\n**So** far", gate, " and \x1b[2Jdone."]
    with Terminal("ask", "Hi", "-mlab/one", "-mlab/two") as terminal:
        terminal.shows("On one\n━━━━━━\n\nSo far", "◐ one  writing", "◐ two  writing")
        gate.set()
        assert terminal.exit_code() == 0
        answers = [f"▌{name}\nOn {name}\n━━━━━━\n\nSo far and ␛[2Jdone.\n\n" for name in ("one", "two")]
        assert terminal.text.startswith("".join(answers)) and "writing" not in terminal.text


def test_what_is_piped_to_the_full_screen_is_attached(fake):
    Path("change.diff").write_text(DIFF)
    with Terminal("-c", f"cat change.diff | {CHATLAB}", program="/bin/sh") as terminal:
        terminal.shows("▸ stdin  diff, 4 lines")
        terminal.type("Review this", "enter")
        terminal.shows("Reply 1")
        terminal.type("ctrl+q")
        assert terminal.exit_code() == 0
    assert "+new" in fake.requests[0].messages[0][1]


def test_run_takes_files_from_flags_and_from_the_scenarios_own_folder(fake):
    Path("play").mkdir()
    Path("play/notes.md").write_text("Ney charged.")
    Path("play/s.toml").write_text(
        '[[agents]]\nname = "Ann"\n[[messages]]\nspeaker = "User"\nfiles = ["notes.md"]'
    )
    done = chatlab("run", "play/s.toml", "--turns", 1, "-f", "-", input=DIFF)
    assert (
        done.stdout.startswith("User: [notes.md]\n\nUser: [stdin]\n\nAnn: ") and "ignored" not in done.stderr
    )
    assert all(part in fake.requests[0].messages[0][1] for part in ("Ney charged.", "+new"))


def test_two_files_of_one_name_are_both_sent_and_told_apart(chatlab, fake, tmp_path, monkeypatch):
    for folder in ("x", "y", "here"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "config.py").write_text(f"place = '{folder}'")
    monkeypatch.chdir("here")
    monkeypatch.setattr("chatlab_tui.cli.inputs.is_piped", lambda: False)
    chatlab("ask", "Compare", "-m", "lab/tiny", "-f", "../x/config.py", "-f", "../y/config.py")
    sent = str(fake.requests[0].messages)
    assert sent.index("config.py") < sent.index("'x'") < sent.index("config (2).py") < sent.index("'y'")


def test_a_debate_about_a_file_that_nobody_could_read_is_not_complete(fake):
    Path("app.log").write_bytes(b"INFO fine\n" * 300_000)
    fake.answer = lambda request: Fail(400, "no tools") if request.tools else "result: no"
    done = chatlab("ask", "Any errors?", "--protocol", "debate", "-f", "app.log", "-mlab/a", "-mlab/b")
    assert (done.returncode, done.stdout) == (1, "no\n")


@pytest.mark.parametrize("protocol", [(), ("--protocol", "debate", "-mlab/b")])
def test_an_unseen_picture_and_a_missing_tool_are_problems(fake, protocol):
    fake.write_config(tools={"dead": {"command": ["false"]}})
    Path("a.png").write_bytes(picture())
    fake.answer = lambda request: Fail(400, "no images") if request.media else "result: a cat"
    flags = ("-f", "a.png", "--tool", "dead", "--format", "jsonl")
    done = chatlab("ask", "What is it?", "-mlab/a", *flags, *protocol)
    problems = json.loads(done.stdout.splitlines()[-1])["problems"]
    assert problems[0] == "a cannot take pictures, and was told that there is one."
    assert problems[1].startswith("a: Without the tool dead")
    assert [done.stderr.count(problem) for problem in problems[:2]] == [1, 1]
