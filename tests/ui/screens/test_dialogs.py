import pytest

from chatlab_tui.ui.screens.compare import CompareScreen
from chatlab_tui.ui.screens.what_if import WhatIfForm
from chatlab_tui.ui.widgets.dialog import Confirm
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.ui import window
from tests.support.waiting import until

pytestmark = pytest.mark.slow


async def test_the_tree_drops_markdown_marks_and_tells_what_is_private():
    messages = [
        ("Ann", "A **bold** `move`"),
        {"speaker": "User", "text": "psst", "to": ["Bob"]},
        {"speaker": "User", "text": "remember", "to": []},
        {"speaker": "Bob", "text": "oops", "hidden": True},
    ]
    async with window(archive(messages=messages), models=Scripted()) as ui:
        await ui.press("tab", "t", "enter")
        await ui.shows("Ann   A bold move", "(whisper to Bob) psst", "(note) remember", "(hidden) oops")


async def test_the_what_if_form_starts_with_the_next_speaker_and_says_what_enter_does():
    cast = ["Ann", {"name": "Bob", "model": "ollama/bobs"}, "Cy"]
    async with window(archive(cast, [("Ann", "one"), ("Bob", "two")]), models=Scripted()) as ui:
        await ui.press("tab", "home", "w", "enter")
        await ui.on_screen(WhatIfForm)
        await ui.shows("‹ Bob ›", "ollama/bobs", "enter run it")
        await ui.press("tab", "tab")
        await ui.shows("enter new line", "^s run it")


async def test_finished_what_ifs_show_their_starts_and_how_many_there_are():
    script = Scripted(*["opening\n\n" + "middle\n\n" * 9 + "closing"] * 8)
    async with window(archive(messages=[("User", "Well?")]), models=script) as ui:
        await ui.press("tab", "w", "enter")
        await ui.on_screen(WhatIfForm)
        await ui.press("1", "tab", "8", "enter")
        await ui.on_screen(CompareScreen)
        await ui.shows("done", "1/8", "2/8")
        await until(lambda: ui.text.count("opening") == 2, lambda: ui.text)
        await ui.press("left")
        await ui.shows("8/8")
        await until(lambda: ui.text.count("opening") == 2, lambda: ui.text)


async def test_a_dialog_fills_the_width_rather_than_leave_slivers():
    async with window(models=Scripted()) as ui:
        ui.app.push_screen(Confirm("Really?", "do it"))
        frame = (await ui.on_screen(Confirm)).query_one("#frame")
        assert frame.region.width == 80
        await ui.pilot.resize_terminal(100, 24)
        await until(lambda: frame.region.width == 76)


async def click_hint(ui, hint):
    await ui.shows(hint)
    y, line = next((y, line) for y, line in enumerate(ui.text.splitlines()) if hint in line)
    await ui.pilot.click(offset=(line.index(hint) + len(hint) - 1, y))


async def test_a_click_on_a_hint_presses_its_key():
    async with window(archive(messages=[("Ann", "one"), ("Bob", "two")]), models=Scripted()) as ui:
        await click_hint(ui, "^n choose")
        await ui.shows("[Bob]")
        await click_hint(ui, "f1 help")
        await click_hint(ui, "esc close")
        await click_hint(ui, "tab select")
        await click_hint(ui, "d delete")
        await until(lambda: ui.lines == [("Ann", "one")], lambda: ui.text)


async def test_a_click_on_a_notice_or_a_hint_for_arrows_chooses_nothing():
    async with window(archive(messages=[("Ann", "one")]), models=Scripted()) as ui:
        ui.chat.show_notice("over the hints", "warning")
        await click_hint(ui, "over")
        await ui.press("ctrl+p")
        menu = ui.app.screen
        await click_hint(ui, "↑↓ choose")
        assert (ui.chat.chosen.name, ui.app.screen, menu is ui.chat) == ("Ann", menu, False)
