"""Storing the tools of replies' recipes once, since their schemas are long and seldom change.

In a stored message, one nameless tool stands in for them all, and its description is their hash. They are
kept as a content that the conversation holds, so they are erased with the last conversation that used them.
"""

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.attachments import Blob
from chatlab_tui.core.messages import Message
from chatlab_tui.core.tool_types import ToolSpec
from chatlab_tui.store import contents
from chatlab_tui.store.database import Database
from chatlab_tui.store.migrations import TOOLS_HOLDER

Tools = tuple[ToolSpec, ...]
_TOOLS = msgspec.json.Decoder(Tools)


class ToolSets:
    """Those of one conversation."""

    def __init__(self, database: Database, conversation: int) -> None:
        self._db = database
        self._conversation = conversation
        self._by_digest: dict[str, Tools] = {}

    def put_aside(self, message: Message) -> Message:
        """Stores the message's tools, and returns the message with their hash in their place."""
        tools = _tools_of(message)
        if not tools:
            return message
        content = Blob(msgspec.json.encode(tools))
        contents.hold(self._db, self._conversation, [(TOOLS_HOLDER, content.digest)])
        contents.add(self._db, content)
        return _with_tools(message, (ToolSpec(name="", description=content.digest),))

    def restore(self, stored: Message) -> Message:
        """Returns the message as it was before `put_aside`."""
        stand_in = _tools_of(stored)
        if not stand_in:
            return stored
        digest = stand_in[0].description
        if digest not in self._by_digest:
            self._by_digest[digest] = self._db.decode(_TOOLS, contents.read(self._db, digest))
        return _with_tools(stored, self._by_digest[digest])


def _tools_of(message: Message) -> Tools:
    generation = message.generation
    return generation.recipe.tools if generation and generation.recipe else ()


def _with_tools(message: Message, tools: Tools) -> Message:
    generation = message.generation
    assert generation and generation.recipe
    recipe = replace(generation.recipe, tools=tools)
    return replace(message, generation=replace(generation, recipe=recipe))
