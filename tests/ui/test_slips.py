"""What people type without meaning what it used to do."""

import pytest
import tomli_w

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.editing import Editor
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.ui import window

pytestmark = pytest.mark.slow

WHISPER = {"speaker": "User", "text": "Psst", "to": ["Ann"]}


@pytest.mark.parametrize(
    ("keys", "title"),
    [(["tab", "E"], "User's whisper, in a new branch"), ([*"/system", "enter"], "Ann's system prompt")],
)
async def test_an_unsaved_edit_comes_back_as_what_it_was(keys, title):
    async with window(archive(messages=[WHISPER]), models=Scripted()) as ui:
        await ui.press(*keys)
        await ui.paste(" secret")
        ui.chat.save_draft().result()
    async with window(ui.reader.id, models=Scripted()) as ui:
        await ui.shows(title, "secret")
        await ui.press("ctrl+s", "ctrl+n", "enter")
        await ui.shows("Reply 1")
        assert "secret" not in str(ui.lab.models.requests)
        assert "secret" in str((ui.lines, ui.reader.setup))


async def test_the_input_bar_looks_like_an_edit_only_while_one_is_open():
    async with window(models=Scripted()) as ui:
        await ui.say("/system")
        await ui.shows("┏")
        await ui.press("escape")
        await ui.lacks("┏")
        await ui.say("/system")
        await ui.shows("┏")
        session = ui.chat.session
        ui.chat.show_conversation(await session.thread.call(session.start, archive()))
        await ui.lacks("┏")


async def test_a_purge_takes_another_windows_unsaved_edit_with_it(tmp_path):
    async with window(archive(messages=[("Ann", "A heron")]), models=Scripted()) as ui:
        await ui.press("tab", "e", "s")
        ui.chat.save_draft().result()
        assert Editor(Conversation(Lab().library.open()), "Maria").purge(1)
        await ui.shows("has been purged")
        await ui.lacks("heron")
        ui.chat.save_draft().result()
    assert not any(b"heron" in file.read_bytes() for file in tmp_path.glob("chatlab.db*") if file.is_file())


async def test_a_sentence_typed_on_the_transcript_goes_to_the_input_bar():
    async with window(archive(messages=[("User", "Go"), ("Ann", "On")]), models=Scripted()) as ui:
        await ui.press("tab")
        await ui.shows("SELECT", "Letters act on the selected message")
        await ui.press(*"Could you read")
        await ui.lacks("SELECT")
        assert (ui.draft, len(ui.lines), ui.lab.models.requests) == ("Could you read", 2, [])


async def test_add_takes_a_model_or_a_scenarios_cast(tmp_path):
    cast = [{"name": "Dee", "model": "ollama/d", "system": "Be Dee."}, {"name": "Eve"}]
    (tmp_path / "cast.toml").write_text(tomli_w.dumps({"agents": cast}))
    async with window(models=Scripted()) as ui:
        for command in ("Cy Young ollama/phi4", "AC/DC", "cast.toml"):
            await ui.say(f"/add {command}")
        await ui.shows("Added Dee, Eve")
        await ui.say("/add Fay olama/phi4")
        await ui.shows('Did you mean "ollama"')
        assert [(agent.name, agent.model) for agent in ui.reader.setup.agents[2:5]] == [
            ("Cy Young", "ollama/phi4"),
            ("AC/DC", "ollama/phi4"),
            ("Dee", "ollama/d"),
        ]


async def test_a_slip_in_a_mention_is_queried_once():
    async with window(archive(["GPT", "Claude"]), models=Scripted()) as ui:
        await ui.say("@Cluade hello")
        await ui.shows("Did you mean @Claude?")
        assert (ui.draft, ui.lines) == ("@Cluade hello", [])
        await ui.press("enter")
        await ui.shows("Reply 1")
        await ui.say("Is @property any use, @claude ?")
        await ui.shows("Reply 2")
        assert ui.lines[-1][0] == "Claude"


async def test_an_unknown_command_gets_no_wild_guess():
    async with window(models=Scripted()) as ui:
        await ui.say("/file x")
        await ui.shows("There is no command /file.")
        assert "Did you mean" not in ui.text


async def test_a_whisper_sent_to_all_is_answered_by_each_listener_blind():
    async with window(archive(["Ann", "Bob", "Cy"]), models=Scripted()) as ui:
        await ui.say("/whisper Ann,Bob vote", "ctrl+l")
        await ui.settled()
        assert [name for name, _ in ui.lines] == ["User", "Ann", "Bob"] and ui.last.audience
        assert "Reply 1" not in str(ui.sent)


async def test_a_run_brings_the_view_to_its_replies():
    async with window(archive(messages=[("Ann", f"Line {n}") for n in range(40)]), models=Scripted()) as ui:
        await ui.press("tab", "home", "tab")
        await ui.say("/run 1")
        await ui.shows("Reply 1")


async def test_pasted_source_is_shown_as_pasted():
    source = ["# comment", "- old(*a, **b)", "+ new(`c`)", "> 1", "---"]
    messages = [("User", "\n".join(source)), ("Ann", "@@ -1 +1 @@\n- gone\n+ came")]
    async with window(archive(messages=messages), models=Scripted()) as ui:
        await ui.shows(*source, "- gone", "+ came")
