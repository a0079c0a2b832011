"""Chat Completions: OpenAI's, and that of llama.cpp, Ollama, vLLM, OpenRouter and the like."""

import re
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from chatlab_tui.config.providers import Provider, is_openrouter
from chatlab_tui.core.attachments import MediaKind
from chatlab_tui.core.requests import Bill, Delta, Finish, Media, ModelInfo, Profile, Request, StreamEvent
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.dialects.base import DONE, Body, Dialect, WireMessage, decode, wire_messages
from chatlab_tui.providers.dialects.chat_completions_tools import TOOLS
from chatlab_tui.providers.dialects.endings import finish
from chatlab_tui.providers.dialects.media import data_url
from chatlab_tui.providers.dialects.service_tiers import has_own_rates
from chatlab_tui.providers.http.faults import HttpError

_PATH = "/chat/completions"
# OpenAI's list does not say what a model is for.
_NOT_FOR_CHAT = re.compile(r"\b(embedding|tts|whisper|transcribe|dall-e|image|moderation|realtime|sora)\b")


def _part(media: Media) -> Body:
    if media.attachment.format:
        return {"type": "image_url", "image_url": {"url": data_url(media)}}
    name = PurePath(media.attachment.name).stem + ".pdf"
    return {"type": "file", "file": {"filename": name, "file_data": data_url(media)}}


def _body(model_id: str, request: Request, provider: Provider) -> Body:
    messages = wire_messages(request, _part)
    if request.system and provider.system_role:
        messages.insert(0, WireMessage("system", request.system))
    elif request.system:
        system, first = request.system, messages[0].content
        messages[0].content = (
            f"{system}\n\n{first}" if isinstance(first, str) else [{"type": "text", "text": system}, *first]
        )
    if request.prefill:
        messages.append(WireMessage("assistant", request.prefill))
    # Alone among the models behind OpenRouter, Claude caches only when asked.
    asks_for_cache = (
        request.continued and model_id.lstrip("~").startswith("anthropic/") and is_openrouter(provider)
    )
    return {
        "model": model_id,
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True} if provider.stream_usage else None,
        "temperature": request.settings.temperature,
        "max_tokens": request.settings.max_tokens,
        "reasoning_effort": request.settings.effort,
        "stop": request.stop or None,
        "response_format": request.schema
        and {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": request.schema},
        },
        "cache_control": {"type": "ephemeral"} if asks_for_cache else None,
    }


def _openai_body(model_id: str, request: Request, provider: Provider) -> Body:
    body = _body(model_id, request, provider)
    return body | {
        "max_completion_tokens": body.pop("max_tokens"),
        "prompt_cache_key": request.cache_key or None,
        "store": False,  # or the account's setting may keep the conversation
    }


def _models_page(data: bytes) -> tuple[list[ModelInfo], str]:
    page = _Page(decode(data, list[_Model])) if data.startswith(b"[") else decode(data, _Page)
    models = [
        ModelInfo(m.id, m.size, str(m.shutdown_date or m.expiration_date or "")[:10], media=m.media)
        for m in page.data or ()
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
    architecture: Any = None  # OpenRouter

    @property
    def media(self) -> tuple[MediaKind, ...] | None:
        taken = self.architecture.get("input_modalities") if isinstance(self.architecture, dict) else None
        words: dict[MediaKind, str] = {"image": "image", "pdf": "file"}
        return (
            tuple(kind for kind, word in words.items() if word in taken) if isinstance(taken, list) else None
        )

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


class _Costs(Struct):
    upstream_inference_cost: float | None = None  # OpenRouter


class _Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    cost: Any = None
    cost_details: _Costs | None = None
    is_byok: bool | None = None  # the user's own key at the vendor, who bills apart
    cost_in_usd_ticks: float | None = None  # xAI

    def billed(self) -> float | None:
        cost = self.cost.get("total_cost") if isinstance(self.cost, dict) else self.cost
        if self.cost_in_usd_ticks is not None:
            cost = self.cost_in_usd_ticks / 1e10
        if not isinstance(cost, int | float):
            return None
        if self.is_byok and self.cost_details:
            cost += self.cost_details.upstream_inference_cost or 0
        return float(cost) if 0 <= cost < 1e6 else None

    def usage(self) -> Usage:
        read, written = self.prompt_tokens or 0, self.completion_tokens or 0
        details = self.prompt_tokens_details or _Details()
        reasoning = (self.completion_tokens_details or _Details()).reasoning_tokens or 0
        # xAI and Gemini's compatible API count reasoning only in the total.
        if read and (hidden := (self.total_tokens or 0) - read - written) > 0:
            written, reasoning = written + hidden, reasoning or hidden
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
    message: _Delta | None = None  # from a server that does not stream
    error: Any = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None  # OpenRouter's may say "stop" for what the vendor blocked


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None
    error: Any = None
    object: str | None = None
    service_tier: str | None = None


class _Decoder:
    finished = over = _refused = False

    def take(self, payload: bytes) -> list[StreamEvent]:
        if payload == DONE:
            self.over = True
            if self.finished:
                return []
            return [finish("refusal") if self._refused else Finish("complete", "[DONE]")]
        chunk = decode(payload, _Chunk)
        if chunk.error or chunk.object == "error" or (chunk.choices and chunk.choices[0].error):
            raise HttpError(None, payload)
        events: list[StreamEvent] = []
        for choice in (chunk.choices or [])[:1]:
            if part := choice.delta or choice.message:
                self._refused |= bool(part.refusal)
                if (delta := part.event()).text or delta.reasoning:
                    events.append(delta)
            if reason := choice.finish_reason or (choice.message and not choice.delta and "stop"):
                self.finished = True
                reasons = ("refusal" if self._refused else reason, choice.native_finish_reason)
                events.append(finish(*reasons))
        if chunk.usage and (usage := chunk.usage.usage()) != Usage():
            events.append(usage)
        if chunk.usage and (billed := chunk.usage.billed()) is not None:
            events.append(Bill(billed))
        elif chunk.service_tier and has_own_rates(chunk.service_tier):
            events.append(Bill(None))
        return events


# Few other servers take PDFs, and some drop them without a word.
COMPATIBLE = Dialect(_body, _Decoder, _models_page, TOOLS, _PATH, lambda model_id: Profile(media=("image",)))
OPENAI = Dialect(_openai_body, _Decoder, _openai_models_page, TOOLS, _PATH)
