"""Importing an export of a chat app, and then a later one."""

import json
import tracemalloc

import pytest

from chatlab_tui.app.importing import import_files
from chatlab_tui.app.lab import Lab
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.editing import Editor
from chatlab_tui.store import bulk
from tests.support.app_exports import (
    DAY,
    gpt_chat,
    gpt_message,
    gpt_picture,
    studio_prompt,
    webui_chat,
    zipped,
)
from tests.support.media import picture

SHORT, LONG = gpt_chat("One", "Two"), gpt_chat("One", "Two", "Three", "Four")


@pytest.fixture
def bring(chatlab, tmp_path):
    """Imports a file, and returns the ids and the report."""

    def bring(content, name="a"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        code, out, err = chatlab("import", name)
        assert code == 0, err
        return out.split(), err

    return bring


def path(library):
    return [message.text for message in library.archive(library.open()).path()]


def editor(library):
    return Editor(Conversation(library.open()), "User")


def test_the_same_export_makes_no_duplicates(bring, library):
    export = [SHORT, {"title": "Odd", "mapping": []}, gpt_chat("Hi", key="c2")]
    ids, report = bring(export)
    assert "a: imported 2 conversations with 3 messages, 1 skipped.\n" in report
    again, report = bring(zipped({"conversations.json": export}))
    assert "a: imported 0 conversations, 2 already here, 1 skipped.\n" in report
    assert 'Skipped conversation 2 of conversations.json, "Odd": "mapping" should be an object' in report
    assert again == ids
    assert [(info.id, info.updated) for info in library.listing()] == [
        (ids[0], DAY + 120),
        (ids[1], DAY + 60),
    ]


def test_a_grown_conversation_is_updated_in_place_and_an_open_window_hears(bring, library):
    ids, _ = bring([SHORT])
    window, events = Conversation(library.open()), []
    window.listeners.append(events.append)
    again, report = bring([LONG])
    window.catch_up()
    assert again == ids and "imported 0 conversations, 1 updated.\n" in report and events
    assert [(m.text, m.created) for m in window.path()][2:] == [("Three", DAY + 180), ("Four", DAY + 240)]
    assert (len(library.search("four")), library.open().length()) == (1, 4)
    assert all("1 already here" in bring([export])[1] for export in (LONG, SHORT))
    assert path(library) == ["One", "Two", "Three", "Four"]


@pytest.mark.parametrize("purged", [False, True])
def test_what_went_on_in_both_places_keeps_both(bring, library, purged):
    bring([SHORT])
    mine = editor(library).post("Mine")
    if purged:
        editor(library).purge(mine.id)
    assert "1 already here" in bring([SHORT])[1]
    assert "1 conversation had also gone on in chatlab" in bring([LONG])[1]
    assert path(library) == ["One", "Two", "" if purged else "Mine"]
    assert [(m.parent, m.text) for m in library.open().all_messages()][3:] == [(2, "Three"), (4, "Four")]


def test_edits_deletions_purges_and_new_names_stay(bring, library):
    bring([gpt_chat("One", "Two", "Three")])
    edit = editor(library)
    edit.edit(1, "First")
    edit.purge(2)
    edit.delete(3)
    edit.change_speaker("s2", name="Gus")
    bring([LONG])
    store = library.open()
    assert (path(library), len(store.all_messages())) == (["First", "", "Four"], 4)
    assert [agent.name for agent in store.setup().agents] == ["Gus"] and library.search("two") == []


def test_a_rewritten_message_and_a_new_model_arrive_as_an_alternative(bring, library):
    for model, text in (("phi4", "Two"), ("qwen3", "Second")):
        reply = {"parentId": "q", "role": "assistant", "model": model, "content": text}
        bring([webui_chat({"q": {"role": "user", "content": "One"}, "a": reply}, "a")])
    store = library.open()
    assert [(store.setup().speaker(m.speaker).name, m.text) for m in store.children(1)] == [
        ("phi4", "Two"),
        ("qwen3", "Second"),
    ]
    assert path(library) == ["One", "Second"]


def test_the_zip_supplies_pictures_that_its_json_lacked(bring, library, chatlab, load):
    export = [gpt_chat(gpt_message("user", gpt_picture("file-1"), "Look."), "A heron.")]
    bring(export)
    assert "1 updated" in bring(zipped({"conversations.json": export, "file-1.png": picture()}))[1]
    assert "1 already here" in bring(export)[1]
    first, _ = library.open().all_messages()
    assert (first.text, library.open().content(first.attachments[0].digest)) == ("Look.", picture())
    assert load(chatlab("export", "--format", "json")[1]).archives[0].messages[0] == first


def test_two_exports_at_once_give_one_conversation(chatlab, tmp_path, library):
    (tmp_path / "a").write_text(json.dumps([SHORT, SHORT]))
    (tmp_path / "b").write_text(json.dumps([gpt_chat("One", "Two", "long " * 300_000)]))
    _, out, err = chatlab("import", "a", "b")
    assert "with 2 messages, 1 already here.\nb: imported 0 conversations, 1 updated." in err
    assert [(info.id, info.length) for info in library.listing()] == [(out.strip(), 3)]


def test_a_broken_file_updates_nothing(bring, chatlab, tmp_path, library):
    bring([SHORT])
    (tmp_path / "long").write_text(json.dumps([LONG]))
    (tmp_path / "bad").write_text("{")
    assert (chatlab("import", "long", "bad")[0], path(library)) == (2, ["One", "Two"])


def test_a_deleted_conversation_can_be_imported_again(bring, library):
    bring([SHORT])
    library.delete(library.open())
    assert "imported 1 conversation with 2 messages." in bring([SHORT])[1]


def test_a_prompt_without_an_id_is_known_by_its_name_and_start(bring, library):
    hello = {"role": "user", "text": "Hi"}
    one, other = (studio_prompt(hello, {"role": "model", "text": text}) for text in ("Hello.", "Yes?"))
    bring(one, "Herons")
    assert "1 already here" in bring(one, "renamed.json")[1]
    assert "imported 1 conversation " in bring(other, "Egrets")[1]
    one["chunkedPrompt"]["chunks"].append({"role": "user", "text": "More"})
    assert "1 updated" in bring(one, "Herons (1)")[1]
    assert [(info.title, info.length) for info in library.listing()] == [("Herons", 3), ("Egrets", 2)]


def test_progress_shows_even_when_nothing_is_stored(bring, tmp_path):
    bring([SHORT, gpt_chat("Hi", key="c2")])
    import_files(Lab(), [tmp_path / "a"] * 2, (shown := []).append)
    assert shown[:2] == ["Messages: 2 read", "Conversations: 1. Messages: 3 read"]
    assert shown[-1] == "Conversations: 3. Messages: 6 read"


@pytest.mark.slow
def test_cancelling_is_not_taken_for_an_odd_conversation(tmp_path, library):
    (tmp_path / "a").write_text(json.dumps([gpt_chat(*["Hi"] * 5000), gpt_chat("Hi", key="c2")]))
    stops = [InputError("Cancelled.")]

    def cancel_once(progress):
        if stops:
            raise stops.pop()

    with pytest.raises(InputError, match="Cancelled"):
        import_files(Lab(), [tmp_path / "a"], cancel_once)
    assert library.listing() == []


def test_two_imports_at_the_same_time_make_no_duplicates(tmp_path, library, load):
    archives = load([SHORT]).archives

    def meanwhile(stored):
        with pytest.raises(InputError, match="Another chatlab is importing"):
            import_files(Lab(), [tmp_path / "chat.txt"], lambda progress: None)

    library.create_all(archives, meanwhile)
    assert len(library.listing()) == 1


@pytest.mark.slow
def test_memory_does_not_grow_with_a_zipped_export(tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "_GROUP", 100)
    export = [gpt_chat("word " * 8000, "Yes.", key=str(n)) for n in range(750)]
    (tmp_path / "a").write_bytes(zipped({"conversations.json": export}))
    tracemalloc.start()
    try:
        ids, _ = import_files(Lab(), [tmp_path / "a"], lambda progress: None)
        assert len(ids) == 750 and tracemalloc.get_traced_memory()[1] < 750 * 40_000 / 2
    finally:
        tracemalloc.stop()
