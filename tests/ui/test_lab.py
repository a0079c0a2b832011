import threading
import tomllib

import pytest

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.hearing import Listener
from chatlab_tui.ui.screens.compare import CompareScreen
from chatlab_tui.ui.screens.inspector import Inspector
from chatlab_tui.ui.screens.tree import TreeScreen
from chatlab_tui.ui.screens.what_if import WhatIfForm
from chatlab_tui.ui.widgets.dialog import Confirm
from tests.support.games import Players, any_legal_answer, cast
from tests.support.openings import archive
from tests.support.scripted import DONE, Scripted
from tests.support.ui import window
from tests.support.waiting import until

pytestmark = pytest.mark.slow

TALK = [("User", "question"), ("Ann", "first"), ("Bob", "follow-up")]


async def test_regenerate_step_through_alternatives_and_jump_in_the_tree():
    async with window(archive(messages=TALK), models=Scripted("second", "third")) as ui:
        await ui.press("tab", "k", "r", "enter")
        await ui.shows("second", "‹ 2/2 ›")
        await ui.settled()
        await ui.press("R", "enter", *"Bob ollama/big", "enter")
        await ui.shows("third", "big", "‹ 3/3 ›")
        await ui.press("left", "h", "enter")
        await ui.shows("‹ 1/3 ›", "follow-up")
        await ui.press("t", "enter")
        await ui.on_screen(TreeScreen)
        await ui.shows("5 messages, 3 branches", "├╴● Ann   first", "│ ● Bob   follow-up", "○ Bob   third")
        await ui.press("down", "down", "enter")
        await ui.shows("‹ 2/3 ›")
        await ui.press("u", "enter")
        assert ui.lines == TALK
        await ui.press("U", "enter")
        assert ui.lines[-1] == ("Ann", "second")


async def test_branching_and_editing_into_a_branch():
    async with window(archive(messages=TALK), models=Scripted()) as ui:
        await ui.press("tab", "home", "b", "enter")
        await ui.lacks("follow-up")
        await ui.press("right", "home", "E", "s", "ctrl+s")
        await ui.shows("questions", "‹ 2/2 ›")
        assert (ui.lines, len(ui.reader.tree())) == ([("User", "questions")], 4)


async def test_purge_asks_first():
    async with window(archive(messages=[("User", "hunter2"), ("Ann", "ok")]), models=Scripted()) as ui:
        for answer, text in (("n", "hunter2"), ("y", "")):
            await ui.press("tab", "home", "colon", *"delete --purge", "enter")
            await ui.on_screen(Confirm)
            await ui.press(answer)
            await until(lambda text=text: ui.lines[0] == ("User", text))
            await ui.press("tab")
        await ui.shows("purged")
        await ui.lacks("hunter2")


async def test_what_if_compares_in_columns_stacks_when_narrow_and_carries_on():
    script = Scripted("alpha", "beta", "gamma")
    async with window(archive(messages=TALK), models=script, size=(120, 30)) as ui:
        await ui.press("tab", "home", "w", "enter")
        await ui.on_screen(WhatIfForm)
        await ui.press("1", "tab", "tab", "s", "ctrl+s")
        compare = await ui.on_screen(CompareScreen)
        await ui.shows("alpha", "beta", "gamma", "done")
        assert any("alpha" in row and "gamma" in row for row in ui.text.splitlines())
        await ui.pilot.resize_terminal(70, 30)
        await until(lambda: not any("alpha" in row and "gamma" in row for row in ui.text.splitlines()))
        await ui.press("right", "enter")
        await until(lambda: ui.lines == [("User", "questions"), ("Ann", "beta")])
        assert compare.finished


async def test_the_inspector_shows_the_past_request_and_previews_the_next():
    messages = [*TALK, {"speaker": "User", "text": "aside", "to": []}]
    script = Scripted(["<think>hm</think>Ann: Yes.\n[Bob]: No.", DONE])
    async with window(archive(messages=messages), models=script, size=(100, 60)) as ui:
        await ui.press("enter")
        await ui.settled()
        await ui.press("tab", "home", "e", "s", "ctrl+s", "end", "i")
        await ui.on_screen(Inspector)
        await ui.shows(
            "exactly what was sent", "│ [User]: question\n", "notes, 1 message", "│ [Bob]: No.", "│ hm"
        )
        await ui.shows("finish reason stop", "$0.0010")
        await ui.press("left")
        await ui.shows(
            "The next request for Bob", "2 messages merged into one turn: User, Ann", "[User]: questions"
        )


async def test_a_whisper_its_reply_a_note_and_a_hidden_message_reach_only_whom_they_should():
    script = Scripted("Mum's the word.", "Me too.")
    async with window(archive(["Ann", "Bob", "Cy"], TALK), models=script, size=(100, 40)) as ui:
        await ui.press("tab", "x", "enter", "k", "p", "enter", "tab")
        await ui.say("/note remember")
        await ui.say("/whisper Bob, Cy: psst")
        await ui.shows("Mum's the word.", "whisper", "note", "hidden", "pinned")
        await ui.settled()
        await ui.shows("let Cy answer in the whisper")
        await ui.press("enter")
        await ui.settled()
        assert "Mum's the word." in ui.sent[0][1]
        ui.chat.choose(ui.reader.setup.named("Ann").id)
        await ui.press("tab", "a")
        await ui.shows("As Ann knows it", "System prompt", "first")
        assert not any(text in ui.text for text in ("psst", "Mum", "Me too", "remember", "follow-up"))
        await ui.press("escape", "tab", "enter")
        await ui.settled()
        assert ui.sent == [("user", "[User]: question"), ("assistant", "first"), ("user", "(Go on.)")]


