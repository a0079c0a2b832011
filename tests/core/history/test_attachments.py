"""Attachments are part of the conversation."""

import json
from pathlib import Path

import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.config import Config
from chatlab_tui.core.requests import Profile
from chatlab_tui.files.reading import from_bytes, from_text
from chatlab_tui.formats.export import EXTENSIONS, exported
from tests.support.media import pdf, picture
from tests.support.openings import complaint
from tests.support.scripted import Scripted

NOTES = from_text("The xylophone is <b>broken</b>.\n", "notes.txt")
SPEC, SHOT = from_bytes(pdf("Zeppelin orders"), "spec.pdf"), from_bytes(picture(noise=True), "shot.png")


def stored(library):
    return library.database.value("SELECT count(*) FROM contents")


def on_disk(*parts):
    files = [file.read_bytes() for file in Path().glob("chatlab.db*") if file.is_file()]
    return [part for part in parts if any(part in data for data in files)]


async def test_a_file_is_stored_once_and_goes_with_its_last_holder(sit, library):
    first, second = await sit(), await sit()
    for table in (first, first, second):
        table.me.post("Look", files=[SHOT])
    assert stored(library) == 1
    library.delete(library.open(first.room.id))
    assert second.reader.content(SHOT.attachment.digest) == SHOT.contents[0].data
    library.delete(library.open(second.room.id))
    assert (stored(library), on_disk(SHOT.contents[0].data[100:140])) == (0, [])


async def test_a_whispered_file_reaches_only_its_audience(sit):
    table = await sit(models=Scripted(profile=Profile(media=("image",))))
    table.me.post("", audience=[table.id("Ann")], files=[NOTES, SHOT])
    await table.ask("Bob")
    assert "notes.txt" not in str(table.sent) and not table.models.requests[-1].media
    assert table.last.generation.unseen == ()
    await table.ask("Ann")
    assert "xylophone" in str(table.sent) and table.models.requests[-1].media


async def test_trimming_keeps_files_and_counts_them_until_they_are_removed(sit):
    table = await sit(agents=[{"name": "Ann", "context_tokens": 2000}], messages=[("User", "Begin.")])
    await table.ask("Ann")
    post = table.me.post("Here", files=[from_text("xylophone " * 250, "big.txt")])
    for number in range(60):
        table.me.post(f"Filler {number} " + "word " * 30)
    reply = await table.ask("Ann")
    with_file = str(table.sent).count("Filler")
    assert "xylophone" in str(table.sent) and 0 < with_file < 20
    table.me.unattach(post.id, post.attachments)
    await table.ask("Ann")
    assert "xylophone" not in str(table.sent) and str(table.sent).count("Filler") > with_file
    assert table.room.past_request(reply.id).exact
    table.me.undo()
    await table.ask("Ann")
    assert "xylophone" in str(table.sent)


async def test_an_edit_and_a_fork_keep_the_files(sit):
    table = await sit()
    post = table.me.post("Read", files=[NOTES])
    table.me.edit(post.id, "")
    assert (table.last.text, table.last.attachments) == ("", (NOTES.attachment,))
    assert table.me.edit_into_branch(post.id, "Read again").attachments == (NOTES.attachment,)


async def test_a_purge_erases_files_even_those_removed_before(sit, library):
    table = await sit()
    table.room.drafts.attach([NOTES, SPEC, SHOT])
    table.room.say("Read")
    table.me.unattach(table.last.id, [SPEC.attachment])
    await table.ask("Ann")
    traces = (b"ylophone", b"eppelin", b"notes.txt", b"spec.pdf", SHOT.contents[0].data[100:140])
    assert on_disk(*traces) == list(traces)
    assert table.me.purge(1)
    assert (on_disk(*traces), stored(library)) == ([], 0)
    assert table.me.undo()[0].startswith("Cannot")


async def test_search_finds_names_and_words_in_files(sit, library):
    table = await sit(messages=[("User", "A xylophone, said first")])
    post = table.me.post("Read", files=[NOTES, SPEC])
    table.me.post("A xylophone, said last")
    assert [hit.message for hit in library.search("xylophone")] == [3, 2, 1]
    assert [hit.snippet for hit in library.search("zeppelin")] == ["spec.pdf: [Page 1] Zeppelin orders"]
    assert [hit.message for hit in library.search("notes.txt")] == [post.id]
    assert table.reader.find("ZEPPELIN", None).id == post.id
    table.me.unattach(post.id, [SPEC.attachment])
    assert library.search("zeppelin") == library.search("spec.pdf") == []
    table.me.undo()
    assert len(library.search("zeppelin")) == 1


async def test_a_draft_keeps_its_files_whatever_another_window_does(sit, library):
    first = await sit()
    first.room.drafts.attach([NOTES])
    second = await sit(store=library.open(first.room.id))
    assert second.room.drafts.files == [NOTES]
    first.room.drafts.unattach([NOTES.attachment])
    assert stored(library) == 0
    second.room.say("Read")
    await second.ask("Ann")
    assert "xylophone" in str(second.sent)


@pytest.fixture
async def export(sit, library):
    table = await sit()
    table.me.unattach(table.me.post("Read", files=[NOTES, SPEC, SHOT]).id, [SPEC.attachment])
    await table.ask("Ann")
    table.room.drafts.attach([from_text("An unsent draft", "draft.txt")])
    return lambda form: exported(library.archive(library.open(table.room.id)), "c", form, Config())


@pytest.mark.parametrize("form", [form for form in EXTENSIONS if form != "story"])  # which is prose alone
async def test_every_export_carries_them(export, form):
    text = export(form)
    assert "notes.txt" in text and "shot.png" in text and "draft.txt" not in text
    assert ("xylophone" in text) == (form not in ("json", "jsonl"))
    assert form != "html" or ('src="data:image/png;base64,' in text and "<b>broken" not in text)


async def test_json_brings_them_to_another_database_with_their_undo(export, load, sit, tmp_path):
    other = Lab(Config(), tmp_path / "other.db").library
    table = await sit(store=other.open(*other.create_all(load(export("json")).archives)))
    assert stored(other) == 4 and table.room.past_request(2).exact
    table.me.undo()
    await table.ask("Bob")
    assert "xylophone" in str(table.sent) and "Zeppelin" in str(table.sent)
    assert len(other.search("zeppelin")) == 1


@pytest.mark.parametrize("damage", [list.pop, lambda contents: contents[0].update(data="eA==")])
async def test_an_import_cannot_name_a_file_that_it_does_not_hold(export, load, damage):
    data = json.loads(export("json"))
    damage(data["contents"])
    assert "an attachment is damaged" in complaint(load, data)
