"""The tools of one reply: whether a call may run, running it, and the record of each."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.errors import ToolError, did_you_mean
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Message
from chatlab_tui.core.replies.attempt import Attempt, cut_result
from chatlab_tui.core.replies.consent import Consents
from chatlab_tui.core.replies.tool_offer import Offer
from chatlab_tui.core.requests import Request
from chatlab_tui.core.tool_types import NoResult, Source, Step, ToolCall, ToolUse

MAX_STEPS = 20  # requests for one reply
MAX_CALLS = 16  # in one step
_LAST_STEP = "\n\n[No more calls are possible in this reply. Answer with what you have.]"
_NOT_AGAIN = "[Not run again: you made this call before your reply was cut off. It gave:]"
_DENIED = "The user refused this call."
_NOBODY = "This call needs the user's consent, and nobody can give it now. It was not run."


class ToolSteps:
    def __init__(
        self, conversation: Conversation, row: Message, consents: Consents, record: Callable[[], None]
    ) -> None:
        """`record` shows the reply as it stands and stores it for good, or raises."""
        self._conversation, self._row, self._consents, self._record = conversation, row, consents, record
        self.offer = Offer()
        self.made_before: list[ToolCall] = []  # by replies that were cut off, which this one takes up
        self._steps: list[Step] = []
        self._sources: list[Source] = []
        self._taken: Attempt | None = None  # the last whose steps are among these

    def use(self, current: Attempt | None) -> ToolUse | None:
        """So far, with what the vendor or the program has done by itself in the `current` attempt."""
        steps, sources = self._steps, self._sources
        if current and current is not self._taken:
            steps, sources = [*steps, *current.steps], [*sources, *current.sources]
        if not (steps or sources or self.offer.missing):
            return None
        cited = {source.url: source for source in sources}
        return ToolUse(steps=tuple(steps), sources=tuple(cited.values()), missing=self.offer.missing)

    async def run(self, attempt: Attempt) -> Request | None:
        """Make the calls that it asks for, in order. Gives the next request, or None if none may follow."""
        request, exchange = attempt.request, attempt.exchange
        assert exchange
        self._steps += [*attempt.steps, Step(text=attempt.set_text_aside(), calls=exchange.calls)]
        self._sources, self._taken = [*self._sources, *attempt.sources], attempt
        if request.must_answer:
            return None
        for index, call in enumerate(exchange.calls):
            try:
                if index >= MAX_CALLS:
                    raise ToolError(f"Not run: one step may make {MAX_CALLS} calls.")
                await self._call(index, call)
            except NoResult as error:
                self._set(index, call.without_result(cut_result(str(error))))
            except ToolError as error:
                self._set(index, replace(call, state="failed", result=cut_result(str(error))))
        self._record()
        calls, is_last = self._steps[-1].calls, len(request.exchanges) + 2 >= MAX_STEPS
        if is_last and calls:  # said in words too, because some servers ignore `tool_choice`
            calls = (*calls[:-1], replace(calls[-1], result=calls[-1].result + _LAST_STEP))
        exchanges = (*request.exchanges, replace(exchange, calls=calls))
        return replace(request, exchanges=exchanges, must_answer=is_last)

    async def _call(self, index: int, call: ToolCall) -> None:
        if (tool := self.offer.tools.get(call.name)) is None:
            raise ToolError(f"There is no such tool. {did_you_mean(call.name, self.offer.tools)}".strip())
        arguments = _arguments(call)
        for made in self.made_before:
            if made.name == call.name and made.may_have_run and _same(made, arguments):
                self.made_before.remove(made)  # a model that has read this and asks again means it
                result = f"{_NOT_AGAIN}\n{made.ended().result.removeprefix(_NOT_AGAIN).lstrip()}"
                self._set(index, replace(call, state="done", result=result))
                return
        place = _count(self._steps[:-1]) + index
        if not tool.allowed and (refusal := await self._refusal(call, place, lambda c: self._set(index, c))):
            self._set(index, replace(call, state="refused", result=refusal))
            return
        self._set(index, replace(call, state="running"))
        self._record()  # first, so that no call ever runs without a trace
        self._set(index, replace(call, state="done", result=cut_result(await tool.run(arguments))))

    def _set(self, index: int, call: ToolCall) -> None:
        step = self._steps[-1]
        self._steps[-1] = replace(step, calls=(*step.calls[:index], call, *step.calls[index + 1 :]))

    async def permit(self, attempt: Attempt, call: ToolCall) -> bool:
        """Whether a program may make this call of its own."""
        attempt.take(replace(call, state="waiting"))
        ids = [made.id for step in attempt.steps for made in step.calls]
        refusal = await self._refusal(call, _count(self._steps) + ids.index(call.id), attempt.take)
        attempt.take(replace(call, state="refused" if refusal else "running", result=refusal))
        self._record()
        return not refusal

    async def _refusal(self, call: ToolCall, place: int, note: Callable[[ToolCall], None]) -> str:
        """Why it may not run; empty if it may."""
        conversation = self._conversation
        conversation.catch_up()
        if call.subject in conversation.setup.access.allowed:
            return ""
        # A question would show a person who plays what another player is doing.
        is_secret = self._row.part and any(agent.player for agent in conversation.setup.agents)
        if is_secret or not self._consents.can_ask:
            return _NOBODY
        note(replace(call, state="waiting"))
        self._record()
        answer = await self._consents.ask(self._row.id, place, call.subject)
        if answer == "conversation":
            with conversation.writing():
                access = conversation.setup.access
                allowed = tuple(dict.fromkeys((*access.allowed, call.subject)))
                conversation.change("setup", access=replace(access, allowed=allowed))
        return {None: _NOBODY, "no": _DENIED}.get(answer, "")


def _arguments(call: ToolCall) -> dict[str, object]:
    try:
        return msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, object])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolError(f"The arguments must be a JSON object: {error}.") from None


def _same(made: ToolCall, arguments: dict[str, object]) -> bool:
    try:
        return _arguments(made) == arguments
    except ToolError:  # an imported call may hold anything
        return False


def _count(steps: Sequence[Step]) -> int:
    return sum(len(step.calls) for step in steps)
