"""Narration, personas, and who agents are told is there."""

import re

import pytest

from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.scenarios import load_scenario
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.messages import Presence
from chatlab_tui.core.requests import Profile
from chatlab_tui.formats.export import exported
from chatlab_tui.formats.importing.detect import ImportFile
from tests.support.games import Players, any_legal_answer, bundled_opening, cast, sent
from tests.support.openings import LAB, archive, complaint
from tests.support.scripted import Scripted

RAIN = {"narrate": "Rain falls."}
MARA = {"me": "Mara", "text": "A smuggler."}


async def company(table, name="Ann"):
    """Whom the agent's next request names as present."""
    request = (await table.room.next_request(table.id(name))).request
    found = re.search(r"Also present: (.*?)\.", request.system)
    return found[1].split(", ") if found else []


@pytest.mark.parametrize("view", ["group", "direct", "script"])
async def test_narration_is_nobodys_speech_in_any_view(sit, view):
    table = await sit(agents=[{"name": "Ann", "view": view}, "Bob"])
    table.me.narrate("Rain falls.")
    await table.ask("Ann")
    assert table.sent == [("user", "(Narration: Rain falls.)")]
    assert "User" not in table.models.requests[0].system


async def test_the_embedded_model_gets_narration_as_prose_and_no_company_that_is_not_there(sit):
    models = Scripted(profile=Profile(playscript=True))
    table = await sit(models=models, messages=[("Bob", "Hi."), RAIN, {"away": ["Bob"]}])
    await table.ask("Ann")
    assert models.requests[0].prefill == 'Bob: "Hi."\n\nRain falls.\n\n(Bob leaves.)\n\nAnn: "'
    assert models.requests[0].system.startswith("You are Ann. Write")


async def test_a_moderator_is_shown_narration_with_no_speaker(sit):
    table = await sit("Bob", messages=[RAIN], run={"order": "moderator"})
    await table.room.run(1)
    assert table.models.requests[0].messages[0].content.startswith("(Narration: Rain falls.)")


async def test_a_person_is_present_only_for_those_who_have_heard_them(sit):
    table = await sit()
    table.me.post("A note.", audience=())
    table.me.direct("Be brief.")
    assert await company(table) == ["Bob"]
    table.me.post("Psst.", audience=[table.id("Bob")])
    assert (await company(table), await company(table, "Bob")) == (["Bob"], ["Ann", "User"])
    table.me.post("Hello.")
    assert await company(table) == ["Bob", "User"]


@pytest.mark.slow
async def test_eliminated_players_are_not_said_to_be_present(sit, library):
    models = Players(any_legal_answer)
    table = await sit(models=models, store=library.create(bundled_opening("werewolf")))
    await table.room.run()
    told = [re.search(r"Also present: (.*?)\.", request.system)[1].split(", ") for request in models.requests]
    assert len(told[0]) == len(table.reader.setup.agents) - 1
    assert len(told[-1]) < len(told[0])
    assert all(table.room.past_request(m.id).exact for m in table.reader.scan() if m.generation)


async def test_a_persona_holds_from_its_message_on_and_follows_undo_and_branches(sit):
    table = await sit(messages=[("User", "Hello.")])
    table.me.take_persona("Mara", "A smuggler.")
    table.me.post("Ale, please.")
    reply = await table.ask("Ann")
    assert table.sent == [("user", "[User]: Hello.\n\n[Mara]: Ale, please.")]
    assert "About Mara: A smuggler." in table.models.requests[-1].system
    assert await company(table) == ["Bob", "Mara"]

    table.me.take_persona("Tom")
    assert await company(table) == ["Bob", "Tom"]
    table.me.undo()
    assert await company(table) == ["Bob", "Mara"]
    table.me.edit(2, "A spy.")
    await table.ask("Ann")
    assert "About Mara: A spy." in table.models.requests[-1].system
    assert table.room.past_request(reply.id).exact

    table.me.branch(1)
    table.me.post("Again.")
    await table.ask("Ann")
    assert "Mara" not in sent(table.models.requests[-1]) and table.speakers == ["User", "User", "Ann"]


