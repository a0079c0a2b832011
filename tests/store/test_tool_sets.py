"""The tools of replies' recipes are stored once."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.tool_types import ToolSpec
from chatlab_tui.store.library import Library
from tests.support.openings import archive

FORMAT_2 = Path(__file__).parent.parent / "fixtures" / "format-2.db"
TOOLS = (ToolSpec(name="dig", description="Finds héron nests. " * 1000, parameters={"type": "object"}),)


def add_reply(store, tools):
    recipe = Recipe(position=0, base=0, version=2, view="group", model="ollama/m", tools=tools)
    generation = Generation(model="ollama/m", recipe=recipe)
    with store.transaction():
        reply = Message(
            id=store.next_id(), parent=store.head(), speaker="s1", text="", created=0, generation=generation
        )
        store.insert(reply, on_path=True)
        reply = replace(reply, text="Done.")
        store.update(reply)
    return reply


def size(library):
    return library.database.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")


def test_the_database_does_not_grow_by_the_schemas_each_turn(library):
    store = library.create(archive())
    replies = [add_reply(store, TOOLS)]
    before = size(library)
    replies += [add_reply(store, tools) for tools in [TOOLS] * 20 + [(ToolSpec(name="web"),), ()]]
    copy = library.duplicate(store)
    assert size(library) - before < 2 * len(TOOLS[0].description)
    for stored in (library.open(store.id), copy):
        assert library.archive(stored).messages == replies
        assert not library.archive(stored).contents


def test_the_schemas_go_with_the_last_conversation_that_used_them(library, tmp_path):
    first, second = library.create(archive()), library.create(archive())
    add_reply(first, TOOLS)
    reply = add_reply(second, TOOLS)
    library.delete(first)
    assert library.open(second.id).message(reply.id) == reply
    library.delete(second)
    assert b"nests" not in (tmp_path / "chatlab.db").read_bytes()


def test_the_tools_of_format_2_are_stored_once_and_read_whole(tmp_path):
    path = Path(shutil.copy(FORMAT_2, tmp_path / "old.db"))
    sql = (
        "SELECT c.id, m.id, json_extract(body, '$.reply.recipe.tools') AS tools "
        "FROM messages AS m JOIN conversations AS c ON c.key = conversation WHERE tools IS NOT NULL"
    )
    with closing(sqlite3.connect(path)) as old:
        written = old.execute(sql).fetchall()
    assert written
    library = Library(path)
    for conversation_id, message_id, tools in written:
        recipe = library.open(conversation_id).message(message_id).generation.recipe
        assert recipe.tools == msgspec.json.decode(tools, type=tuple[ToolSpec, ...])
    assert not any("parameters" in tools for _, _, tools in library.database.rows(sql))
