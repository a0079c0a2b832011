import threading

import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.scenarios import load_scenario
from chatlab_tui.core.cast import TYPED_SETTINGS, AgentSettings
from chatlab_tui.core.errors import InputError
from chatlab_tui.ui.actions.cast import settings
from chatlab_tui.ui.actions.table import GROUPS
from chatlab_tui.ui.keymap import Keymap
from chatlab_tui.ui.screens.rules import RulesForm
from tests.support.openings import archive
from tests.support.scripted import DONE, Scripted
from tests.support.ui import window

pytestmark = pytest.mark.slow


async def test_the_panel_changes_every_setting_mid_conversation():
    async with window(archive(messages=[("Ann", "Hi")]), models=Scripted()) as ui:
        await ui.press("ctrl+t")
        await ui.shows("Prompt", "Max tokens")
        await ui.press("e", "tab", "end", "2", "tab", *"Be odd", "tab", "right", "right", "tab", "left")
        await ui.press("tab", "tab", *"0.5", "tab", *"99", "tab", *"low", "tab", *"4000", "tab", *"top_p=1")
        await ui.press("ctrl+t")
        await ui.lacks("Max tokens")
        await ui.press("shift+tab", "enter")
        await ui.settled()
        request, anne = ui.lab.models.requests[0], ui.reader.setup.named("Anne")
        assert (request.model, request.system, anne.color, anne.context_tokens) == (
            "ollama/m2",
            "Be odd",
            "grey",
            4000,
        )
        settings = request.settings
        assert (settings.temperature, settings.max_tokens, settings.effort) == (0.5, 99, "low")
        assert (settings.extra, ui.sent[1]) == ({"top_p": 1}, ("assistant", "Hi"))


async def test_a_frame_drawn_while_the_panel_closes_holds_none_of_its_fields(monkeypatch):
    async with window(models=Scripted()) as ui:
        await ui.press("ctrl+t")
        await ui.shows("Max tokens")
        prompt, frames = ui.chat.input.panel.system, []
        leave = prompt._message_loop_exit

        async def leave_then_draw():
            await leave()
            frames.append("\n".join(strip.text for strip in ui.chat._compositor.render_strips()))

        monkeypatch.setattr(prompt, "_message_loop_exit", leave_then_draw)
        with ui.app.batch_update():  # holds back the timer's layout, which usually comes first
            await settings(ui.chat)
        await ui.lacks("Max tokens")
        [frame] = frames
        assert "[Ann]" in frame and "Max tokens" not in frame


async def test_a_wrong_setting_is_explained_and_does_not_trap_the_user():
    async with window(models=Scripted()) as ui:
        await ui.press("ctrl+t", "ctrl+u", *"Bob", "tab")
        await ui.shows("already someone called")
        await ui.press("escape", "x")
        assert (ui.draft, ui.chat.chosen.name) == ("x", "Ann")


async def test_agents_are_added_renamed_moved_muted_and_removed():
    async with window(archive(messages=[("Ann", "Hi")]), models=Scripted()) as ui:
        for command in (
            "/add 李白",
            "/agent --move left",
            "/mute",
            "/agent Bob",
            "/set name C++",
            "/remove Ann",
        ):
            await ui.say(command)
        await ui.shows(" 李白 (muted)  [C++]", "▌ Hi")
        assert ui.reader.setup.named("李白").model == "ollama/m"


async def test_tabs_answer_to_the_mouse():
    async with window(models=Scripted()) as ui:
        await ui.pilot.click(ui.chat.input.tabs, offset=(8, 0))
        await ui.shows("[Bob]")
        await ui.pilot.click(ui.chat.input.tabs, offset=(13, 0))
        await ui.shows("[Agent 3]", "Prompt")


async def test_a_long_cast_keeps_the_chosen_tab_in_view_on_a_small_screen():
    async with window(archive([f"Speaker {n}" for n in range(12)]), models=Scripted(), size=(60, 16)) as ui:
        await ui.press("shift+tab")
        await ui.shows("[Speaker 11]", "f1 help")


async def test_the_input_area_hides_for_watching():
    async with window(models=Scripted()) as ui:
        await ui.press("f2")
        await ui.lacks("[Ann]")
        await ui.press("f2", "a")
        await ui.shows("[Ann]")
        assert ui.draft == "a"


async def test_run_pause_interject_and_go_on():
    gate = threading.Event()
    async with window(models=Scripted(["First", gate, DONE])) as ui:
        await ui.say("/run 3")
        await ui.shows("First", "running 0/3 · round-robin", "^r pause")
        await ui.press("ctrl+r")
        gate.set()
        await ui.shows("paused 1/3", "Ctrl+R resumes")
        await ui.say("Wait", "ctrl+s")
        await ui.press("ctrl+r")
        await ui.shows("Finished 3 turns.")
        assert [name for name, _ in ui.lines] == ["Ann", "User", "Bob", "Ann"]


async def test_orders_and_stop_rules_are_set_from_the_screen():
    async with window(models=Scripted("Bob?", "Bob again?", "DEAL")) as ui:
        await ui.say("/rules order mention")
        await ui.say("/rules")
        form = await ui.on_screen(RulesForm)
        form.fields["max_cost"].value = "lots"
        await ui.press("enter")
        await ui.shows('"lots" is not a number')
        form.fields["max_cost"].value, form.fields["stop_phrases"].value = "$2", "DEAL, done"
        await ui.press("enter", "ctrl+r")
        await ui.shows('Ann said "DEAL".')
        rules = ui.reader.setup.rules
        assert (rules.order, rules.max_cost, rules.stop_phrases) == ("mention", 2, ("DEAL", "done"))
        await ui.say("/cost")
        await ui.shows("Total", "$0.0030")


