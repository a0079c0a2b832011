"""One agent's reply, from its empty row to its last word: its frames, its checkpoints and its status."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import get_args

from msgspec.structs import replace

from chatlab_tui.core.attachments import MediaKind, amount
from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.errors import Fault, ProviderError, StoreError
from chatlab_tui.core.events import Notice
from chatlab_tui.core.games.replies import as_lines
from chatlab_tui.core.history.checkpoints import chunk_between
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Message, Status
from chatlab_tui.core.prompts.planning import attached_kinds, build_request, plan_request
from chatlab_tui.core.prompts.trimming import estimate_tokens
from chatlab_tui.core.prompts.views import RENDERERS
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.replies import call
from chatlab_tui.core.replies.attempt import Attempt
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.replies.cleaning import Cleaner, LabelForm
from chatlab_tui.core.replies.tool_offer import offer_for
from chatlab_tui.core.replies.tool_steps import MAX_STEPS, ToolSteps
from chatlab_tui.core.requests import Profile, Request
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import well_formed

FRAME_SECONDS = 0.085
CHECKPOINT_SECONDS = 0.4
_UNWATCHED_SECONDS = 0.8  # between checkpoints, where there are no frames to draw
_ROOM_FOR_RESULTS = 30_000  # tokens that an agent with tools keeps free, up to a third of its window
_STATUS_BY_FAULT: dict[Fault, Status] = {"budget": "stopped", "declined": "refused"}


class ReplyWriter:
    """Fills in `row`, a streaming message that is already stored. Cancelling `write` stops the reply."""

    def __init__(
        self,
        conversation: Conversation,
        row: Message,
        base: int,
        system: str | None,
        resumes: Message | None,
        on_spend: Callable[[Spend], None],
    ) -> None:
        """The agent sees the path up to `base`. `system` stands in for its own prompt."""
        assert row.generation
        self.message, self._blank = row, row.generation
        self.spend = Spend()
        self._conversation, self._base, self._system = conversation, base, system
        self._resumes = resumes
        self._on_spend = on_spend
        self._cost_approved = False
        self._attempts: list[Attempt] = []
        self._recipe: Recipe | None = None  # of the last attempt
        self._tools: ToolSteps | None = None
        self._next: Request | None = None  # once a step has been taken
        self._answered: list[Attempt] = []  # the steps before the last attempt
        self._notice = ""
        self._saved = row
        self._frame: asyncio.TimerHandle | None = None
        self._checkpoint: asyncio.TimerHandle | None = None
        self._last_frame = 0.0
        self._warned_of_store = False

    @property
    def _agent(self) -> Speaker:
        agent = self._conversation.setup.speaker(self.message.speaker)
        system = agent.system if self._system is None else self._system
        return replace(agent, model=self._blank.model, system=system)

    async def write(self, caller: Caller) -> None:
        """Leaves the ended reply in `message`, for its round to store."""
        status: Status = "stopped"
        notice, model = "", self._blank.model
        try:
            if not model:
                raise ProviderError("setup", "no model is set. Choose one in the agent's settings.")
            status, notice = await self._take_steps(caller)
        except ProviderError as error:
            begun = bool(self._next or (self._attempts and self._attempts[-1].size))
            status = _STATUS_BY_FAULT.get(error.fault, "interrupted" if begun else "failed")
            notice, self._blank = f"{self._agent.name}: {error}", replace(self._blank, fault=error.fault)
            if error.fault == "overflow":
                notice += f" {self._how_to_shorten()}"
        except Exception:
            status = "failed"
            raise
        finally:
            for timer in (self._frame, self._checkpoint):
                if timer:
                    timer.cancel()
            self._notice = notice
            self.message = replace(self._snapshot(final=True), status=status)

    async def _take_steps(self, caller: Caller) -> tuple[Status, str]:
        model, prepare = self._blank.model, partial(self._prepare, caller)
        self._tools = tools = ToolSteps(self._conversation, self.message, caller.consents, self._record)
        if self._agent.tools:
            profile, folder = await caller.profile(model), self._conversation.setup.access.folder
            slow = asyncio.get_running_loop().call_later(1, self._changed, "Starting its tools…")
            try:
                tools.offer = await offer_for(self._agent, profile, caller.find_tools, folder)
            finally:
                slow.cancel()
            self._changed("")
        while True:
            attempt = await caller.call(model, prepare, self._count, self._changed, self._objection)
            if not attempt.exchange:
                return _classify(attempt, self._agent.name)[:2]
            self._notice, self._next = "", await tools.run(attempt)
            if self._next is None:
                return "truncated", f"{self._agent.name} was still calling tools after {MAX_STEPS} steps."
            self._answered.append(attempt)

    def _how_to_shorten(self) -> str:
        if self._next:
            return "The tools' results filled its window. Ask for less at a time."
        kept = self._conversation.path(self._base).kept()
        if files := [file for m in kept if m.reaches(self.message.speaker) for file in m.attachments]:
            largest = max(files, key=lambda file: file.media_tokens).name
            return (
                f"Files are never trimmed ({amount(files)}). Remove some, such as {largest}, with /unattach."
            )
        return "Shorten the last message, the pinned ones or the system prompt."

    def abandon(self) -> None:
        self.message = replace(self.message, status="stopped")

    def _prepare(self, caller: Caller, profile: Profile, learnt: int | None) -> Attempt:
        """After a step the request only grows, because a vendor's signatures cover all that came before."""
        request, agent = self._next or self._plan(caller, profile, learnt), self._agent
        recipe = self._recipe
        assert recipe and self._tools
        shown: LabelForm = "none" if recipe.view == "direct" else "bare" if recipe.playscript else "brackets"
        others = [name for key, name in self._conversation.setup.labels.items() if key != agent.id]
        self._attempts.append(attempt := Attempt(request, Cleaner(agent.name, others, shown)))
        attempt.permit = partial(self._tools.permit, attempt)
        if self._next is None and caller.consents.can_ask:
            attempt.confirm_cost = partial(self._confirm_cost, caller)
        return attempt

    async def _confirm_cost(self, caller: Caller, problem: str) -> bool:
        if not self._cost_approved:  # a retry does not ask again
            # Shown on the loop's next pass, by when the question is there for the screen to find.
            asyncio.get_running_loop().call_soon(self._changed, "Waiting for you to approve its cost…")
            self._cost_approved = await caller.consents.ask_about_cost(self.message.id, problem)
            self._changed("")
        return self._cost_approved

    def _plan(self, caller: Caller, profile: Profile, learnt: int | None) -> Request:
        """Read afresh for each try: a message may have been edited or purged during a wait."""
        conversation = self._conversation
        conversation.catch_up()
        agent, setup, path = self._agent, conversation.setup, conversation.path(self._base)
        if specs := self._tools.offer.specs if self._tools else ():
            profile = replace(profile, playscript=False)  # whose prefill leaves no place for a call
            if window := agent.context_tokens or profile.context_window:
                room = min(estimate_tokens(str(specs)) + _ROOM_FOR_RESULTS, window // 3)
                agent = replace(agent, context_tokens=window - room)
        recipe = plan_request(path, agent, setup, profile, conversation.position, learnt, self.message.part)
        self._recipe = recipe = replace(recipe, tools=specs) if specs and not recipe.constraint else recipe
        if self._tools:
            cut_off = filter(None, (*map(path.message, recipe.cut_off), self._resumes))
            self._tools.made_before = [made for reply in cut_off for made in reply.calls]
        kinds = attached_kinds(path.kept(), agent.id) - {*recipe.media}
        self._blank = replace(
            self._blank, unseen=tuple(kind for kind in get_args(MediaKind) if kind in kinds)
        )
        if agent.temperature is not None and not profile.takes_temperature:
            warning = f"{agent.model} takes no temperature, so {agent.name}'s is left out."
            if warning not in caller.mentioned:
                caller.mentioned.add(warning)
                conversation.emit(Notice(warning, "warning"))
        return replace(
            build_request(path, agent, setup, recipe),
            cache_key=f"{conversation.store.id}-{agent.id}",
            continued=recipe.view != "script",  # whose one message is rewritten at each turn
            tools=recipe.tools,
            folder=setup.access.folder,
        )

    def _count(self, spend: Spend) -> None:
        self.spend += spend
        self._on_spend(spend)

    def _objection(self, attempt: Attempt) -> str:
        if attempt.exchange or attempt.steps:  # a program would make its calls a second time
            return ""
        _, notice, worth_repeating = _classify(attempt, self._agent.name)
        return notice if worth_repeating else ""

    def _changed(self, notice: str) -> None:
        self._notice = notice
        if notice:
            self._show()
        else:
            self._touch()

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
        try:
            self._store(durable=False)
        except StoreError as error:
            if not self._warned_of_store:
                self._warned_of_store = True
                self._conversation.emit(Notice(f"This reply is not being saved. {error}", "error"))

    def _record(self) -> None:
        self.message = self._snapshot(final=False)
        self._store(durable=True)
        self._conversation.show(self.message)

    def _store(self, durable: bool) -> None:
        store, now, saved = self._conversation.store, self.message, self._saved
        assert now.generation and saved.generation
        with store.transaction(durable):
            if now.generation.recipe != saved.generation.recipe:
                # So that the request of a reply that a crash interrupts can still be inspected.
                bare = replace(self._blank, recipe=now.generation.recipe)
                store.update(replace(store.message(now.id), generation=bare))
            store.add_chunk(chunk_between(saved, now))
        self._saved = now

    def _snapshot(self, final: bool) -> Message:
        row = self._conversation.live.get(self.message.id, self.message)
        generation = replace(self._blank, notice=well_formed(self._notice))
        if not (self._attempts and self._recipe):
            return replace(row, generation=generation)
        attempt = self._attempts[-1]
        if not self._recipe.digest:  # hashed only now, so that the request did not wait for it
            self._recipe = replace(
                self._recipe, digest=RENDERERS[self._recipe.version].digest(attempt.request)
            )
        cleaned, use = attempt.cleaned(final), self._tools.use(attempt) if self._tools else None
        thoughts = [step.cleaned().reasoning for step in self._answered if step is not attempt]
        generation = replace(
            generation,
            raw=attempt.raw,
            reasoning="\n\n".join(filter(None, (*thoughts, cleaned.reasoning))),
            tool_use=use.ended() if use and final else use,
            cut_at=cleaned.cut_at,
            recipe=self._recipe,
        )
        if final:
            writing = sum(tried.writing_seconds for tried in self._attempts)  # of every try, like the tokens
            generation = replace(
                generation,
                finish=well_formed(attempt.finish.reason) if attempt.finish else "",
                usage=self.spend.usage if self.spend.requests else None,
                cost=None if self.spend.unpriced or not self.spend.requests else self.spend.cost,
                token_ratio=attempt.token_ratio,
                first_token_seconds=attempt.first_token_seconds,
                seconds=round((attempt.first_token_seconds or 0) + writing, 3),
            )
        if final and row.part and self._recipe.constraint == "schema":
            cleaned = replace(cleaned, text=as_lines(cleaned.text, row.part.form))
        return replace(row, text=cleaned.text, generation=generation)


def _classify(attempt: Attempt, name: str) -> tuple[Status, str, bool]:
    """For a stream that ended by itself: its status, a notice, and whether asking again may help."""
    cleaned, finish = attempt.cleaned(), attempt.finish
    if attempt.size > call.MAX_REPLY:
        return "truncated", f"{name}: cut off after {call.MAX_REPLY:,} characters.", False
    if finish is None:
        if not attempt.size:
            return "failed", f"{name}: the server ended its answer without sending anything.", False
        return "interrupted", f"{name}: the reply broke off, with no finish reason.", False
    if finish.kind == "refused":
        return (
            "refused",
            f"{name}: the model or its vendor declined ({finish.reason}). {finish.explanation}".strip(),
            False,
        )
    if finish.kind == "interrupted":
        status: Status = "interrupted" if attempt.size else "failed"
        return status, f"{name}: the server broke the reply off ({finish.reason}).", False
    if finish.kind == "failed":
        return "failed", f"{name}: the model ended abnormally ({finish.reason}).", False
    if cleaned.text:
        return finish.kind, "", False
    if cleaned.cut_at:
        advice = 'The raw reply is kept. Small models do better with the view "direct".'
        return "failed", f"{name} spoke only for {cleaned.cut_at}. {advice}", True
    if finish.kind == "truncated":
        cause = "on reasoning" if cleaned.reasoning else "before writing anything"
        return "truncated", f"{name} spent the output limit {cause}. Raise max_tokens.", False
    if cleaned.reasoning:
        return "failed", f"{name} wrote only reasoning, and no reply.", True
    return "failed", f"{name} wrote {'only a name' if attempt.raw.strip() else 'an empty reply'}.", True
