"""A vendor reached over HTTP: a dialect, spoken to an endpoint. Its failures are put in words here."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress

import httpx2
import msgspec
import socksio
from msgspec.structs import replace

from chatlab_tui.config import api_keys
from chatlab_tui.config.providers import LOCAL_SERVERS, Provider, is_openrouter
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.requests import Accepted, Bill, ModelInfo, Profile, Request, StreamEvent
from chatlab_tui.providers.dialects import responses
from chatlab_tui.providers.dialects.base import Body, Dialect, StreamDecoder, decode, encode, merged
from chatlab_tui.providers.dialects.calls import CallDecoder
from chatlab_tui.providers.dialects.chat_completions import COMPATIBLE
from chatlab_tui.providers.dialects.media import within
from chatlab_tui.providers.dialects.service_tiers import has_own_rates
from chatlab_tui.providers.endpoints.base import Endpoint, NotEvents
from chatlab_tui.providers.http.addresses import shown_url
from chatlab_tui.providers.http.faults import HttpError, explain, quoted
from chatlab_tui.providers.http.sse import EventTooLong
from chatlab_tui.providers.http.transport import proxy_for

_LIST_SECONDS = 20
_MAX_PAGES = 100
_DRAIN_SECONDS = 0.25
_KEEP_ALIVES = (
    b"null",
    b'""',
    b"[]",
    b"ping",
    b'"ping"',
    b"[ping]",
    b"keep-alive",
    b"keepalive",
    b"[keepalive]",
)


def compatible_vendor(name: str, provider: Provider, key: str | None = None) -> "RemoteVendor":
    return RemoteVendor(COMPATIBLE, Endpoint(name, provider, key))


class RemoteVendor:
    def __init__(self, dialect: Dialect, endpoint: Endpoint) -> None:
        self._dialect, self.endpoint = dialect, endpoint
        self._name, self._url = endpoint.name, shown_url(endpoint.url)

    def profile(self, model_id: str) -> Profile:
        return replace(
            self._dialect.profile(model_id), no_search=_why_no_search(self._name, self.endpoint.provider)
        )

    def _encoded(self, dialect: Dialect, model_id: str, request: Request) -> bytes:
        body = dialect.body(model_id, request, self.endpoint.provider)
        if request.tools:
            body = dialect.tools.body(body, request, self.endpoint.provider)
        return encode(merged({k: v for k, v in body.items() if v is not None}, request.settings.extra))

    async def stream(self, model_id: str, request: Request) -> AsyncGenerator[StreamEvent, None]:
        needs_responses = responses.is_needed(model_id, request, self.endpoint.provider)
        dialect = responses.RESPONSES if needs_responses else self._dialect
        if request.media:
            content = await asyncio.to_thread(
                lambda: self._encoded(dialect, model_id, within(dialect.limits, request))
            )
        else:
            content = self._encoded(dialect, model_id, request)
        decoder = (
            CallDecoder(dialect.decoder(), dialect.tools.reader()) if request.tools else dialect.decoder()
        )
        with self._explained(model_id):
            try:
                async with aclosing(self.endpoint.payloads(dialect.path, model_id, content)) as payloads:
                    async for payload in payloads:
                        if payload is None:
                            yield Accepted()
                            if _asks_for_own_rates(request.settings.extra):
                                yield Bill(None)
                        elif payload.lower() not in _KEEP_ALIVES:
                            for event in decoder.take(payload):
                                yield event
                        if decoder.over:
                            await _drain(payloads)
                            return
            except (httpx2.TransportError, NotEvents) as error:
                if decoder.finished:  # only the count of tokens is lost
                    return
                if not (isinstance(error, NotEvents) and (events := _whole_answer(error.args[0], decoder))):
                    raise
                for event in events:
                    yield event

    async def list_models(self) -> list[ModelInfo]:
        found: dict[str, ModelInfo] = {}
        cursor = ""
        with self._explained(""):
            for _ in range(_MAX_PAGES):
                async with asyncio.timeout(_LIST_SECONDS):
                    page = await self.endpoint.models_page(cursor)
                if isinstance(found_there := decode(page, object), dict) and found_there.get("error"):
                    raise HttpError(None, page)
                # Encoded again, so that no lone surrogate is stored.
                models, following = self._dialect.models_page(encode(found_there))
                found |= {model.id: model for model in models}
                if following in ("", cursor):
                    break
                cursor = following
        return sorted(found.values(), key=lambda model: model.id.casefold())

    async def close(self) -> None:
        await self.endpoint.http.aclose()

    @contextmanager
    def _explained(self, model_id: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause: BaseException | None = error
            while cause:  # an SDK wraps what the transport raised in an error of its own
                if known := self._worded(cause, model_id):
                    raise known from None
                cause = cause.__cause__
            raise

    def _worded(self, error: BaseException, model_id: str) -> ProviderError | None:
        name, url = self._name, self._url
        match error:
            case NotEvents(args=[stray]):
                if stray.startswith((b"{", b"[")) and (b'"error"' in stray or b'"code"' in stray):
                    return self._worded(HttpError(None, stray), model_id)
                if stray.startswith(b"{"):
                    return self._not_the_api(f"no reply, but {quoted(stray.decode(errors='replace'))}")
                return self._not_the_api("a web page" if stray.startswith(b"<") else "no stream of events")
            case HttpError():
                return explain(error, name, url, model_id, self._key_fix())
            case httpx2.ProxyError() | socksio.SOCKSError():
                fix = "Check the proxy variables, such as ALL_PROXY."
                return ProviderError(
                    "connection", f"the proxy did not reach {name}: {quoted(str(error), 120)}. {fix}"
                )
            case httpx2.ConnectError() | httpx2.ConnectTimeout():
                if "CERTIFICATE_VERIFY_FAILED" in str(error) or "WRONG_VERSION_NUMBER" in str(error):
                    fix = "Check its base_url, or name its certificate in SSL_CERT_FILE."
                    return ProviderError(
                        "setup", f"no secure link to {url}: {quoted(str(error), 120)}. {fix}"
                    )
                fix = f"Start {LOCAL_SERVERS[name]}" if name in LOCAL_SERVERS else "Check that it is up"
                fix += ", and the proxy in the environment too" if proxy_for(self.endpoint.url) else ""
                return ProviderError(
                    "connection", f"cannot reach {name} at {url}. {fix}, or correct its base_url."
                )
            case httpx2.TimeoutException():
                silence = f"{name} was silent for {self.endpoint.provider.timeout:g} s"
                return ProviderError("connection", f"{silence}. If it is only slow, raise its timeout.")
            case TimeoutError():
                return ProviderError("connection", f"{name} at {url} did not answer in time. Try again.")
            case httpx2.TransportError():
                return ProviderError("connection", f"the connection to {name} broke. Try again.")
            case msgspec.DecodeError() | httpx2.DecodingError():
                return self._not_the_api("data that is not the API's JSON")
            case EventTooLong():
                return self._not_the_api("an event that never ends")
            case httpx2.InvalidURL():
                return ProviderError("setup", f"the base_url of {name} is not a valid URL.")
        return None

    def _not_the_api(self, what: str) -> ProviderError:
        return ProviderError(
            "protocol", f"{self._name} sent {what}. Check its kind and base_url ({self._url})."
        )

    def _key_fix(self) -> str:
        source = api_keys.key_source(self._name, self.endpoint.provider)
        if source is None and self.endpoint.provider.cloud:
            return "Check your cloud credentials, and that they may use this model."
        if source is None:
            return f"Give {self._name} an api_key_env, or paste a key with /connect."
        return f"Check the key ({source}), or paste another with /connect."


def _why_no_search(name: str, provider: Provider) -> str:
    if provider.kind == "gemini":
        return (
            "Google's terms forbid storing, analysing or passing on what Gemini writes from its search, "
            "as chatlab does with every reply."
        )
    if provider.kind == "openai" and provider.api == "chat":
        return f'{name} is set to api = "chat", and only the Responses API can search.'
    if not provider.cloud and (provider.kind in ("openai", "anthropic") or is_openrouter(provider)):
        return ""
    return f"{name} has no web search: OpenAI, Anthropic and OpenRouter do."


def _asks_for_own_rates(extra: Body) -> bool:
    """Not every server says in its answer how it bills."""
    cache = extra.get("cache_control")
    for_an_hour = isinstance(cache, dict) and cache.get("ttl") == "1h"
    return for_an_hour or has_own_rates(*map(extra.get, ("service_tier", "serviceTier", "speed")))


def _whole_answer(body: bytes, decoder: StreamDecoder) -> list[StreamEvent]:
    """Some servers ignore `stream`, and send the reply as one object, or as a list of its events."""
    with suppress(msgspec.DecodeError):
        parts = decode(body, list[msgspec.Raw]) if body.startswith(b"[") else [msgspec.Raw(body)]
        return [event for part in parts for event in decoder.take(bytes(part))]
    return []


async def _drain(payloads: AsyncIterator[object]) -> None:
    """A connection can be used again only once its response has been read to the end."""
    with suppress(TimeoutError, httpx2.TransportError, NotEvents):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in payloads:
                pass
