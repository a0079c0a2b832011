"""Gemini's generateContent API, which unlike Interactions stores nothing."""

import re
from urllib.parse import quote, urlencode

import httpx2
from google import genai
from msgspec import Struct

from chatlab_tui.config import api_keys
from chatlab_tui.config.providers import Provider
from chatlab_tui.core.catalog import ModelInfo
from chatlab_tui.core.requests import Delta, Finish, FinishKind, Request, StreamEvent
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.http.addresses import checked_url, owns_environment
from chatlab_tui.providers.http.faults import HttpError, quoted
from chatlab_tui.providers.http.vendor import Body, WireVendor, decode, read_json

_DEFAULT_VERSION = "v1beta"  # the `-latest` aliases, and most proxies, are served only there
_FINISH_KINDS: dict[str, FinishKind] = {
    "STOP": "complete",
    "MAX_TOKENS": "truncated",
    "CONTINUATION": "truncated",  # the rest would be another billed request
    **dict.fromkeys(
        ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"), "refused"
    ),
    **dict.fromkeys(("MODEL_ARMOR", "ESCALATION", "PUP_LIMITED_DISABLED"), "refused"),
    **dict.fromkeys(("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"), "refused"),
}


def connect(name: str, provider: Provider) -> "Gemini":
    return Gemini(name, provider)


class Gemini(WireVendor):
    def __init__(self, name: str, provider: Provider) -> None:
        url, key = checked_url(name, provider), api_keys.find_key(name, provider)
        version = provider.api_version or _DEFAULT_VERSION
        if versioned := re.fullmatch(r"(.+)/(v1(?:alpha|beta)?)", url):
            url, version = versioned[1], provider.api_version or versioned[2]
        credentials = {"x-goog-api-key": key} if key else {}
        super().__init__(name, provider, url, None if owns_environment(name, provider) else credentials)
        self._sdk = genai.Client(
            api_key=key or "none",  # given none, the SDK would take the environment's
            vertexai=False,
            debug_config=genai.client.DebugConfig(client_mode=None),
            http_options=genai.types.HttpOptions(
                base_url=url, api_version=version, httpx_async_client=self.http
            ),
        )

    def body(self, model_id: str, request: Request) -> Body:
        settings = request.settings
        generation = {
            "temperature": settings.temperature,
            "maxOutputTokens": settings.max_tokens,
            "thinkingConfig": {"thinkingLevel": settings.effort.upper()} if settings.effort else None,
        }
        return {
            "systemInstruction": {"parts": [{"text": request.system}]} if request.system else None,
            "contents": [
                _Turn("user" if turn.role == "user" else "model", (_Part(turn.content),))
                for turn in request.messages
            ],
            "generationConfig": {key: value for key, value in generation.items() if value is not None}
            or None,
        }

    async def post(self, model_id: str, content: bytes) -> httpx2.Response:
        collection = "tunedModels" if model_id.startswith("tunedModels/") else "models"
        model = quote(model_id.removeprefix(f"{collection}/"), safe="")  # or an id could name another path
        return await self._send("post", f"{collection}/{model}:streamGenerateContent?alt=sse", content)

    async def _send(self, method: str, path: str, content: bytes | None = None) -> httpx2.Response:
        # The SDK has no public way to an unparsed stream.
        planned = self._sdk._api_client._build_request(method, path, {})
        request = self.http.build_request(method, planned.url, headers=planned.headers, content=content)
        return await self.http.send(request, stream=True)

    def decoder(self) -> "_Decoder":
        return _Decoder()

    async def models_page(self, cursor: str) -> tuple[list[ModelInfo], str]:
        query = urlencode({"pageSize": 1000} | ({"pageToken": cursor} if cursor else {}))
        page = await read_json(await self._send("get", f"models?{query}"), _Page)
        models = [
            ModelInfo(model.name.removeprefix("models/"), model.input_token_limit or None)
            for model in page.models
            if "generateContent" in model.supported_generation_methods
        ]
        return models, page.next_page_token or ""


class _Model(Struct, rename="camel"):
    name: str
    input_token_limit: int | None = None
    supported_generation_methods: tuple[str, ...] = ("generateContent",)


class _Page(Struct, rename="camel"):
    models: list[_Model] = []
    next_page_token: str | None = None


class _Part(Struct, omit_defaults=True, gc=False):
    text: str | None = None
    thought: bool | None = None


class _Turn(Struct, gc=False):
    role: str | None = None
    parts: tuple[_Part, ...] | None = None


class _Candidate(Struct, rename="camel"):
    content: _Turn | None = None
    finish_reason: str | None = None


class _Counts(Struct, rename="camel"):
    prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None  # without the thoughts
    thoughts_token_count: int | None = None

    def usage(self) -> Usage:
        thoughts = self.thoughts_token_count or 0
        written = (self.candidates_token_count or 0) + thoughts
        return Usage(self.prompt_token_count or 0, written, self.cached_content_token_count or 0, 0, thoughts)


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Chunk(Struct, rename="camel"):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Counts | None = None
    error: object = None


class _Decoder:
    finished = over = False

    def take(self, payload: bytes) -> list[StreamEvent]:
        chunk = decode(payload, _Chunk)
        if chunk.error:
            raise HttpError(None, payload)
        candidate = chunk.candidates[0] if chunk.candidates else _Candidate()
        events: list[StreamEvent] = [
            Delta(reasoning=part.text) if part.thought else Delta(part.text)
            for part in (candidate.content and candidate.content.parts) or ()
            if part.text
        ]
        if chunk.usage_metadata and (usage := chunk.usage_metadata.usage()) != Usage():
            events.append(usage)
        if blocked := chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
            self.finished = True
            events.append(Finish("refused", quoted(blocked, 60)))
        elif (reason := candidate.finish_reason) and reason != "FINISH_REASON_UNSPECIFIED":
            self.finished = True
            events.append(Finish(_FINISH_KINDS.get(reason, "failed"), quoted(reason, 60)))
        return events
