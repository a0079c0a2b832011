"""Enter on an empty line goes round the cast, and the last line says who is next."""

import threading

import pytest

from chatlab_tui.core.errors import ProviderError
from tests.support.openings import archive
from tests.support.scripted import DONE, Scripted
from tests.support.ui import window
from tests.support.waiting import until

pytestmark = pytest.mark.slow

THREE = ("Ann", "Bob", "Cy")


async def says_next(ui, who):
    await until(lambda: ui.text.splitlines()[-1].endswith(f"next: {who}"), lambda: ui.text)


async def enter(ui, *speakers):
    """Press Enter for each of them. Each must be announced, and then speak."""
    for name in speakers:
        await says_next(ui, name)
        await ui.press("enter")
        await ui.settled()
        assert ui.lines[-1][0] == name.removesuffix(", whispering")


async def test_typing_and_enter_are_enough_for_a_three_way_conversation():
    async with window(archive(THREE), models=Scripted()) as ui:
        await ui.paste("Hello")
        await enter(ui, "Ann", "Bob", "Cy", "Ann", "Bob")
        await says_next(ui, "Cy")
        await ui.paste("Why?")  # what is typed goes to the one who has just spoken
        await enter(ui, "Bob", "Cy")
        await ui.paste("@Bob and you?")
        await enter(ui, "Bob", "Cy")


async def test_an_agent_that_is_chosen_again_speaks_twice():
    async with window(archive(THREE), models=Scripted()) as ui:
        await enter(ui, "Ann")
        await ui.press("shift+tab")
        await enter(ui, "Ann")
        await ui.pilot.click(ui.chat.input.tabs, offset=(2, 0))
        await enter(ui, "Ann")
        await ui.say("/agent Ann")
        await enter(ui, "Ann", "Bob")


async def test_the_turn_skips_who_is_muted_or_away_and_a_note_takes_none():
    agents = [{"name": "Al", "muted": True}, *THREE, {"name": "Di", "muted": True}]
    async with window(archive(agents), models=Scripted()) as ui:
        await ui.say("/away Bob")
        await enter(ui, "Ann")
        await ui.say("/note So far so good.")
        await enter(ui, "Cy", "Ann")


async def test_a_whisper_stays_among_its_listeners():
    async with window(archive(THREE), models=Scripted()) as ui:
        await ui.say("/whisper Ann,Cy: The key is under the mat.")
        await ui.settled()
        await enter(ui, "Cy, whispering", "Ann, whispering")
        bob = ui.reader.setup.named("Bob").id
        assert all(message.audience and bob not in message.audience for message in ui.reader.scan())
        await ui.press("ctrl+n")
        await enter(ui, "Bob")
        assert "mat" not in str(ui.sent) and "Reply" not in str(ui.sent)


async def test_an_agent_whose_reply_failed_keeps_the_turn():
    async with window(archive(THREE), models=Scripted(ProviderError("auth", "No credit."))) as ui:
        await enter(ui, "Ann", "Ann", "Bob")


async def test_a_reopened_conversation_goes_on_after_its_last_speaker():
    async with window(archive(THREE, [("Ann", "One"), ("Bob", "Two")]), models=Scripted()) as ui:
        await says_next(ui, "Cy")
        await ui.press("shift+tab")
        await enter(ui, "Bob", "Cy")


async def test_a_run_starts_with_the_announced_agent_and_the_turn_goes_on_after_it():
    go_on = threading.Event()
    async with window(archive(THREE), models=Scripted(["First", go_on, DONE])) as ui:
        await ui.press("ctrl+n", "ctrl+n")
        await ui.say("/run 2")
        await ui.shows("First")
        await says_next(ui, "Ann")
        go_on.set()
        await ui.settled()
        assert [name for name, _ in ui.lines] == ["Cy", "Ann"]
        await enter(ui, "Bob")


async def test_the_next_speaker_is_named_beside_a_long_notice():
    async with window(archive(THREE), models=Scripted()) as ui:
        ui.chat.show_notice("Words and more words. " * 6)
        await ui.shows("Words and")
        await says_next(ui, "Ann")