async def test_a_seated_human_speaks_or_passes():
    async with window(models=Scripted()) as ui:
        await ui.say("/rules human_seat true")
        await ui.say("/run 5")
        await ui.shows("your turn 2/5", "to pass")
        await ui.say("Mine")
        await ui.shows("your turn 4/5")
        await ui.press("enter")
        await ui.shows("Finished 5 turns.")
        assert [name for name, _ in ui.lines] == ["Ann", "Bob", "User", "Ann", "Bob", "Ann"]


async def test_the_start_of_an_agents_memory_is_shown():
    messages = [("User", f"Message {n} " + "word " * 20) for n in range(12)]
    agents = [{"name": "Ann", "context_tokens": 400}, "Bob"]
    async with window(archive(agents, messages), models=Scripted(), size=(120, 60)) as ui:
        await ui.press("enter")
        await ui.shows("Ann's memory starts here")
        await ui.press("ctrl+n")
        await ui.lacks("memory starts here")


async def test_a_saved_cast_starts_a_new_conversation_and_the_old_one_reopens(tmp_path):
    async with window(
        archive([{"name": "Ann", "system": "Be odd."}], [("Ann", "Hi")]), models=Scripted()
    ) as ui:
        first = ui.reader.id
        await ui.say("/save cast.toml")
        await ui.say("/save cast.toml")
        await ui.shows("exists. Replace it?")
        await ui.press("n")
        await ui.say("/new cast.toml")
        assert (ui.lines, ui.chat.chosen.system) == ([], "Be odd.")
        await ui.say("/new waterloo")
        await ui.shows("Waterloo, revisited", "[Napoleon]")
        await ui.say("/add --reuse ann")
        assert ui.chat.chosen.system == "Be odd."
    assert len(Lab().library.listing()) == 2  # the one in which nothing happened is gone
    async with window(first, models=Scripted()) as ui:
        await ui.shows("▌ Hi")


async def test_a_conversation_emptied_by_deletes_reopens_and_works():
    async with window(archive(messages=[("User", "a"), ("Ann", "b")]), models=Scripted()) as ui:
        await ui.press("tab", *["d", "enter"] * 3)
        await ui.shows("no messages yet")
        stored = ui.reader.id
    async with window(stored, models=Scripted("Fresh.")) as ui:
        await ui.press("enter")
        await ui.shows("Fresh.", "1 message")


async def test_the_palette_runs_an_action_and_asks_for_its_argument():
    async with window(models=Scripted()) as ui:
        await ui.press("x", "ctrl+p", *"title", "enter")
        await ui.shows("Command", "/title")
        await ui.press(*"New", "enter")
        assert (ui.reader.setup.title, ui.draft) == ("New", "x")


async def test_help_lists_every_action():
    async with window(models=Scripted(), size=(160, 170)) as ui:
        await ui.press("f1")
        await ui.shows("Start here", "Everything")
        assert len(ui.text.partition("Start here")[2].partition("Everything\n")[0].strip().splitlines()) == 10
        await ui.shows(*(f"{action.name} " for action in Keymap(GROUPS, {}).by_name.values()))


@pytest.mark.parametrize(
    ("remapped", "said"),
    [
        ({"rnu": "f5"}, 'Did you mean "run"?'),
        ({"run": "ctl+r"}, "is not a key"),
        ({"run": "ctrl+m"}, "as Enter"),
        ({"send": "a"}, "could no longer be typed"),
        ({"run": "f5", "stop": "f5"}, "also given to run"),
    ],
)
def test_a_wrong_key_in_the_config_is_explained(remapped, said):
    with pytest.raises(InputError) as caught:
        Keymap(GROUPS, remapped)
    assert said in str(caught.value)


async def test_a_wrong_field_does_not_cost_the_prompt():
    async with window(models=Scripted()) as ui:
        await ui.press("ctrl+t", "tab", "tab", *"Kept")
        ui.chat.input.panel.fields["temperature"].value = "0,7"
        await ui.press("escape")
        assert ui.chat.chosen.system == "Kept"


# For every setting that can be typed: what is typed, and what is stored.
SETTINGS = {
    "name": ("Anne", "Anne"),
    "model": ("ollama/other", "ollama/other"),
    "system": ("Be odd.", "Be odd."),
    "view": ("script", "script"),
    "color": ("pink", "pink"),
    "muted": ("yes", True),
    "temperature": ("0.5", 0.5),
    "max_tokens": ("99", 99),
    "effort": ("low", "low"),
    "context_tokens": ("4000", 4000),
    "extra": ('{"top_p": 1}', {"top_p": 1}),
    "role": ("chair", "chair"),
    "tools": ("web", ("web",)),
    "memory": ("summary", "summary"),
    "memory_model": ("ollama/small", "ollama/small"),
}


async def test_every_setting_can_be_set_and_then_shows_in_the_form_and_in_a_scenario_file(tmp_path):
    assert set(SETTINGS) == set(TYPED_SETTINGS)
    async with window(models=Scripted(), size=(100, 40)) as ui:
        for name, (typed, _) in SETTINGS.items():
            await ui.say(f"/set {name} {typed}")
        await ui.say(f"/save {tmp_path / 'cast.toml'}")
        await ui.press("ctrl+t")
        await ui.shows(*(typed for typed, _ in SETTINGS.values()))
        expected = AgentSettings(**{name: stored for name, (_, stored) in SETTINGS.items()})
        assert ui.reader.setup.agents[0].settings == expected
        assert load_scenario(tmp_path / "cast.toml").agents[0] == expected
