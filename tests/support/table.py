from contextlib import AsyncExitStack

import pytest

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.core.commands import Ask
from chatlab_tui.core.replies.call import Caller
from tests.support.openings import archive, transcript
from tests.support.scripted import Scripted


def opened(store, models, name="User", functions=None):
    """A conversation to enter with `async with`."""
    return OpenConversation(store, Caller(models), name, functions=functions)


class Table:
    """A room, its human and all that it has said."""

    def __init__(self, room, models=None):
        self.room, self.reader, self.me, self.models = room, room.reader, room.editor, models
        self.events = []
        room.listen(self.events.append)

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

        async def sit(*script, models=None, store=None, name="User", functions=None, **scenario):
            store = store or library.create(archive(**scenario))
            models = models or Scripted(*script)
            return Table(await stack.enter_async_context(opened(store, models, name, functions)), models)

        yield sit
