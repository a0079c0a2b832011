"""Which process calls the models for a conversation.

A process owns one only while it has work. While another does, this one follows, and passes its commands on
through the store.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from chatlab_tui.core.commands import Command, Stop, WhatIf
from chatlab_tui.core.errors import InputError, StoreError, explained
from chatlab_tui.core.events import Activity, ActivityChanged, Notice
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.following import Follower, recover

if TYPE_CHECKING:
    from chatlab_tui.core.room import Room
    from chatlab_tui.core.running.runner import Runner

POLL_SECONDS = 0.2
_UNWATCHED_POLL_SECONDS = 1.0


class Ownership:
    """Runs a room while this process owns it. Use it on one event loop, between `open` and `close`."""

    def __init__(self, conversation: Conversation, make_room: Callable[[], Room]) -> None:
        self.activity = Activity()
        self.after_poll: Callable[[], None] = lambda: None
        self.room: Room | None = None  # made on first use, so that the screen need not wait for its code
        self._make_room = make_room
        self._conversation = conversation
        self._store = conversation.store.ownership
        self._follower = Follower(conversation)
        self._working: asyncio.Task[None] | None = None
        self._closing = False
        self._taken: dict[int, Command] = {}  # followers' commands that are still in the store, by key

    def load_room(self) -> Room:
        if self.room is None:
            self.room = self._make_room()
            self.room.runner.on_progress = self._publish
            self.room.on_job = self._drop_begun
        return self.room

    @property
    def _room(self) -> Room:
        return self.load_room()

    @property
    def _runner(self) -> Runner:
        return self._room.runner

    def _save_replies(self) -> None:
        if self.room:
            self.room.rounds.save()

    def open(self) -> None:
        with suppress(StoreError):  # a read-only database can still be read
            self._poll(arriving=True)
        self._watcher = asyncio.create_task(self._watch())

    def leave(self) -> None:
        """Stop for good. What followers have asked for, and is not begun, stays for the next owner."""
        self._closing = True
        self._taken.clear()
        if self._working:
            self._room.handle(Stop())

    async def close(self) -> None:
        self._watcher.cancel()
        self.leave()
        await self.idle()
        with suppress(StoreError):  # what is left in `rounds.unsaved` is for the caller to rescue
            self._save_replies()

    @property
    def owned(self) -> bool:
        return self._working is not None

    async def idle(self) -> None:
        """Wait until this process has no work left."""
        while self._working:
            await asyncio.wait([self._working])

    def send(self, command: Command) -> None:
        """Carry out a command here, or pass it on to the process that owns the conversation."""
        self._room.check(command)
        if not self._working:
            with self._conversation.store.transaction(durable=False):
                if not self._store.claim():
                    if isinstance(command, WhatIf):
                        raise InputError("Another process is running this conversation. Pause it first.")
                    self._store.forward(command)
                    return
            self._take_over()
        self._room.handle(command)

    def _take_over(self) -> None:
        self._working = asyncio.create_task(self._work())
        self._runner.restore(self._store.activity().run)
        recover(self._conversation)

    async def _work(self) -> None:
        from chatlab_tui.core.running.stop_rules import End

        try:
            while True:
                if not self._room.has_work and self._release():
                    break
                self._publish()
                if self._room.has_work:
                    await self._room.do_next()
        except Exception as error:
            problem = explained(error, "running a conversation")
            self._runner.end(End("error", problem, resumable=True))
            self._conversation.emit(Notice(problem, "error"))
        finally:
            self._working = None
            self._set_activity(Activity(self._runner.run))

    def _release(self) -> bool:
        """Give up the conversation. Return False if another process has just asked for something."""
        try:
            with self._conversation.store.transaction(durable=False):
                commands = {} if self._closing else self._new_commands()
                self._store.save_run(self._runner.run)
                if not commands and not self._room.rounds.unsaved:
                    self._store.release(self._runner.stopped)
        except StoreError:
            return True  # the watcher tries again
        self._handle(commands)
        return not commands

    def _drop_begun(self) -> None:
        """Remove begun commands from the store. The others stay there, for the next owner to take."""
        for key, command in list(self._taken.items()):
            if not self._room.is_queued(command):
                with suppress(StoreError):  # the next poll tries again
                    self._store.drop_command(key)
                    del self._taken[key]

    def _new_commands(self) -> dict[int, Command]:
        self._drop_begun()
        return {key: command for key, command in self._store.commands().items() if key not in self._taken}

    def _handle(self, commands: dict[int, Command]) -> None:
        self._taken |= commands
        for command in commands.values():
            self._room.handle(command)
        self._drop_begun()

    def _publish(self) -> None:
        """Tell this process's listeners, and other processes, how the run stands."""
        activity = Activity(self._runner.run, busy=True)
        if activity.run != self.activity.run:
            with suppress(StoreError):  # progress for onlookers; the next reply reports a failing store
                self._store.save_run(activity.run)
        self._set_activity(activity)

    def _set_activity(self, activity: Activity) -> None:
        if activity != self.activity:
            self.activity = activity
            self._conversation.emit(ActivityChanged(activity))

    async def _watch(self) -> None:
        reported = ""
        while True:
            await asyncio.sleep(POLL_SECONDS if self._conversation.watched else _UNWATCHED_POLL_SECONDS)
            try:
                self._poll()
                self.after_poll()
                reported = ""
            except Exception as error:
                if repr(error) != reported:
                    reported = repr(error)
                    self._conversation.emit(Notice(explained(error, "watching other processes"), "error"))

    def _poll(self, arriving: bool = False) -> None:
        """Pick up what other processes have done."""
        self._conversation.store.tend()
        self._save_replies()
        self._conversation.catch_up()
        if self._closing:
            return
        if not self._working:
            self._poll_as_follower(arriving)
        elif self._store.holds():
            self._handle(self._new_commands())
        else:  # the claim has been lost
            self._room.handle(Stop())

    def _poll_as_follower(self, arriving: bool) -> None:
        activity = self._store.activity()
        if activity.elsewhere:
            self._follower.show_streams()
            self._set_activity(activity)
            return
        was_elsewhere = self.activity.elsewhere
        abandoned = self._store.abandoned()
        if abandoned or activity.busy or self._store.commands():
            # The claim is a dead process's, or our own: a sweep's, or from when the store was failing.
            # Or the owner has quit with a follower's command undone.
            if self._store.claim():
                if abandoned and was_elsewhere:
                    self._conversation.emit(Notice("The process that ran this has gone.", "warning"))
                self._take_over()
            return
        if was_elsewhere or arriving:
            stopped = self._store.last_stop()
            if stopped:
                self._conversation.emit(stopped)
        self._set_activity(activity)
