"""Chat Completions: OpenAI's, and that of llama.cpp, Ollama, vLLM, OpenRouter and the like."""

from pathlib import PurePath
from typing import Any

from msgspec import Struct

from chatlab_tui.config.providers import Provider, is_openrouter
from chatlab_tui.core.requests import Bill, Delta, Finish, Media, Profile, Request, StreamEvent
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.dialects.base import DONE, Body, Dialect, WireMessage, decode, wire_messages
from chatlab_tui.providers.dialects.chat_completions_models import models_page, openai_models_page
from chatlab_tui.providers.dialects.chat_completions_tools import TOOLS
from chatlab_tui.providers.dialects.endings import finish
from chatlab_tui.providers.dialects.media import data_url
from chatlab_tui.providers.dialects.schemas import openai_format
from chatlab_tui.providers.dialects.service_tiers import has_own_rates
from chatlab_tui.providers.http.faults import HttpError

_PATH = "/chat/completions"


def _part(media: Media) -> Body:
    if media.attachment.format:
        return {"type": "image_url", "image_url": {"url": data_url(media)}}
    name = PurePath(media.attachment.name).stem + ".pdf"
    return {"type": "file", "file": {"filename": name, "file_data": data_url(media)}}


def _messages(request: Request, provider: Provider) -> list[WireMessage]:
    messages = wire_messages(request, _part)
    if request.system and provider.system_role:
        messages.insert(0, WireMessage("system", request.system))
    elif request.system:
        first = messages[0]
        if isinstance(first.content, str):
            first.content = f"{request.system}\n\n{first.content}"
        else:
            first.content.insert(0, {"type": "text", "text": request.system})
    if request.prefill:
        messages.append(WireMessage("assistant", request.prefill))
    return messages


def _body(model_id: str, request: Request, provider: Provider) -> Body:
    # Alone among the models behind OpenRouter, Claude caches only when asked.
    is_routed_claude = model_id.lstrip("~").startswith("anthropic/") and is_openrouter(provider)
    response_format = None
    # Many servers hold every token to a schema, so that the model could never call a tool.
    if request.schema and not request.functions:
        response_format = {"type": "json_schema", "json_schema": openai_format(request.schema)}
    return {
        "model": model_id,
        "messages": _messages(request, provider),
        "stream": True,
        "stream_options": {"include_usage": True} if provider.stream_usage else None,
        "temperature": request.settings.temperature,
        "max_tokens": request.settings.max_tokens,
        "reasoning_effort": request.settings.effort,
        "stop": request.stop or None,
        "response_format": response_format,
        "cache_control": {"type": "ephemeral"} if request.continued and is_routed_claude else None,
    }


def _openai_body(model_id: str, request: Request, provider: Provider) -> Body:
    body = _body(model_id, request, provider)
    body["max_completion_tokens"] = body.pop("max_tokens")
    body["prompt_cache_key"] = request.cache_key or None
    body["store"] = False  # or the account's setting may keep the conversation
    return body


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
        """Returns the cost in dollars, if the server has given a believable one."""
        cost = self.cost.get("total_cost") if isinstance(self.cost, dict) else self.cost
        if self.cost_in_usd_ticks is not None:
            cost = self.cost_in_usd_ticks / 1e10
        if not isinstance(cost, int | float):
            return None
        if self.is_byok and self.cost_details:
            cost += self.cost_details.upstream_inference_cost or 0
        return float(cost) if 0 <= cost < 1e6 else None

    def usage(self) -> Usage:
        read = self.prompt_tokens or 0
        written = self.completion_tokens or 0
        details = self.prompt_tokens_details or _Details()
        reasoning = (self.completion_tokens_details or _Details()).reasoning_tokens or 0
        # xAI and Gemini's compatible API count reasoning only in the total.
        hidden = (self.total_tokens or 0) - read - written
        if read and hidden > 0:
            written += hidden
            reasoning = reasoning or hidden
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
    def __init__(self) -> None:
        self.finished = False
        self.over = False
        self._refused = False

    def take(self, payload: bytes) -> list[StreamEvent]:
        if payload == DONE:
            self.over = True
            if self.finished:
                return []
            return [finish("refusal") if self._refused else Finish("complete", "[DONE]")]
        chunk = decode(payload, _Chunk)
        choice = chunk.choices[0] if chunk.choices else None
        if chunk.error or chunk.object == "error" or (choice and choice.error):
            raise HttpError(None, payload)
        events = self._events_of(choice) if choice else []
        if chunk.usage or chunk.service_tier:
            events += _billing_events(chunk)
        return events

    def _events_of(self, choice: _Choice) -> list[StreamEvent]:
        events: list[StreamEvent] = []
        if part := choice.delta or choice.message:
            if part.refusal:
                self._refused = True
            delta = part.event()
            if delta.text or delta.reasoning:
                events.append(delta)
        reason = choice.finish_reason
        if not reason and choice.message and not choice.delta:  # a whole answer has ended by arriving
            reason = "stop"
        if reason:
            self.finished = True
            events.append(finish("refusal" if self._refused else reason, choice.native_finish_reason))
        return events


def _billing_events(chunk: _Chunk) -> list[StreamEvent]:
    counts = chunk.usage or _Counts()
    events: list[StreamEvent] = []
    usage = counts.usage()
    if usage != Usage():
        events.append(usage)
    billed = counts.billed()
    if billed is not None or has_own_rates(chunk.service_tier):
        events.append(Bill(billed))
    return events


def _compatible_profile(model_id: str) -> Profile:
    """Few other servers take PDFs, and some drop them without a word."""
    return Profile(media=("image",))


COMPATIBLE = Dialect(_body, _Decoder, models_page, TOOLS, _PATH, _compatible_profile)
OPENAI = Dialect(_openai_body, _Decoder, openai_models_page, TOOLS, _PATH)
