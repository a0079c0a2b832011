"""The orchestrator. The UI, `chatlab run` and experiments all drive a conversation through a Room."""

import asyncio
from collections import deque
from contextlib import suppress
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from chatlab_tui.core.cast import split_model
from chatlab_tui.core.commands import Ask, Command, Pass, Pause, Regenerate, Start, Stop, WhatIf
from chatlab_tui.core.errors import ChatlabError, InputError, StoreError
from chatlab_tui.core.events import Activity, ActivityChanged, Event, MessageChanged, Notice, RunStopped
from chatlab_tui.core.history.changes import UndoStep
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.following import Follower, recover
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.history.store import ConversationStore
from chatlab_tui.core.replies.rounds import ReplySpec, Rounds
from chatlab_tui.core.requests import Models
from chatlab_tui.core.running import what_if
from chatlab_tui.core.running.runner import Runner

POLL_SECONDS = 0.2
_UNWATCHED_POLL_SECONDS = 1.0
Job = Ask | Regenerate | WhatIf


class Room:
    """Use as `async with`, on one event loop. Only `reader` is for other threads.

    A room drives the conversation only while it has work. While another process does, it follows,
    and passes its commands on through the store.
    """

    def __init__(self, store: ConversationStore, models: Models, watched: bool = True) -> None:
        """Hundreds of rooms that are not `watched` can share a core: they draw no frames, and poll less."""
        self.conversation = Conversation(store, watched)
        self.reader = Reader(self.conversation)
        self.models = models
        self.rounds = Rounds(self.conversation, models)
        self.activity = Activity()
        self._ownership = store.ownership
        self._runner = Runner(self.conversation, models, self.rounds, self._publish)
        self._follower = Follower(self.conversation)
        self._jobs: deque[Job] = deque()
        self._driver: asyncio.Task[None] | None = None
        self._work: asyncio.Task[None] | None = None
        self._stopping = self._closing = False
        self._last_post = store.next_id() - 1
        self.conversation.listeners.append(self._notice_posts)

    async def __aenter__(self) -> Self:
        with suppress(StoreError):  # a read-only database can still be read
            self._poll(arriving=True)
        self._watcher = asyncio.create_task(self._watch())
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._watcher.cancel()
        self._closing = True
        if self._driver:
            self._handle(Stop())
            await self.idle()
        with suppress(StoreError):  # what is left in `rounds.unsaved` is for the caller to rescue
            self.rounds.save()

    @property
    def driving(self) -> bool:
        return self._driver is not None

    @property
    def paused_on_request(self) -> bool:
        stopped = self._runner.stopped
        return stopped is not None and stopped.reason == "user" and stopped.run.state == "paused"

    def set_human_present(self, present: bool) -> None:
        """With no human present, a run pauses at the human's seat instead of waiting for ever."""
        self._runner.human_present = present
        self._runner.wake.set()

    async def idle(self) -> None:
        """Returns when this room has nothing in hand."""
        while self._driver:
            await asyncio.wait([self._driver])

    async def run(self, turns: int | None = None) -> RunStopped:
        """Run to the end, and say why it came."""
        self.send(Start(turns))
        if not self._driver:
            raise InputError("This conversation is already running in another process.")
        await self.idle()
        assert self._runner.stopped
        return self._runner.stopped

    def send(self, command: Command) -> None:
        if isinstance(command, WhatIf):
            what_if.check(command, self.conversation.setup)
        elif isinstance(command, Regenerate):
            if command.model:
                split_model(command.model)
            # Queued, it would take whatever is posted meanwhile off the transcript.
            if any(row.id != command.message for row in self.conversation.store.unfinished()):
                raise InputError("Another reply is being written. Wait for it, or stop it, first.")
        if not self._driver:
            with self.conversation.store.transaction(durable=False):
                if not self._ownership.claim():
                    if isinstance(command, WhatIf):
                        raise InputError("Another process is running this conversation. Pause it first.")
                    self._ownership.forward(command)
                    return
            self._take_over()
        self._handle(command)

    def _take_over(self) -> None:
        self._driver = asyncio.create_task(self._drive())
        run, self._runner.stopped = self._ownership.activity().run, None
        self._runner.run = run and replace(run, state="paused")
        recover(self.conversation)

    def _handle(self, command: Command) -> None:
        if isinstance(command, Start):
            self._end_stopped_run()
            self._runner.start(command.turns)
        elif isinstance(command, Pause):
            self._runner.pause()
        elif isinstance(command, Pass):
            self._runner.human_spoke()
        elif isinstance(command, Stop):
            self._jobs.clear()
            if self._work and not self._work.done():
                self._stopping = True  # the run ends once its reply is stored and counted
                self._work.cancel()
            else:
                self._runner.end("user", "Stopped.")
        else:
            if isinstance(command, Regenerate):
                self.rounds.stop(command.message)
            self._jobs.append(command)
            self._runner.wake.set()

    async def _drive(self) -> None:
        try:
            while self._jobs or self._runner.active or self._more_was_forwarded():
                self._publish()
                await self._do_next()
        finally:
            self._driver = None
            self._set_activity(Activity(self._runner.run))

    async def _do_next(self) -> None:
        runner = self._runner
        seconds = None if self._jobs else runner.seconds_left()  # what a human asked for is not on the clock
        self._work = work = asyncio.create_task(
            self._job(self._jobs.popleft()) if self._jobs else runner.step()
        )
        await asyncio.wait([work], timeout=seconds)
        if not work.done():  # out of time; the run's next step says so
            work.cancel()
            await asyncio.wait([work])
        if not work.cancelled() and (error := work.exception()):
            # Only the type of an unexpected error is shown: its text could hold anything.
            problem = (
                str(error) if isinstance(error, ChatlabError) else f"Internal error: {type(error).__name__}."
            )
            self._jobs.clear()
            if runner.active:
                runner.end("error", problem, resumable=True)
            else:
                self.conversation.emit(Notice(problem, "error"))
        self._end_stopped_run()

    def _end_stopped_run(self) -> None:
        if self._stopping:
            self._stopping = False
            self._runner.end("user", "Stopped.")

    def _more_was_forwarded(self) -> bool:
        """Let go of the conversation, unless another process has just asked for something."""
        try:
            with self.conversation.store.transaction(durable=False):
                commands = [] if self._closing else self._ownership.take_commands()
                self._ownership.save_run(self._runner.run)
                if not commands and not self.rounds.unsaved:
                    self._ownership.release(self._runner.stopped)
        except StoreError:
            return False  # the watcher tries again
        for command in commands:
            self._handle(command)
        return bool(commands) and (bool(self._jobs) or self._runner.active or self._more_was_forwarded())

    async def _job(self, job: Job) -> None:
        conversation = self.conversation
        conversation.catch_up()
        if isinstance(job, WhatIf):
            await what_if.explore(job, conversation, self.models, self.rounds)
        elif isinstance(job, Ask):
            replies = await self.rounds.reply([ReplySpec(agent) for agent in job.agents], job.audience)
            self._runner.count(replies if job.audience is None else [])  # a whisper takes nobody's turn
        else:
            old = conversation.store.message(job.message)
            agent = conversation.setup.speaker(job.agent or old.speaker)
            if agent.human or agent.removed:
                raise InputError(f"{agent.name} is not an agent in the cast. Name one to write this instead.")
            step = UndoStep(job.author, "regeneration")
            await self.rounds.reply([ReplySpec(agent.id, job.model)], old.audience, beside=(old, step))

    def _notice_posts(self, event: Event) -> None:
        if isinstance(event, MessageChanged) and event.message.id > self._last_post:
            self._last_post = event.message.id
            if event.message.generation is None and event.message.audience is None and event.on_path:
                self._runner.human_spoke()

    def _publish(self) -> None:
        activity = Activity(self._runner.run, busy=True)
        if activity != self.activity:
            if activity.run != self.activity.run:
                with suppress(StoreError):  # progress for onlookers; the next reply reports a failing store
                    self._ownership.save_run(activity.run)
            self._set_activity(activity)

    def _set_activity(self, activity: Activity) -> None:
        if activity != self.activity:
            self.activity = activity
            self.conversation.emit(ActivityChanged(activity))

    async def _watch(self) -> None:
        reported = ""
        while True:
            await asyncio.sleep(POLL_SECONDS if self.conversation.watched else _UNWATCHED_POLL_SECONDS)
            try:
                self._poll()
                reported = ""
            except ChatlabError as error:
                if str(error) != reported:
                    reported = str(error)
                    self.conversation.emit(Notice(reported, "error"))

    def _poll(self, arriving: bool = False) -> None:
        """Pick up what other processes have done."""
        self.rounds.save()
        self.conversation.catch_up()
        if self._driver:
            for command in self._ownership.take_commands() if self._ownership.holds() else [Stop()]:
                self._handle(command)
            return
        activity = self._ownership.activity()
        if activity.elsewhere:
            self._follower.show_streams()
        elif activity.busy or self._ownership.abandoned():
            # The claim is a dead process's, or our own from when the store was failing.
            with self.conversation.store.transaction(durable=False):
                claimed = self._ownership.claim()
            if claimed:
                if self.activity.elsewhere:
                    self.conversation.emit(Notice("The process that ran this has gone.", "warning"))
                self._take_over()
            return
        elif (self.activity.elsewhere or arriving) and (stopped := self._ownership.last_stop()):
            self.conversation.emit(stopped)
        self._set_activity(activity)
