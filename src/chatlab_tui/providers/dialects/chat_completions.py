"""Chat Completions: OpenAI's, and that of llama.cpp, Ollama, vLLM, OpenRouter and the like."""

import re
from typing import Any

from msgspec import Struct

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.requests import Delta, Finish, FinishKind, ModelInfo, Request, StreamEvent
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.dialects.base import Body, Dialect, TextMessage, decode
from chatlab_tui.providers.http.faults import HttpError, quoted

# Servers have many words for an ordinary end ("stop", "eos", "end_turn"), so any other is one.
_FINISH_KINDS: dict[str, FinishKind] = {
    **dict.fromkeys(("length", "model_length", "max_tokens"), "truncated"),
    **dict.fromkeys(("content_filter", "refusal"), "refused"),
    **dict.fromkeys(
        ("tool_calls", "function_call", "error", "abort", "insufficient_system_resource"), "failed"
    ),
}


# OpenAI's list does not say what a model is for.
_NOT_FOR_CHAT = re.compile(r"\b(embedding|tts|whisper|transcribe|dall-e|image|moderation|realtime|sora)\b")


def _body(model_id: str, request: Request, provider: Provider) -> Body:
    messages = [TextMessage("system", request.system)] if request.system else []
    messages += [TextMessage(message.role, message.content) for message in request.messages]
    if request.prefill:
        messages.append(TextMessage("assistant", request.prefill))
    return {
        "model": model_id,
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True} if provider.stream_usage else None,
        "temperature": request.settings.temperature,
        "max_tokens": request.settings.max_tokens,
        "reasoning_effort": request.settings.effort,
        "stop": request.stop or None,
    }


def _openai_body(model_id: str, request: Request, provider: Provider) -> Body:
    body = _body(model_id, request, provider)
    return body | {
        "max_completion_tokens": body.pop("max_tokens"),
        "prompt_cache_key": request.cache_key or None,
    }


def _models_page(data: bytes) -> tuple[list[ModelInfo], str]:
    page = decode(data, _Page)
    models = [
        ModelInfo(m.id, m.size, str(m.shutdown_date or m.expiration_date or "")[:10]) for m in page.data or ()
    ]
    return models, models[-1].id if page.has_more and models else ""


def _openai_models_page(data: bytes) -> tuple[list[ModelInfo], str]:
    models, cursor = _models_page(data)
    return [model for model in models if not _NOT_FOR_CHAT.search(model.id)], cursor


class _Model(Struct):
    id: str
    shutdown_date: str | None = None
    expiration_date: str | None = None  # OpenRouter
    max_model_len: int | None = None  # vLLM
    context_length: int | None = None  # OpenRouter
    context_window: int | None = None  # Groq
    meta: dict[str, Any] | None = None  # llama.cpp

    @property
    def size(self) -> int | None:
        size = (
            self.max_model_len or self.context_length or self.context_window or (self.meta or {}).get("n_ctx")
        )
        return size if isinstance(size, int) and size > 0 else None


class _Page(Struct):
    data: list[_Model] | None  # Ollama's is null until a model is pulled
    has_more: bool = False


class _Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None

    def usage(self) -> Usage:
        read, written = self.prompt_tokens or 0, self.completion_tokens or 0
        details = self.prompt_tokens_details or _Details()
        reasoning = (self.completion_tokens_details or _Details()).reasoning_tokens or 0
        if self.total_tokens == read + written + reasoning:  # xAI counts reasoning apart
            written += reasoning
        cached = details.cached_tokens or self.prompt_cache_hit_tokens or 0
        return Usage(read, written, cached, details.cache_write_tokens or 0, reasoning)


class _Block(Struct):
    """Mistral's reasoning models send their content in these."""

    text: str = ""
    thinking: "list[_Block]" = []


class _Delta(Struct):
    content: str | list[_Block] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None

    def event(self) -> Delta:
        if isinstance(self.content, list):
            thoughts = (thought.text for block in self.content for thought in block.thinking)
            return Delta("".join(block.text for block in self.content), "".join(thoughts))
        return Delta(self.content or self.refusal or "", self.reasoning_content or self.reasoning or "")


class _Choice(Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None
    error: Any = None
    object: str | None = None


class _Decoder:
    finished = over = _refused = False

    def take(self, payload: bytes) -> list[StreamEvent]:
        chunk = decode(payload, _Chunk)
        if chunk.error or chunk.object == "error":
            raise HttpError(None, payload)
        events: list[StreamEvent] = []
        for choice in (chunk.choices or [])[:1]:
            if choice.delta:
                self._refused |= bool(choice.delta.refusal)
                if (delta := choice.delta.event()).text or delta.reasoning:
                    events.append(delta)
            if choice.finish_reason:
                self.finished = True
                reason = "refusal" if self._refused else quoted(choice.finish_reason, 60)
                events.append(Finish(_FINISH_KINDS.get(reason, "complete"), reason))
        if chunk.usage and (usage := chunk.usage.usage()) != Usage():
            events.append(usage)
        return events


COMPATIBLE = Dialect(_body, _Decoder, _models_page)
OPENAI = Dialect(_openai_body, _Decoder, _openai_models_page)
