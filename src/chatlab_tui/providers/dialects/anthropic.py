"""Anthropic's Messages API."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.recipes import ModelSettings
from chatlab_tui.core.requests import Delta, Finish, FinishKind, ModelInfo, Profile, Request, StreamEvent
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.dialects.base import Body, Dialect, TextMessage, decode
from chatlab_tui.providers.http.faults import HttpError, quoted

DEFAULT_MAX_TOKENS = 8192  # the API needs one, and thinking spends it too
_FINISH_KINDS: dict[str, FinishKind] = {
    "end_turn": "complete",
    "stop_sequence": "complete",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
}


def _body(model_id: str, request: Request, provider: Provider) -> Body:
    settings = request.settings
    return {
        "model": model_id,
        "system": request.system or None,
        "messages": [TextMessage(message.role, message.content) for message in request.messages],
        "stream": True,
        "max_tokens": settings.max_tokens or DEFAULT_MAX_TOKENS,
        "cache_control": {"type": "ephemeral"},
        "temperature": settings.temperature,
        "output_config": {"effort": settings.effort} if settings.effort else None,
    }


def _models_page(data: bytes) -> tuple[list[ModelInfo], str]:
    page, notes = decode(data, _Page), {"deprecated": "deprecated"}
    models = [
        ModelInfo(
            m.id, m.max_input_tokens or None, (m.retires_at or "")[:10], notes.get(m.lifecycle or "", "")
        )
        for m in page.data
        if m.lifecycle != "retired"
    ]
    return models, (page.has_more and page.last_id) or ""


class _Model(Struct):
    id: str
    lifecycle: str | None = None
    max_input_tokens: int | None = None
    retires_at: str | None = None


class _Page(Struct):
    data: list[_Model]
    has_more: bool = False
    last_id: str | None = None


class _OutputDetails(Struct):
    thinking_tokens: int | None = None


class _Counts(Struct):
    input_tokens: int | None = None  # without the two below
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None
    output_tokens_details: _OutputDetails | None = None

    def usage(self) -> Usage:
        cached, stored = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        thinking = (self.output_tokens_details or _OutputDetails()).thinking_tokens or 0
        return Usage(
            (self.input_tokens or 0) + cached + stored, self.output_tokens or 0, cached, stored, thinking
        )


class _Part(Struct):
    """The members that matter of a message, a content block or a delta of either."""

    text: str | None = None
    thinking: str | None = None
    stop_reason: str | None = None
    usage: _Counts | None = None


class _Event(Struct):
    type: str = ""
    message: _Part | None = None
    content_block: _Part | None = None
    delta: _Part | None = None
    usage: _Counts | None = None
    error: object = None


class _Decoder:
    finished = over = False
    _counts = _Counts()

    def take(self, payload: bytes) -> list[StreamEvent]:
        event = decode(payload, _Event)
        if event.error or event.type == "error":
            raise HttpError(None, payload)
        self.over = event.type == "message_stop"
        part = event.delta or event.content_block or event.message or _Part()
        events: list[StreamEvent] = []
        if part.text or part.thinking:
            events.append(Delta(part.text or "", part.thinking or ""))
        if counts := event.usage or part.usage:
            # Each count is a running total, and a later event may leave any of them out.
            self._counts = replace(self._counts, **{name: n for name, n in asdict(counts).items() if n})
            if (usage := self._counts.usage()) != Usage():
                events.append(usage)
        if part.stop_reason:
            self.finished = True
            events.append(Finish(_FINISH_KINDS.get(part.stop_reason, "failed"), quoted(part.stop_reason, 60)))
        return events


MESSAGES = Dialect(
    _body, _Decoder, _models_page, Profile(defaults=ModelSettings(max_tokens=DEFAULT_MAX_TOKENS))
)
