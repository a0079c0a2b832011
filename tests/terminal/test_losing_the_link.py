import json
import signal
import subprocess
import threading

import pytest

from tests.support.fake_vendors import STALL
from tests.support.fake_vendors.script import sentence
from tests.support.processes import CAST, running, stored
from tests.support.terminal import CHATLAB, Terminal, chatlab
from tests.support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.slow


def start_run(terminal, turns, shown):
    terminal.shows("[Ann]")
    terminal.type(f"/run {turns}", "enter")
    terminal.shows(shown)


@pytest.mark.parametrize("controlling", [True, False], ids=["sighup", "end of input"])
def test_a_run_outlives_its_terminal_and_the_draft_is_kept(fake, controlling):
    gate = threading.Event()
    fake.say(["Half", gate, " and half."])
    with Terminal(controlling=controlling) as terminal:
        start_run(terminal, 3, "Half")
        terminal.type("my draft")
        terminal.shows("my draft")
        terminal.hang_up()
        assert "running 0/3" in chatlab("list").stdout
        gate.set()
        assert terminal.exit_code() == 0
    assert (stored()[0], [status for _, status in stored()]) == (
        ("Half and half.", "complete"),
        ["complete"] * 3,
    )
    with Terminal("open") as terminal:
        terminal.shows("my draft", "Finished 3 turns.")


def test_with_nothing_running_a_hang_up_saves_an_open_edit_and_exits(fake):
    with Terminal() as terminal:
        terminal.shows("[Ann]")
        terminal.type("first", "ctrl+s", "tab", "e", " thoughts")
        terminal.shows("first thoughts")
        terminal.hang_up()
        assert terminal.exit_code() == 0
    with Terminal("open") as terminal:
        terminal.shows("Editing User's message", "┃ first thoughts")


def test_a_setting_makes_a_hang_up_stop_the_run(fake):
    fake.write_config(agents=CAST, ui={"on_hangup": "stop"})
    fake.say(["Half", STALL])
    with Terminal() as terminal:
        start_run(terminal, 3, "Half")
        terminal.hang_up()
        assert terminal.exit_code() == 0
    assert stored() == [("Half", "stopped")]


def test_a_run_that_waits_for_the_human_does_not_wait_for_ever(fake):
    fake.write_config(agents=CAST, run={"human_seat": True})
    with Terminal() as terminal:
        start_run(terminal, 9, "your turn")
        terminal.hang_up()
        assert terminal.exit_code() == 0
    assert "paused 2/9" in chatlab("list").stdout


def test_detach_gives_the_shell_back_and_stop_ends_the_successor(fake):
    gate = threading.Event()
    fake.say(["Half", gate, " and half."], "Second.", ["Third", STALL])
    with Terminal() as terminal:
        start_run(terminal, 9, "Half")
        terminal.type("/detach", "enter")
        terminal.shows("Finishing the reply")
        gate.set()
        assert terminal.exit_code() == 0
        terminal.shows("The run goes on")
    wait_until(lambda: stored()[-1] == ("Third", "streaming"))
    assert "running 2/9" in chatlab("list").stdout
    assert chatlab("stop").stdout.startswith("Stopped")
    assert stored() == [("Half and half.", "complete"), ("Second.", "complete"), ("Third", "stopped")]
    assert "Nothing is running" in chatlab("stop").stderr


def long_reply(number):
    return [f"{sentence(number * 50 + line)}\n" for line in range(50)] + [0.1, f"The end of {number}."]


def test_a_stalled_link_does_not_stall_the_run_and_the_screen_catches_up(fake):
    gate = threading.Event()
    fake.say(["Begun", gate], *map(long_reply, range(2, 41)))
    with Terminal(size=(200, 60)) as terminal:
        start_run(terminal, 40, "Begun")
        terminal.reading.clear()
        gate.set()
        wait_until(lambda: len(fake.requests) == 40 and not running())
        assert "The end of 40." not in terminal.text
        before = len(terminal.output)
        terminal.reading.set()
        terminal.shows("The end of 40.", "Finished 40 turns.")
        # Forty screenfuls would be several times this: frames were skipped, not queued.
        assert len(terminal.output) - before < 250_000


def test_sigterm_ends_a_window_whose_link_is_stalled(fake):
    gate = threading.Event()
    fake.say(["Begun", gate], *map(long_reply, range(2, 20)), ["Last", STALL])
    with Terminal(size=(200, 60)) as terminal:
        start_run(terminal, 40, "Begun")
        terminal.reading.clear()
        gate.set()
        wait_until(lambda: stored()[-1][0] == "Last")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_code() == 130
    assert stored()[-1] == ("Last", "stopped")


def test_a_headless_run_outlives_its_terminal_too(fake):
    gate = threading.Event()
    fake.say(["Half", gate, " and half."])
    with Terminal("run", "play.toml", "--turns", "3") as terminal:
        terminal.shows("Ann: Half")
        terminal.hang_up()
        gate.set()
        assert terminal.exit_code() == 0
    assert [status for _, status in stored()] == ["complete"] * 3


