"""One agent's reply, from its empty row to its last word: retries, checkpoints and the final status."""

import asyncio
import time
from contextlib import aclosing

from msgspec.structs import replace

from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.errors import ProviderError, StoreError
from chatlab_tui.core.events import Notice
from chatlab_tui.core.history.checkpoints import chunk_between
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Message, Status
from chatlab_tui.core.prompts.planning import plan_request
from chatlab_tui.core.prompts.trimming import request_tokens
from chatlab_tui.core.prompts.views import build_request
from chatlab_tui.core.replies import call
from chatlab_tui.core.replies.attempt import Attempt
from chatlab_tui.core.requests import Delta, Finish, Models, Profile
from chatlab_tui.core.usage import Spend, Usage
from chatlab_tui.text import well_formed

FRAME_SECONDS = 0.085
CHECKPOINT_SECONDS = 0.4
_UNWATCHED_SECONDS = 0.8  # between checkpoints, where there are no frames to draw
_EMPTY_RETRIES = 1
_OVERFLOW_RETRIES = 6


class ReplyWriter:
    """Fills in `row`, a streaming message that is already stored. Cancelling `write` stops the reply."""

    def __init__(
        self,
        conversation: Conversation,
        models: Models,
        row: Message,
        base: int,
        system: str | None,
        prompt_limits: dict[str, int],
    ) -> None:
        """The agent sees the history up to `base`. `system` stands in for its own prompt."""
        assert row.generation
        self.message, self._blank = row, row.generation
        self.spend = Spend()
        self._conversation, self._models = conversation, models
        self._base, self._system = base, system
        self._prompt_limits = prompt_limits  # by model; shared, so that one overflow teaches later turns
        self._attempt: Attempt | None = None
        self._notice = ""
        self._saved = row
        self._frame: asyncio.TimerHandle | None = None
        self._checkpoint: asyncio.TimerHandle | None = None
        self._last_frame = self._writing_seconds = 0.0
        self._warned_of_store = False

    @property
    def _agent(self) -> Speaker:
        agent = self._conversation.setup.speaker(self.message.speaker)
        return replace(
            agent, model=self._blank.model, system=agent.system if self._system is None else self._system
        )

    async def write(self) -> None:
        """Leaves the ended reply in `message`, for the caller to store."""
        status: Status = "stopped"
        notice = ""
        try:
            async with asyncio.timeout(call.MAX_REPLY_SECONDS):
                status, notice = await self._until_answered()
        except TimeoutError:
            status, notice = "interrupted", f"{self._agent.name}: the reply did not end in time."
        except ProviderError as error:
            status = "interrupted" if self._attempt and self._attempt.size else "failed"
            notice = f"{self._agent.name}: {error}"
        except Exception:
            status = "failed"
            raise
        finally:
            for timer in (self._frame, self._checkpoint):
                if timer:
                    timer.cancel()
            self._count_attempt()
            self._notice = notice
            self.message = replace(self._snapshot(final=True), status=status)

    def abandon(self) -> None:
        self.message = replace(self.message, status="stopped")

    async def _until_answered(self) -> tuple[Status, str]:
        agent = self._agent
        if not agent.model:
            raise ProviderError("setup", "no model is set. Choose one in the agent's settings.")
        profile = await self._models.profile(agent.model)
        failures = overflows = empties = 0
        while True:
            attempt = self._begin(profile)
            try:
                if not await self._stream(attempt):
                    return "truncated", f"{agent.name}: cut off after {call.MAX_REPLY:,} characters."
            except ProviderError as error:
                if attempt.size:
                    raise
                if error.fault == "overflow" and overflows < _OVERFLOW_RETRIES:
                    overflows += 1
                    self._shrink(attempt, profile, error)
                    continue
                if (wait := call.retry_wait(error, failures)) is None:
                    raise
                failures += 1
                self._announce(f"Retry {failures} of {call.MAX_RETRIES} in {wait:.0f} s. {error}")
                await asyncio.sleep(wait)
                continue
            status, notice, worth_repeating = attempt.classify(agent.name)
            if not worth_repeating or empties == _EMPTY_RETRIES:
                return status, notice
            empties += 1
            self._announce(f"{notice} Asking once more.")

    def _begin(self, profile: Profile) -> Attempt:
        self._count_attempt()
        self._attempt = self._plan(profile)
        return self._attempt

    def _plan(self, profile: Profile) -> Attempt:
        """Read afresh for each try: a message may have been edited or purged during a wait."""
        conversation = self._conversation
        conversation.catch_up()
        agent, setup, history = self._agent, conversation.setup, conversation.history(self._base)
        limit = self._prompt_limits.get(agent.model)
        recipe = plan_request(history, agent, setup, profile, conversation.position, limit)
        cache_key = f"{conversation.store.id}-{agent.id}"
        return Attempt(build_request(history, agent, setup, recipe, cache_key), recipe, agent, setup)

    def _shrink(self, attempt: Attempt, profile: Profile, error: ProviderError) -> None:
        model, sent = self._agent.model, request_tokens(attempt.request)
        known = self._prompt_limits.get(model)
        self._prompt_limits[model] = int(0.7 * min(sent, error.context_window or sent, known or sent))
        if self._plan(profile).request == attempt.request:
            # Nothing more can go, so this failure says nothing about how long a history may be.
            del self._prompt_limits[model]
            advice = "Shorten the last message, the pinned ones or the system prompt."
            raise ProviderError("overflow", f"{error} {advice}")
        self._announce("The history is too long for this model. Trimming it and trying again.")

    async def _stream(self, attempt: Attempt) -> bool:
        """False if the reply had to be cut off."""
        async with aclosing(self._models.stream(attempt.request)) as events:
            async for event in events:
                if isinstance(event, Delta):
                    attempt.take(event)
                    self._notice = ""
                    if attempt.size > call.MAX_REPLY:
                        return False
                    self._touch()
                elif isinstance(event, Usage):
                    attempt.reported = event
                elif isinstance(event, Finish):
                    attempt.finish = event
                else:
                    self._notice = event.notice
                    self._touch()
        return True

    def _count_attempt(self) -> None:
        if self._attempt and (usage := self._attempt.usage()):
            self.spend += Spend.of(usage, self._models.price(self._agent.model, usage))
            self._writing_seconds += self._attempt.writing_seconds()

    def _announce(self, notice: str) -> None:
        self._notice = notice
        self._show()

    def _touch(self) -> None:
        """Tokens only mark the reply as changed; it is shown and saved at its own pace."""
        if self._frame is None:
            wait = max(0, self._last_frame + FRAME_SECONDS - time.monotonic())
            wait = wait if self._conversation.watched else _UNWATCHED_SECONDS
            self._frame = asyncio.get_running_loop().call_later(wait, self._show)

    def _show(self) -> None:
        if self._frame:
            self._frame.cancel()
        self._frame, self._last_frame = None, time.monotonic()
        self.message = self._snapshot(final=False)
        self._conversation.show(self.message)
        if not self._conversation.watched:
            self._save()
        elif self._checkpoint is None:
            self._checkpoint = asyncio.get_running_loop().call_later(CHECKPOINT_SECONDS, self._save)

    def _save(self) -> None:
        self._checkpoint = None
        store, now, saved = self._conversation.store, self.message, self._saved
        assert now.generation and saved.generation
        try:
            with store.transaction(durable=False):
                if now.generation.recipe != saved.generation.recipe:
                    # So that the request of a reply that a crash interrupts can still be inspected.
                    bare = replace(self._blank, recipe=now.generation.recipe)
                    store.update(replace(store.message(now.id), generation=bare))
                store.add_chunk(chunk_between(saved, now))
            self._saved = now
        except StoreError as error:
            if not self._warned_of_store:
                self._warned_of_store = True
                self._conversation.emit(Notice(f"This reply is not being saved. {error}", "error"))

    def _snapshot(self, final: bool) -> Message:
        row = self._conversation.live.get(self.message.id, self.message)
        reply = replace(self._blank, notice=well_formed(self._notice))
        if not (attempt := self._attempt):
            return replace(row, generation=reply)
        cleaned = attempt.cleaned(final)
        reply = replace(
            reply, raw=attempt.raw, reasoning=cleaned.reasoning, cut_at=cleaned.cut_at, recipe=attempt.recipe
        )
        if final:
            reply = replace(
                reply,
                finish=well_formed(attempt.finish.reason) if attempt.finish else "",
                usage=self.spend.usage if self.spend.requests else None,
                cost=None if self.spend.unpriced or not self.spend.requests else self.spend.cost,
                first_token_seconds=attempt.first_token_seconds,
                # Like the tokens, the writing time covers every try.
                seconds=round((attempt.first_token_seconds or 0) + self._writing_seconds, 3),
            )
        return replace(row, text=cleaned.text, generation=reply)