async def test_a_persona_is_each_persons_own_and_never_an_agent(sit, library):
    table = await sit()
    other = await sit(store=library.open(), name="Sam")
    table.me.take_persona("Mara")
    other.me.post("Who is that?")
    assert other.speakers[-1] == "Sam"
    with pytest.raises(InputError, match="Ann is an agent"):
        table.me.take_persona("ann")


async def test_a_persona_outlasts_trimming_and_reaches_the_direct_view(sit):
    agents = [{"name": "Ann", "view": "direct", "context_tokens": 400}]
    table = await sit(agents=agents, messages=[("User", "Hi."), ("Ann", "Hi."), MARA])
    for _ in range(20):
        table.me.post("word " * 50)
    reply = await table.ask("Ann")
    assert reply.generation.recipe.trim
    assert table.models.requests[-1].system == "You are talking with Mara.\n\nAbout Mara: A smuggler."


async def test_the_end_of_a_private_scene_does_not_bring_back_one_who_was_sent_away(sit):
    opening = [{"away": ["Cy"]}, {"private": ["Ann"]}, {"private": []}, ("User", "The gold is here.")]
    table = await sit(agents=["Ann", "Bob", "Cy"], messages=opening)
    await table.ask("Bob")
    assert table.sent == [("user", "(Cy leaves.)\n\n[User]: The gold is here.")]
    with pytest.raises(InputError, match="No private scene"):
        table.room.change_presence(Presence("public"))
    table.room.change_presence(Presence("back"))
    await table.ask("Cy")
    assert table.sent == [("user", "(Cy leaves.)\n\n(Everyone is back, and hears what follows.)")]


async def test_the_start_of_an_old_private_scene_is_not_kept_as_a_whisper(sit):
    opening = [("Ann", "Hi. " * 200), {"private": ["Ann"]}, {"private": []}]
    table = await sit(agents=[{"name": "Ann", "context_tokens": 500}, "Bob"], messages=opening)
    for _ in range(20):
        table.me.post("word " * 50)
    await table.ask("Ann")
    assert "private" not in str(table.sent)


@pytest.mark.parametrize("form", ["json", "jsonl", "scenario"])
async def test_a_scene_survives_an_export_and_import(sit, library, tmp_path, form):
    storms_out = {"away": ["Bob"], "text": "Bob storms out."}
    opening = [("Bob", "Hi."), RAIN, {"me": "Tom"}, ("User", "Oi."), MARA, storms_out, ("User", "Ale.")]
    table = await sit(agents=cast("Ann", "Bob"), messages=opening)
    table.room.change_presence(Presence("private", (table.id("Ann"),)))
    table.room.change_presence(Presence("public"))
    table.room.change_presence(Presence("back"))
    await table.ask("Ann")
    config = Config(providers={"lab": LAB}, default_model="lab/m")
    path = tmp_path / "shared"
    path.write_text(exported(library.archive(library.open()), "c", form, config))
    (archived,) = (
        [opening_of(load_scenario(path), config)] if form == "scenario" else ImportFile(path, config)
    )

    again = await sit(store=library.create(archived))
    assert again.lines == table.lines and ("Mara", "Ale.") in again.lines
    kinds = [[(m.kind, m.is_narrated) for m in each.reader.scan()] for each in (table, again)]
    assert kinds[0] == kinds[1]
    again.me.post("More.")
    await again.ask("Ann")
    assert again.sent[-1] == ("user", "[Mara]: More.")
    assert "About Mara: A smuggler." in again.models.requests[-1].system


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        (RAIN | {"to": ["Ann"]}, 'only one of "narrate" and "to"'),
        (RAIN | {"speaker": "Ann"}, "nobody speaks it"),
        ({"narrate": " "}, "empty"),
        ({"me": "Ann"}, "Ann is an agent"),
        ({"me": ""}, "A name needs"),
    ],
)
def test_a_mistaken_scene_in_a_file_is_refused(message, problem):
    assert problem in complaint(archive, ["Ann"], [message])
