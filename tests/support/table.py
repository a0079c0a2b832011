from contextlib import AsyncExitStack

import pytest

from chatlab_tui.core.commands import Ask
from chatlab_tui.core.history.editing import Editor
from chatlab_tui.core.room import Room
from tests.support.openings import archive, transcript
from tests.support.scripted import Scripted


class Table:
    """A room, its human and all that it has said."""

    def __init__(self, room, name="User"):
        self.room, self.reader, self.models = room, room.reader, room.models
        self.me = Editor(room.conversation, name)
        self.events = []
        room.conversation.listeners.append(self.events.append)

    def id(self, name):
        return self.reader.setup.named(name).id

    async def ask(self, *names, audience=None):
        self.room.send(Ask(tuple(map(self.id, names)), audience))
        await self.room.idle()
        return self.last

    async def do(self, command):
        self.room.send(command)
        await self.room.idle()

    @property
    def last(self):
        return self.reader.before(None, 1)[0]

    @property
    def lines(self):
        return transcript(self.reader)

    @property
    def speakers(self):
        return [name for name, _ in self.lines]

    @property
    def sent(self):
        return [(turn.role, turn.content) for turn in self.models.requests[-1].messages]

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@pytest.fixture
async def sit(library):
    async with AsyncExitStack() as stack:

        async def sit(*script, models=None, store=None, name="User", **scenario):
            store = store or library.create(archive(**scenario))
            room = await stack.enter_async_context(Room(store, models or Scripted(*script)))
            return Table(room, name)

        yield sit
