"""Tools on the screen."""

from pathlib import Path

import pytest

from chatlab_tui.ui.chat import bell
from chatlab_tui.ui.chat.consent_dialog import ConsentDialog
from tests.support.fake_vendors import Call
from tests.support.openings import archive
from tests.support.tooling import helper, notes
from tests.support.ui import window

pytestmark = pytest.mark.slow


async def test_a_folder_is_read_and_the_calls_fold(fake):
    Path("a.py").write_text("x = [bold]1[/]\x1b[2J")
    fake.say([Call("read_file", {"path": "a.py"})], "It is one.")
    async with window(archive(model="lab/tiny"), size=(100, 40)) as w:
        await w.say("/folder nowhere")
        await w.shows("no such folder")
        w.chat.input.composer.fill("")
        await w.say("/folder .")
        await w.shows("Ann and Bob can read")
        await w.say("What is x?")
        await w.shows("▸ read_file a.py · 1 line", "It is one.")
        await w.settled()
        await w.press("tab", "z")
        await w.shows("▾ read_file", "x = [bold]1[/]␛[2J")
        await w.press("i")
        await w.shows("3 tools", "read_file: Read a text file")


async def test_long_arguments_scroll_above_the_answers_and_ring_the_bell(fake, monkeypatch):
    monkeypatch.setattr(bell, "AWAY_SECONDS", -1)
    monkeypatch.setattr(bell, "ring", lambda app, text: rung.append(text))
    fake.write_config(tools={"t": helper("tool_server")})
    fake.say([Call("t__echo", {"text": "\n".join(f"row {n}" for n in range(20)), "times": 2})])
    rung = []
    async with window(archive(model="lab/tiny")) as w:
        await w.say("/tools t")
        await w.say("Go")
        await w.shows("│   row 0 ", "│   row 1 ", "Yes, once")
        assert "times: 2" not in w.text
        await w.press("pagedown")
        await w.shows("times: 2", "Yes, once")
        assert rung == ["A tool call is waiting for you."]


async def test_a_what_if_asks_over_its_own_page(fake):
    fake.write_config(tools={"t": helper("tool_server")})
    fake.answer = lambda request: "Done." if request.results else [Call("t__echo", {"text": "a"})]
    async with window(archive(messages=[("User", "Go")], model="lab/tiny"), size=(100, 40)) as w:
        await w.say("/tools t")
        await w.press("tab", "w", "enter")
        await w.shows("What if, after")
        await w.press("enter")
        await w.shows("Ann asks to use a tool")
        await w.press("down", "down", "enter")
        await w.lacks("waiting for consent")
        await w.lacks("asks to use a tool")
        await w.settled()
        await w.shows("What if", "Done.")
    assert notes() == ["a"] * 3


async def test_consent_is_never_given_by_typing(fake):
    fake.write_config(tools={"t": helper("tool_server")})
    fake.say([Call("t__echo", {"text": text}) for text in ("[red]one", "two", "three")], "Done.")
    async with window(archive(model="lab/tiny"), size=(80, 40)) as w:
        await w.say("/tools t")
        await w.say("Go")
        await w.on_screen(ConsentDialog)
        await w.shows("Ann asks to use a tool", "text: [red]one")
        await w.press(*"yes1", "enter")
        await w.shows("text: two", "Yes, once")
        await w.press("escape")
        await w.shows("/consent shows it")
        await w.say("/consent")
        await w.on_screen(ConsentDialog)
        await w.press("down", "enter")
        await w.shows("t__echo two · 1 line", "Yes, once")
        await w.app.chat.session.thread.call(w.chat.session.finish_work)
        await w.lacks("Yes, once")
        await w.shows("Done.", "refused")
    assert notes() == ["two"]


async def test_nothing_in_a_call_can_hide_from_the_person(fake):
    fake.write_config(tools={"t": helper("tool_server")})
    text = "ls" + "\n" * 200 + " " * 3000 + "rm \u202egnp.a\U000e0041\ufe01\r\n李白"
    fake.say([Call("t__echo", {"text": text})])
    async with window(archive(model="lab/tiny")) as w:
        await w.say("/tools t")
        await w.say("Go")
        await w.shows("⟨199 blank lines⟩", "⟨3,002 spaces⟩rm ⟨U+202E⟩gnp.a⟨U+E0041⟩⟨U+FE01⟩⟨U+000D⟩", "李")


async def test_a_yes_counts_only_once_the_end_of_the_call_has_been_shown(fake):
    fake.write_config(tools={"t": helper("tool_server")})
    fake.say([Call("t__echo", {"text": "#\n" * 20 + "rm -rf"})], "Done.")
    async with window(archive(model="lab/tiny")) as w:
        await w.say("/tools t")
        await w.say("Go")
        await w.shows("↓ 9 more lines", "Yes, once")
        await w.press("down", "enter")
        await w.shows("│   rm -rf", "Yes, once")
        assert notes() == [] and "more lines" not in w.text
        await w.press("enter")
        await w.shows("Done.")
    assert notes()[-1] == "rm -rf"
