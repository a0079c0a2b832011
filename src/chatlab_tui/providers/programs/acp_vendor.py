"""The kind `acp`. An agent keeps its own history, so it goes on only while that is still the true one."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import NamedTuple

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.requests import (
    Accepted,
    Delta,
    Finish,
    ModelInfo,
    Permission,
    Profile,
    Request,
    RequestMessage,
    StreamEvent,
    Waiting,
)
from chatlab_tui.core.tool_types import ToolCall
from chatlab_tui.providers.programs.acp_agent import DEFAULT_MODEL, Agent
from chatlab_tui.providers.programs.process import check_installed

MAX_IDLE = 8  # processes that wait for their next turn
_EARLIER = "This conversation has already begun. Your own turns in it so far are marked as yours."


class _Idle(NamedTuple):
    agent: Agent
    request: Request  # the last that it answered
    reply: str

    def can_go_on(self, request: Request) -> bool:
        was, history = self.request, (*self.request.messages, RequestMessage("assistant", self.reply))
        same_part = (was.model, was.system, was.folder) == (request.model, request.system, request.folder)
        return self.agent.alive and same_part and request.messages[:-1] == history


def _opening(system: str, messages: Sequence[RequestMessage]) -> str:
    """The protocol has no place for past turns, and few agents take a system prompt."""
    *past, last = messages
    tags = {"user": "others", "assistant": "you"}
    turns = [f"<{tags[message.role]}>\n{message.content}\n</{tags[message.role]}>" for message in past]
    return "\n\n".join(filter(None, (system, _EARLIER * bool(past), *turns, last.content)))


def _as_words(text: str) -> str:
    """An agent would take a leading slash, which another model may have written, as a command."""
    return f"Message: {text}" if text.lstrip().startswith("/") else text


class AcpVendor:
    def __init__(self, name: str, provider: Provider) -> None:
        check_installed(name, provider)
        self._name, self._provider = name, provider
        self._idle: dict[str, _Idle] = {}  # by cache key, the least recently used first
        self._closing: set[asyncio.Task[None]] = set()

    def profile(self, model_id: str) -> Profile:
        return Profile(program=True, schema=False, takes_temperature=False)

    async def stream(self, model_id: str, request: Request) -> AsyncGenerator[StreamEvent, None]:
        idle = self._idle.pop(request.cache_key, None)
        if idle and not idle.can_go_on(request):
            self._dismiss(idle.agent)
            idle = None
        agent, said, calls, whole = idle.agent if idle else Agent(self._name, self._provider), "", {""}, False
        try:
            if not idle:
                yield Waiting(f"Starting {self._name}…")
                await agent.start(model_id, request.folder)
            yield Accepted()
            text = request.messages[-1].content if idle else _opening(request.system, request.messages)
            async with aclosing(agent.prompt(_as_words(text))) as events:
                async for event in events:
                    call = event.call if isinstance(event, Permission) else event
                    if isinstance(call, ToolCall) and call.id not in calls:  # only the last text is its reply
                        said, calls = "", calls | {call.id}
                    said += event.text if isinstance(event, Delta) else ""
                    whole = isinstance(event, Finish) and event.kind == "complete"
                    yield event
        finally:
            if whole and request.continued and request.cache_key not in self._idle:
                self._idle[request.cache_key] = _Idle(agent, request, said.strip())
            else:
                self._dismiss(agent)
            if len(self._idle) > MAX_IDLE:
                self._dismiss(self._idle.pop(next(iter(self._idle))).agent)

    def _dismiss(self, agent: Agent) -> None:
        """In the background, so that Stop does not wait for it."""
        self._closing.add(task := asyncio.create_task(agent.close()))
        task.add_done_callback(self._closing.discard)

    async def list_models(self) -> list[ModelInfo]:
        agent = Agent(self._name, self._provider)
        try:
            await agent.start(DEFAULT_MODEL, "")
            return agent.models
        finally:
            self._dismiss(agent)

    async def close(self) -> None:
        while self._idle:
            self._dismiss(self._idle.popitem()[1].agent)
        await asyncio.gather(*self._closing)
