"""Typing never destroys anything, and what looks clickable is."""

import pytest
from textual import events

from chatlab_tui.ui.screens.help import HelpScreen
from chatlab_tui.ui.screens.menus import Menu
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.ui import window
from tests.support.waiting import until

pytestmark = pytest.mark.slow

TALK = [("User", "First words"), ("Ann", "Second words"), ("Bob", "Third words")]


async def click(ui, text, row=0):
    """Click the first character of `text` on the screen."""
    await ui.shows(text)
    y, line = [(y, line) for y, line in enumerate(ui.text.splitlines()) if text in line][row]
    for kind in (events.MouseDown, events.MouseUp):  # as a terminal sends them; Pilot's skip the app
        ui.app.post_message(kind(None, line.index(text), y, 0, 0, 1, False, False, False))
    await ui.pilot.pause()


def is_untouched(ui):
    marked = [message for message in ui.reader.tree() if message.hidden or message.pinned or message.deleted]
    return ui.lines == TALK and not marked and not ui.lab.models.requests


@pytest.mark.parametrize("sentence", ["delete it", "really?", "Right", "but why", "what now", "good", "cd"])
async def test_a_sentence_typed_on_the_transcript_arrives_whole_and_changes_nothing(sentence, monkeypatch):
    monkeypatch.setattr("chatlab_tui.ui.keymap._WORD_GAP_SECONDS", float("inf"))
    async with window(archive(messages=TALK), models=Scripted()) as ui:
        await ui.press("tab", "up", *sentence)
        assert ui.draft == sentence and is_untouched(ui)


async def test_after_a_click_any_letter_can_start_a_sentence():
    async with window(archive(messages=TALK), models=Scripted()) as ui:
        for number, letter in enumerate("adeirw/"):
            await click(ui, TALK[number % 3][1])  # never the same twice, which would be a double click
            await ui.press(letter, "o")
            assert (ui.draft, ui.chat.input.prompt) == (f"{letter}o", None)
            assert is_untouched(ui)
            ui.chat.input.composer.fill("")


async def test_a_letter_that_changes_something_waits_for_enter():
    async with window(archive(messages=TALK), models=Scripted()) as ui:
        await ui.press("tab", "k", "d")
        await ui.shows("Delete the message? Enter does it")
        await ui.press("escape", "enter", "d", "up", "enter", "d")
        await ui.paste("pasted")
        assert ui.draft == "pasted" and is_untouched(ui)
        await ui.press("tab", "d", "enter")
        assert ui.lines == TALK[:2]


async def test_completions_menus_and_the_keys_of_a_hint_take_clicks():
    async with window(archive(messages=TALK), models=Scripted()) as ui:
        await ui.press(*"/co")
        await click(ui, "/council")
        await ui.press("x")
        assert ui.draft == "/council x"
        await ui.press("ctrl+p")
        menu = await ui.on_screen(Menu)
        await click(ui, "↓ choose")
        await until(lambda: menu._list.highlighted == 1)
        await ui.press(*"hel")
        await click(ui, "/help")
        await ui.on_screen(HelpScreen)


async def test_the_home_page_takes_clicks_and_names_nothing_twice():
    async with window(models=Scripted(), size=(140, 50)) as ui:
        await ui.shows("Start a scenario")
        names = [line.split()[0] for line in ui.text.splitlines() if line.strip()]
        assert (names.count("council"), names.count("debate")) == (1, 1)
        await click(ui, "● Bob")
        await ui.shows("[Bob]")
        await click(ui, "choose another agent")
        await ui.shows("[Ann]")
        await ui.pilot.resize_terminal(80, 24)
        await ui.lacks("Several models")
        await click(ui, "debate")
        await until(lambda: ui.draft == "/protocol debate ")


async def test_one_answer_of_several_can_have_the_full_width():
    long_line = "A line that is too long for one column of two, but not for the screen."
    async with window(models=Scripted("Short.", long_line)) as ui:
        await ui.say("Well?", "ctrl+l")
        await ui.settled()
        assert long_line not in ui.text
        await ui.press("tab")
        await ui.shows("f zoom")
        await ui.press("f")
        await ui.shows(long_line)
        await ui.press("f")
        await ui.lacks(long_line)
        await click(ui, "↔")
        await ui.shows(long_line)
