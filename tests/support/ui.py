"""Driving the real app through Pilot."""

from contextlib import asynccontextmanager

from textual import events

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.ui.actions.table import GROUPS
from chatlab_tui.ui.app import ChatlabApp
from chatlab_tui.ui.keymap import Keymap
from tests.support.openings import archive, transcript
from tests.support.waiting import until


class Window:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.chat, self.lab = app, pilot, app.chat, app.chat.lab

    @property
    def reader(self):
        return self.chat.conversation.reader

    @property
    def lines(self):
        """The stored transcript, as (name, text)."""
        return transcript(self.reader)

    @property
    def last(self):
        return self.reader.before(None, 1)[0]

    @property
    def draft(self):
        return self.chat.input.composer.text

    @property
    def sent(self):
        """The turns of the last request to a scripted model."""
        return [(turn.role, turn.content) for turn in self.lab.models.requests[-1].messages]

    @property
    def text(self):
        """What is on the screen."""
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    async def shows(self, *parts):
        await until(lambda: all(part in self.text for part in parts), lambda: f"{parts} in\n{self.text}")

    async def lacks(self, part):
        await until(lambda: part not in self.text, lambda: f"no {part!r} in\n{self.text}")

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def say(self, text, key="enter"):
        """Put text or a command in the input bar, and send it."""
        await self.paste(text)
        await self.press(key)

    async def settled(self):
        """Wait until the room has no work left, and the screen shows that."""
        await self.app.chat.session.thread.call(self.chat.conversation.idle)
        self.chat.catch_up()
        await self.pilot.pause()

    async def on_screen(self, kind):
        await until(lambda: isinstance(self.app.screen, kind) and self.app.screen.is_mounted, kind.__name__)
        await self.pilot.pause()
        return self.app.screen


@asynccontextmanager
async def window(what=None, *, models=None, lab=None, name="", size=(80, 24)):
    """`what` is an Archive or a stored id. Without `models`, the real gateway is used."""
    lab = lab or Lab()
    if models is not None:
        lab.models = models
    what = archive() if what is None else what
    session = Session(lab, name)
    conversation = await session.thread.call(
        session.start if isinstance(what, Archive) else session.open, what
    )
    app = ChatlabApp(session, conversation, Keymap(GROUPS, lab.config.keys))
    try:
        async with app.run_test(size=size) as pilot:
            await pilot.pause()
            yield Window(app, pilot)
    finally:
        await session.thread.call(session.end)
        session.thread.close()