def test_a_headless_run_does_not_wait_for_its_reader(fake):
    fake.answer = lambda request: [sentence(len(fake.requests)) * 500]
    command = [CHATLAB, "run", "play.toml", "--turns", "8", "--format", "jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: len(fake.requests) == 8 and not running())
        lines = [json.loads(line) for line in process.stdout]
    assert ([line["type"] for line in lines], process.returncode) == (["message"] * 8 + ["stop"], 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_stops_and_ends_a_headless_run(fake, number):
    fake.say(["So far", STALL])
    with subprocess.Popen(
        [CHATLAB, "run", "play.toml", "--format", "jsonl"], stdout=subprocess.PIPE
    ) as process:
        wait_until(lambda: fake.requests and stored() == [("So far", "streaming")])
        process.send_signal(number)
        message, stop = map(json.loads, process.communicate(timeout=PATIENCE)[0].splitlines())
    assert (message["text"], message["status"], stop["reason"]) == ("So far", "stopped", "user")
    assert process.returncode == 130


def test_reattach_to_a_headless_run_interject_pause_and_take_over(fake):
    more, end = threading.Event(), threading.Event()
    fake.say(["Half", more, " more", end], "To Maria.")
    with Terminal("run", "play.toml", "--turns", "4") as headless:
        headless.shows("Ann: Half")
        with Terminal("open", "--as", "Maria") as terminal:
            terminal.shows("Half", "writing", "running 0/4 · in another window")
            more.set()
            terminal.shows("Half more")
            terminal.type("ctrl+n", "May I?", "enter", "ctrl+r")
            terminal.shows("pausing")
            end.set()
            assert headless.exit_code() == 1  # it was paused from outside, so it did not reach its end
            headless.shows("Maria: May I?", "Bob: To Maria.")
            terminal.shows("paused 2/4")
            terminal.type("ctrl+r")
            terminal.shows("Finished 4 turns.")
    assert fake.requests[1].messages == [("user", "[Ann]: Half more\n\n[Maria]: May I?")]
    assert len(fake.requests) == 4


def test_when_the_driver_dies_that_shows_and_nothing_is_resent_unasked(fake):
    fake.say(["Half", STALL])
    with Terminal("run", "play.toml", "--turns", "2") as headless:
        headless.shows("Ann: Half")
        with Terminal("open") as terminal:
            terminal.shows("Half", "in another window")
            headless.process.kill()
            terminal.shows("interrupted", "paused 0/2", "has gone")
            assert (len(fake.requests), stored()) == (1, [("Half", "interrupted")])
            terminal.type("ctrl+r")
            terminal.shows("Finished 2 turns.")


def test_two_people_see_each_others_posts_and_edits(fake):
    with Terminal() as first:
        first.shows("[Ann]")
        first.type("the red fox", "ctrl+s")
        first.shows("1 message")
        with Terminal("open", "--as", "Maria") as second:
            second.shows("the red fox")
            second.type("tab", "e", " ran")
            second.shows("the red fox ran")
            first.type("tab", "e", "\x01", "See ", "ctrl+s")
            second.shows("See the red fox")
            second.type("ctrl+s", "tab", "Hello", "ctrl+s")
            first.shows("See the red fox ran", "Maria", "Hello")
            first.type("ctrl+q")
            assert first.exit_code() == 0
            second.type("enter")
            second.shows("Reply 1")
    assert fake.requests[0].messages == [("user", "[User]: See the red fox ran\n\n[Maria]: Hello")]


def test_a_window_left_behind_does_not_erase_a_newer_draft_and_a_prompt_survives(fake):
    with Terminal() as old:
        old.shows("[Ann]")
        old.type("hi", "ctrl+s", "ctrl+t", "tab", "tab", "Half a prompt")
        old.shows("Half a prompt")
        with Terminal("open") as new:
            new.shows("[Ann]")
            new.type("ctrl+n", "newer draft", "ctrl+q")
            assert new.exit_code() == 0
        old.hang_up()
        assert old.exit_code() == 0
    assert "Half a prompt" in chatlab("export", "--format", "scenario").stdout
    with Terminal("open") as terminal:
        terminal.shows("newer draft", "[Bob]")


def test_a_detached_run_goes_on_without_its_config_file(fake, tmp_path):
    gate = threading.Event()
    fake.say(["Half", gate])
    with Terminal() as terminal:
        start_run(terminal, 3, "Half")
        (tmp_path / "config.toml").unlink()
        terminal.type("/detach", "enter")
        terminal.shows("Finishing the reply")
        gate.set()
        terminal.shows("The run goes on")
    wait_until(lambda: [status for _, status in stored()] == ["complete"] * 3)
