"""Who hears what, where absence meets the rest."""

import re
from pathlib import Path

import pytest

import chatlab_tui
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.scenarios import load_scenario
from chatlab_tui.core.commands import Start
from chatlab_tui.core.errors import InputError, ProviderError
from chatlab_tui.core.messages import Presence
from chatlab_tui.formats.export import exported
from chatlab_tui.formats.export.public import public_part
from chatlab_tui.formats.importing.detect import ImportFile
from tests.support.games import Players, any_legal_answer, cast, rulings, sent
from tests.support.openings import LAB

THREE = cast("Ann", "Bob", "Cy")


async def in_private(sit, **scenario):
    """A line and a reply among Ann and Bob, after which everyone is back."""
    table = await sit("Agreed, at dawn.", agents=THREE, messages=[("User", "Hello.")], **scenario)
    table.room.change_presence(Presence("private", (table.id("Ann"), table.id("Bob"))))
    table.me.post("We rob the bank.")
    await table.ask("Ann")
    table.room.change_presence(Presence("back"))
    return table


async def test_a_private_scene_is_unheard_by_the_others_and_by_newcomers(sit):
    table = await in_private(sit)
    table.me.add_agent("Dee", model="lab/Dee")
    for outsider in ("Cy", "Dee"):
        await table.ask(outsider)
        assert "Hello." in str(table.sent) and not re.search("bank|dawn|private|back", str(table.sent))
    await table.ask("Bob")
    assert re.search("only Ann and Bob.*bank.*dawn.*Everyone is back", str(table.sent))
    assert all(table.room.past_request(m.id).exact for m in table.reader.scan() if m.generation)


@pytest.mark.parametrize("form", ["json", "jsonl", "scenario"])
async def test_a_private_scene_stays_private_after_an_export_and_import(sit, library, tmp_path, form):
    await in_private(sit)
    config = Config(providers={"lab": LAB}, default_model="lab/m")
    path = tmp_path / "shared"
    path.write_text(exported(library.archive(library.open()), "c", form, config))
    (again,) = [opening_of(load_scenario(path), config)] if form == "scenario" else ImportFile(path, config)
    table = await sit(store=library.create(again))
    table.me.add_agent("Dee", model="lab/Dee")
    await table.ask("Dee")
    assert table.sent == [("user", "[User]: Hello.")]
    await table.ask("Bob")
    assert "bank" in str(table.sent)


async def test_an_export_for_sharing_leaves_a_private_scene_out(sit, library):
    table = await in_private(sit)
    table.room.change_presence(Presence("away", (table.id("Cy"),)))
    table.me.post("Cy is dull.")
    shared = public_part(library.archive(library.open()), keep_parts=True)
    assert [message.text for message in shared.path()] == ["Hello.", "Cy leaves.", "Cy is dull."]


async def test_a_moderator_is_sent_only_what_all_have_heard(sit):
    table = await in_private(sit, run={"order": "moderator"})
    await table.do(Start(1))
    assert "Who should speak" in (asked := sent(table.models.requests[1])) and "bank" not in asked


async def test_one_who_is_away_neither_speaks_nor_is_said_to_be_present(sit):
    table = await sit(agents=THREE)
    table.room.change_presence(Presence("away", (table.id("Bob"),)))
    await table.do(Start(3))
    assert table.speakers[1:] == ["Ann", "Cy", "Ann"] and "Bob" not in table.models.requests[-1].system
    with pytest.raises(InputError, match="Bob is away"):
        await table.ask("Bob")
    with pytest.raises(InputError, match="Bob is away"):
        table.room.say("Psst", audience=(table.id("Bob"),))


async def test_absence_follows_undo_and_branches(sit):
    table = await sit(agents=THREE, messages=[("User", "Hello.")])
    table.room.change_presence(Presence("away", (table.id("Bob"),)))
    table.me.undo()
    assert table.reader.away() == []
    table.me.redo()
    assert table.reader.away() == [table.id("Bob")]
    table.me.branch(1)
    assert table.reader.away() == []


async def test_a_scenarios_private_run_is_a_private_scene(sit):
    table = await sit(agents=THREE, messages=[("User", "Hello.")], run={"private": ["Ann", "Bob"]})
    await table.do(Start(3))
    assert table.speakers[2:] == ["Ann", "Bob", "Ann"]
    table.room.change_presence(Presence("back"))
    await table.ask("Cy")
    assert table.sent == [("user", "[User]: Hello.")]


async def test_a_whisper_is_answered_in_private_after_any_number_of_notes(sit):
    table = await sit()
    table.me.post("Psst", audience=(table.id("Ann"),))
    for _ in range(60):
        table.me.post("A note.", audience=())
    assert table.reader.open_whisper(table.id("Ann")) == (table.id("Ann"), table.me.id)


async def test_a_private_tally_stays_private_when_its_listener_has_failed(sit):
    def play(name, prompt, request):
        return ProviderError("auth", "no key.") if name == "Cy" else any_legal_answer(name, prompt, request)

    phases = [
        {"name": "greet", "together": True},
        {"name": "report", "who": ["Ann"], "to": ["Cy"], "answer": {"code": ["x", "y"]}, "tally": "code"},
        {"name": "close", "who": ["Bob"]},
    ]
    table = await sit(models=Players(play), agents=THREE, phases=phases, run={"drop_failed": True})
    await table.room.run()
    assert any("most votes" in text for text in rulings(table))
    assert "most votes" not in sent(table.models.to("Bob")[-1])


def test_only_one_module_decides_by_a_messages_audience():
    """The others that name the field only store, copy, hash or print it."""
    source = Path(chatlab_tui.__file__).parent
    deciding = re.compile(
        r"\.audience (is|==|!=)|\bif \w+ in \w+\.audience\b|\b(if|not|and|or) (?!turn)\w+\.audience\b"
    )
    found = {path.name for path in source.rglob("*.py") if deciding.search(path.read_text(encoding="utf-8"))}
    assert found == {"hearing.py", "messages.py"}
