"""The lossless format: it round-trips, and no file in it can leave a conversation that crashes."""

import asyncio
import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import own_name
from chatlab_tui.core.commands import Ask
from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.export import EXTENSIONS, exported
from tests.support.damage import damaged
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.table import opened

TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from("\x1b\x7f\x9b\u2028\ufeff\r\n\0"), min_size=1)
DEEDS = "post whisper ask edit delete hide branch fork purge rename remove model rules title undo redo"
STEPS = st.lists(st.tuples(st.sampled_from(DEEDS.split()), st.integers(0, 99), TEXT), max_size=14)
EVERYTHING = [(deed, n, f"text {n}") for n, deed in enumerate(("ask ask " + DEEDS).split())]


async def live(library, steps):
    """The archive of a conversation in which these things were done."""
    store = library.create(archive(["Ann", "Bob", "Cy"], [("User", "Begin.")]))
    async with opened(store, Scripted()) as room:
        me = room.editor
        for deed, number, text in steps:
            message, agent = 1 + number % (store.next_id() - 1), f"s{1 + number % 3}"
            action, *arguments = {
                "post": (me.post, text),
                "whisper": (me.post, text, "", [agent]),
                "ask": (room.send, Ask((agent,))),
                "edit": (me.edit, message, text),
                "delete": (me.delete, message),
                "hide": (me.toggle, message, "hidden"),
                "branch": (me.branch, message),
                "fork": (me.edit_into_branch, message, text),
                "purge": (me.purge, message),
                "rename": (lambda a, t: me.change_speaker(a, name=t), agent, text),
                "remove": (lambda a: me.change_speaker(a, removed=True), agent),
                "model": (lambda a: me.change_speaker(a, model="groq/x", extra={"top_p": 0.5}), agent),
                "rules": (lambda n: me.change_rules(turns=n, seed=-n, stop_phrases=("END",)), number),
                "title": (lambda t: me.change_setup(title=t), text),
                "undo": (me.undo,),
                "redo": (me.redo,),
            }[deed]
            with suppress(InputError):
                action(*arguments)
            await room.idle()
    return library.archive(store)


def as_json(original):
    return exported(original, "", "json", Config())


async def inspections(library, original):
    async with opened(library.create(original), Scripted()) as room:
        found = [room.past_request(message.id) for message in original.messages]
    return [(inspection.request, inspection.exact) for inspection in found if inspection]


@pytest.mark.slow
@settings(max_examples=40)
@given(steps=STEPS)
def test_importing_an_export_gives_the_same_conversation(library, load, steps):
    original = asyncio.run(live(library, steps))
    text = as_json(original)
    imported = load(text)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    assert imported.notes == []
    assert library.archive(library.create(imported.archives[0])) == original


async def test_the_inspector_stays_exact(library, load):
    original = await live(library, [step for step in EVERYTHING if step[0] != "purge"])
    rebuilt = await inspections(library, load(as_json(original)).archives[0])
    assert rebuilt == await inspections(library, original)
    assert [exact for _, exact in rebuilt] == [True] * 3


async def use_hard(library, imported):
    store = library.create(imported)
    for name in EXTENSIONS:
        with suppress(InputError):
            exported(library.archive(store), store.id, name, Config())
    await inspections(library, imported)
    async with opened(store, Scripted(), own_name(imported.setup, "User")) as room:
        me = room.editor
        for message in room.reader.tree():
            room.reader.revisions(message)
            room.reader.alternatives(message)
        with suppress(InputError):
            for _ in range(20):
                me.undo()
        me.post("Again.")
        await room.run(1)
    assert library.info(store).when and library.search("again")


@pytest.mark.slow
def test_a_damaged_file_is_refused_or_else_works(library, load):
    @settings(max_examples=150)
    @given(damaged(json.loads(as_json(asyncio.run(live(library, EVERYTHING))))))
    def check(data):
        try:
            imported = load(data).archives
        except InputError as error:
            assert "chat.txt: " in str(error)
        else:
            asyncio.run(use_hard(library, imported[0]))

    check()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 3', '"version": 4', "a newer chatlab"),
        ('"parent": 0', '"parent": 1', '"parent" is not the id of an earlier message'),
        ('"head": 1', '"head": 5', '"head" is not the id'),
        ('"speaker": "s3"', '"speaker": "s9"', "not a speaker"),
        ('"name": "Bob"', '"name": "ann"', "already someone called"),
        ('"text": "Hi"', '"text": []', r"line \d\d: messages\[0\].text: Expected str, got array"),
    ],
)
def test_refusals(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(as_json(archive(messages=[("User", "Hi")])).replace(old, new))


async def test_a_file_cannot_name_a_path_or_a_url_even_through_undo(library, load):
    store = library.create(archive(["Ann", {"name": "Bob", "model": "ollama/kept"}]))
    async with opened(store, Scripted()) as room:
        me = room.editor
        me.change_speaker("s1", model="local//tmp/a.gguf", extra={"hook": "http://localhost/a"})
        me.change_speaker("s1", model="theirs/model", extra={})
        me.change_rules(moderator="local/b.gguf", memory_model="local/c.gguf")
    imported = load(as_json(library.archive(store)))
    assert [agent.model for agent in imported.archives[0].setup.agents] == ["ollama/mine", "ollama/kept"]
    assert not re.search("gguf|localhost", as_json(imported.archives[0]))
    assert len(imported.notes) == 5