async def test_ask_all_streams_every_answer_at_once():
    gate = threading.Event()
    async with window(models=Scripted(["slow", gate, DONE], ["quick", gate, DONE])) as ui:
        await ui.say("Well?", "ctrl+l")
        await ui.shows("slow", "quick")
        assert ui.text.count("writing") == 2
        gate.set()
        await ui.settled()
        assert ui.lines == [("User", "Well?"), ("Ann", "slow"), ("Bob", "quick")]


async def test_find_goes_to_each_hit_in_turn():
    messages = [("User", f"line {n} {'Blücher' if n in (3, 70) else ''}") for n in range(100)]
    async with window(archive(messages=messages), models=Scripted()) as ui:
        await ui.press("tab", "slash", *"blucher", "enter")
        await ui.shows("line 70 Blücher")
        await ui.press("n")
        await ui.shows("line 3 Blücher")
        await ui.press("slash", *"C++", "enter")
        await ui.shows("not on this branch")


async def test_paging_up_holds_still_while_a_reply_streams_and_end_follows():
    gate = threading.Event()
    messages = [("User", f"line {n}") for n in range(40)]
    async with window(
        archive(messages=messages), models=Scripted(["Start", gate, "\nmore" * 30, " End", DONE])
    ) as ui:
        await ui.press("enter")
        await ui.shows("Start")
        await ui.press("pageup")
        held = ui.text.splitlines()[1:12]
        gate.set()
        await ui.settled()
        assert ui.text.splitlines()[1:12] == held
        await ui.press("tab", "end")
        await ui.shows("more End")


async def test_export_and_experiment_write_files(tmp_path):
    async with window(archive(messages=TALK, title="My talk"), models=Scripted()) as ui:
        await ui.say("/export html")
        await ui.say("/save --experiment")
        await ui.shows("chatlab sweep")
    assert "follow-up" in (tmp_path / "my-talk.html").read_text()
    assert "[sweep]" in (tmp_path / "my-talk-experiment.toml").read_text()


async def test_asking_again_after_a_failed_whisper_stays_private():
    async with window(models=Scripted(ProviderError("auth", "bad key"), "Quietly.")) as ui:
        await ui.say("/whisper Ann psst")
        await ui.settled()
        await ui.say("/note hm")
        await ui.press("enter")
        await ui.shows("Quietly.")
        assert not Listener(ui.reader.setup.named("Bob").id).hears(ui.last)


@pytest.mark.parametrize(
    "line", ["/note: psst", "/whisper:Bob psst", "/whisper@Bob psst", "/whisper Bob, Ann psst"]
)
async def test_a_slip_in_a_private_command_tells_ann_nothing(line):
    async with window(archive(["Ann Lee", "Bob"]), models=Scripted()) as ui:
        await ui.say(line)
        await ui.settled()
        assert ui.lines or ui.draft == line
        assert not any(map(Listener(ui.reader.setup.agents[0].id).hears, ui.reader.scan()))


async def test_copying_in_an_agents_view_copies_what_is_shown():
    messages = [("User", "hello"), {"speaker": "User", "text": "private", "to": []}]
    async with window(archive(messages=messages), models=Scripted()) as ui:
        await ui.press("tab", "a", "end", "y")
        assert ui.app.clipboard == "hello"


async def test_after_a_purge_no_revision_can_be_recalled():
    async with window(models=Scripted()) as ui:
        await ui.say("hunter2", "ctrl+s")
        await ui.press(
            "up",
            "down",
            "up",
            "ctrl+u",
            "tab",
            "e",
            "ctrl+u",
            "x",
            "ctrl+s",
            "colon",
            *"delete --purge",
            "enter",
        )
        await ui.on_screen(Confirm)
        await ui.press("y")
        await ui.shows("purged")
        await ui.press("tab", "up", "up", "ctrl+z")
        assert ui.draft == ""


async def test_an_experiment_keeps_a_council_that_was_called_and_names_the_flags_it_needs(tmp_path):
    async with window(
        archive(cast("Ann", "Bob", "Cy")), models=Players(any_legal_answer), size=(160, 30)
    ) as ui:
        await ui.say("/council Tea?")
        await ui.settled()
        await ui.say("/folder .")
        await ui.say("/save --experiment e.toml")
        await ui.shows("from 1 opening message.", "chatlab sweep e.toml --folder DIR")
    saved = tomllib.loads((tmp_path / "e.toml").read_text())
    assert [phase["name"] for phase in saved["phases"]] == ["answer", "review", "verdict"]
    assert [message["text"] for message in saved["messages"]] == ["Tea?"]
