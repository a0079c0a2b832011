"""chatlab's side of the Agent Client Protocol: what an agent reports and asks, as a stream's events."""

import asyncio
from typing import Any

from acp import schema
from msgspec.structs import replace

from chatlab_tui.config.api_keys import redact
from chatlab_tui.config.programs import is_allowed
from chatlab_tui.config.providers import Provider
from chatlab_tui.core.requests import Bill, Delta, Permission, StreamEvent
from chatlab_tui.core.tool_types import CallState, ToolCall
from chatlab_tui.providers.dialects.base import as_json

_STATES: dict[str | None, CallState] = {"completed": "done", "failed": "failed"}
_Report = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


class Listener:
    """It offers the agent no files and no terminal of chatlab's."""

    def __init__(self, name: str, provider: Provider) -> None:
        self._name, self._allow = name, provider.allow or ()
        self.events: asyncio.Queue[StreamEvent | None] | None = None  # of the turn in progress
        self.has_refused = False
        self._calls: dict[str, ToolCall] = {}
        self._printed: dict[str, str] = {}  # by call
        self._message_id: str | None = None
        self._cost = self._cost_before = 0.0  # the agent gives its session's total

    def begin_turn(self) -> asyncio.Queue[StreamEvent | None]:
        self.events, self._calls, self._cost_before = asyncio.Queue(), {}, self._cost
        self._printed, self._message_id = {}, None
        return self.events

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if self.events is None:
            return
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                is_another = self._message_id and update.message_id not in (None, self._message_id)
                self.events.put_nowait(Delta(f"\n\n{text}" if is_another else text))
                self._message_id = update.message_id or self._message_id
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self.events.put_nowait(Delta(reasoning=text))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self.events.put_nowait(self._updated(update))
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=total)) if (
                self._cost < total < 1e6
            ):
                self._cost = total
                self.events.put_nowait(Bill(total - self._cost_before, so_far=True))

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Never "always", which an agent would write into its own settings."""
        call = self._updated(tool_call)
        granted = is_allowed(call.deed, self._allow)
        if self.events is not None and not granted:
            answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
            self.events.put_nowait(
                Permission(call, lambda given: None if answer.done() else answer.set_result(given))
            )
            granted = await answer
        self.has_refused |= not granted
        wanted = "allow_once" if granted else "reject_once"
        if option := next((option for option in options if option.kind == wanted), None):
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _updated(self, report: _Report) -> ToolCall:
        """A report holds only what has changed."""
        key = report.tool_call_id
        call = self._calls.get(key) or ToolCall(id=key, name="", kind=f"{self._name}/other", state="running")
        self._printed[key] = self._printed.get(key, "") + _terminal_output(report)
        shown = "\n".join(filter(None, map(_as_text, report.content or ())))
        call = replace(
            call,
            name=redact(report.title or call.name or report.kind or "a tool"),
            kind=f"{self._name}/{report.kind}" if report.kind else call.kind,
            arguments=redact(as_json(report.raw_input)) if report.raw_input else call.arguments,
            state=_STATES.get(report.status, call.state),
        )
        if call.state == "running":  # what it shows meanwhile is what it means to do, such as a diff
            call = replace(call, arguments=call.arguments or redact(shown))
        elif result := shown or self._printed[key] or (report.raw_output and as_json(report.raw_output)):
            call = replace(call, result=redact(result))
        self._calls[key] = call
        return call


def _terminal_output(report: _Report) -> str:
    """Codex sends what a command prints in an extension of its own."""
    match report.field_meta:
        case {"terminal_output_delta": {"data": str(text)}}:
            return text
    return ""


def _as_text(content: object) -> str:
    match content:
        case schema.ContentToolCallContent(content=schema.TextContentBlock(text=text)):
            return text
        case schema.FileEditToolCallContent():
            return f"{content.path}:\n{content.new_text}"
    return ""
