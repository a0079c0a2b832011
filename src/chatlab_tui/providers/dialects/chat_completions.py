"""Servers that speak OpenAI's Chat Completions: llama.cpp, Ollama, vLLM, OpenRouter and the like."""

from typing import Any

import httpx2
import openai
from msgspec import Struct

from chatlab_tui.config import api_keys
from chatlab_tui.config.providers import Provider
from chatlab_tui.core.catalog import ModelInfo
from chatlab_tui.core.requests import Delta, Finish, FinishKind, Request, StreamEvent
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.http.addresses import checked_url, owns_environment
from chatlab_tui.providers.http.faults import HttpError, quoted
from chatlab_tui.providers.http.vendor import Body, WireVendor, decode, read_json

# Servers have many words for an ordinary end ("stop", "eos", "end_turn"), so any other is one.
_FINISH_KINDS: dict[str, FinishKind] = {
    **dict.fromkeys(("length", "model_length", "max_tokens"), "truncated"),
    **dict.fromkeys(("content_filter", "refusal"), "refused"),
    **dict.fromkeys(
        ("tool_calls", "function_call", "error", "abort", "insufficient_system_resource"), "failed"
    ),
}


def connect(name: str, provider: Provider) -> "ChatCompletions":
    return ChatCompletions(name, checked_url(name, provider), api_keys.find_key(name, provider), provider)


class ChatCompletions(WireVendor):
    """Slow to construct. `url` includes /v1; of `provider`, only the options are used."""

    def __init__(self, name: str, url: str, key: str | None, provider: Provider | None = None) -> None:
        provider = provider or Provider(kind="compatible")
        credentials = {"authorization": f"Bearer {key}"} if key else {}
        super().__init__(name, provider, url, None if owns_environment(name, provider) else credentials)
        # Given no key, the SDK would take OpenAI's.
        self._sdk = openai.AsyncOpenAI(
            api_key=key or "none", base_url=url, max_retries=0, http_client=self.http
        )

    def body(self, model_id: str, request: Request) -> Body:
        messages: list[object] = [{"role": "system", "content": request.system}] if request.system else []
        messages += request.messages
        if request.prefill:
            messages.append({"role": "assistant", "content": request.prefill})
        return {
            "model": model_id,
            "messages": messages,
            "stream": True,
            "stream_options": {"include_usage": True} if self.provider.stream_usage else None,
            "temperature": request.settings.temperature,
            "max_tokens": request.settings.max_tokens,
            "reasoning_effort": request.settings.effort,
            "stop": request.stop or None,
        }

    async def post(self, model_id: str, content: bytes) -> httpx2.Response:
        return await self._sdk.post(
            "/chat/completions", cast_to=httpx2.Response, content=content, stream=True
        )

    def decoder(self) -> "_Decoder":
        return _Decoder()

    async def models_page(self, cursor: str) -> tuple[list[ModelInfo], str]:
        options: openai.RequestOptions = {"params": {"after": cursor} if cursor else {}}
        response = await self._sdk.get("/models", cast_to=httpx2.Response, options=options, stream=True)
        page = await read_json(response, _Page)
        models = [
            ModelInfo(m.id, m.size, str(m.shutdown_date or m.expiration_date or "")[:10])
            for m in page.data or ()
        ]
        return models, models[-1].id if page.has_more and models else ""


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


class _Message(Struct, gc=False):
    role: str
    content: str
