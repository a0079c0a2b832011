"""What the vendors' modules share: sending a body through an SDK, reading its events, wording its failures.

The SDKs supply addresses and credentials. Bodies and events go through msgspec, because building the SDKs'
own objects takes several times as long as all the rest, and blocks the event loop meanwhile.
"""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeVar

import httpx2
import msgspec

from chatlab_tui.config import api_keys
from chatlab_tui.config.providers import LOCAL_SERVERS, Provider
from chatlab_tui.core.catalog import ModelInfo
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.requests import Profile, Request, StreamEvent
from chatlab_tui.providers.http.addresses import shown_url
from chatlab_tui.providers.http.faults import HttpError, explain, quoted
from chatlab_tui.providers.http.sse import EventSplitter, EventTooLong
from chatlab_tui.providers.http.transport import Transport, read_at_most
from chatlab_tui.text import well_formed

T = TypeVar("T")
Body = dict[str, Any]
_LIST_SECONDS = 20
_LIST_BYTES = 30_000_000
_MAX_PAGES = 100
_DRAIN_SECONDS = 0.25
_PROMPT_READS = 30
_GATHER_SECONDS = 0.04


class StreamDecoder(Protocol):
    """Turns one reply's payloads into events. An error among them is raised as an HttpError."""

    finished: bool  # a finish reason has come
    over: bool  # and the API's last event

    def take(self, payload: bytes) -> list[StreamEvent]: ...


class WireVendor(ABC):
    """A Vendor that speaks JSON and server-sent events. Give `http` to its SDK."""

    def __init__(self, name: str, provider: Provider, url: str, only_headers: dict[str, str] | None) -> None:
        self.name, self.provider, self._url = name, provider, shown_url(url)
        try:
            self.http = httpx2.AsyncClient(transport=Transport(url, provider.timeout, only_headers))
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            fix = "Check its base_url, and the proxy and SSL_CERT variables."
            raise ProviderError("setup", f"cannot set up {name} ({type(error).__name__}). {fix}") from None

    @abstractmethod
    def body(self, model_id: str, request: Request) -> Body:
        """Without `extra`. Members that are None are left out."""

    @abstractmethod
    async def post(self, model_id: str, content: bytes) -> httpx2.Response:
        """The response, still unread."""

    @abstractmethod
    def decoder(self) -> StreamDecoder: ...

    @abstractmethod
    async def models_page(self, cursor: str) -> tuple[list[ModelInfo], str]:
        """Some models, and the next page's cursor. Both the first cursor and the last are empty."""

    def profile(self, model_id: str) -> Profile:
        return Profile()

    async def stream(self, model_id: str, request: Request) -> AsyncGenerator[StreamEvent, None]:
        body = {key: value for key, value in self.body(model_id, request).items() if value is not None}
        content = _encode(_merged(body, request.settings.extra))
        decoder, splitter = self.decoder(), EventSplitter()
        with self._explained(model_id):
            response = await self.post(model_id, content)
            try:
                chunks, pacer = response.aiter_bytes(), _Pacer()
                while (chunk := await pacer.next(chunks)) is not None:
                    for event in _events(decoder, splitter.feed(chunk)):
                        yield event
                    if decoder.over:
                        await _drain(chunks)
                        return
                for event in _events(decoder, splitter.flush()):
                    yield event
            except httpx2.TransportError:
                if not decoder.finished:  # else only the count of tokens is lost
                    raise
            finally:
                await response.aclose()
            if (stray := bytes(splitter.stray).strip()) and not decoder.finished:
                if stray.startswith((b"{", b"[")) and (b'"error"' in stray or b'"code"' in stray):
                    raise HttpError(None, stray)
                raise self._not_the_api("a web page" if stray.startswith(b"<") else "no stream of events")

    async def list_models(self) -> list[ModelInfo]:
        found: dict[str, ModelInfo] = {}
        cursor = ""
        with self._explained(""):
            for _ in range(_MAX_PAGES):
                async with asyncio.timeout(_LIST_SECONDS):
                    models, following = await self.models_page(cursor)
                for model in models:
                    found[model.id] = model
                if following in ("", cursor):
                    break
                cursor = following
        return sorted(found.values(), key=lambda model: model.id.casefold())

    async def close(self) -> None:
        await self.http.aclose()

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
        name, url = self.name, self._url
        match error:
            case HttpError():
                return explain(error, name, url, model_id, self._key_fix())
            case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError():
                if "CERTIFICATE_VERIFY_FAILED" in str(error) or "WRONG_VERSION_NUMBER" in str(error):
                    fix = "Check its base_url, or name its certificate in SSL_CERT_FILE."
                    return ProviderError(
                        "setup", f"no secure link to {url}: {quoted(str(error), 120)}. {fix}"
                    )
                fix = f"Start {LOCAL_SERVERS[name]}" if name in LOCAL_SERVERS else "Check that it is up"
                return ProviderError(
                    "connection", f"cannot reach {name} at {url}. {fix}, or correct its base_url."
                )
            case httpx2.TimeoutException():
                silence = f"{name} was silent for {self.provider.timeout:g} s"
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
            "protocol", f"{self.name} sent {what}. Check its kind and base_url ({self._url})."
        )

    def _key_fix(self) -> str:
        source = api_keys.key_source(self.name, self.provider)
        if source is None:
            return f"Give {self.name} an api_key_env, or paste a key with /connect."
        return f"Check the key ({source}), or paste another with /connect."


def _events(decoder: StreamDecoder, payloads: list[bytes]) -> Iterator[StreamEvent]:
    for payload in payloads:
        decoder.over |= payload == b"[DONE]"  # OpenAI's last event, which proxies add to any API
        if not decoder.over:
            yield from decoder.take(payload)


class _Pacer:
    """Lets a few events of a long, quick reply gather: waking for each costs far more than reading it."""

    _quick_waits = 0
    _caught_up = False

    async def next(self, chunks: AsyncIterator[bytes]) -> bytes | None:
        if self._caught_up and self._quick_waits > _PROMPT_READS:
            await asyncio.sleep(_GATHER_SECONDS)
        asked = time.monotonic()
        chunk = await anext(chunks, None)
        self._caught_up = 0.001 < time.monotonic() - asked < _GATHER_SECONDS
        self._quick_waits += self._caught_up
        return chunk


def decode(payload: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(payload, type=shape, strict=False)
    except (msgspec.DecodeError, ValueError, RecursionError):
        # Servers split surrogate pairs and UTF-8 sequences between events, which msgspec refuses.
        try:
            return msgspec.convert(json.loads(payload.decode(errors="replace")), shape, strict=False)
        except (ValueError, RecursionError):
            raise msgspec.DecodeError from None


async def read_json(response: httpx2.Response, shape: type[T]) -> T:
    """For listings, whose text is stored: lone surrogates are replaced."""
    parsed = decode(await read_at_most(response, _LIST_BYTES), object)
    return decode(_encode(parsed), shape)


def _encode(body: object) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:
        return well_formed(json.dumps(msgspec.to_builtins(body), ensure_ascii=False)).encode()


def _merged(body: Body, extra: Body) -> Body:
    """Tables merge, so that `extra` can add one member to a table that a setting also writes to."""
    return body | {
        key: _merged(body[key], value)
        if isinstance(value, dict) and isinstance(body.get(key), dict)
        else value
        for key, value in extra.items()
    }


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """A connection can be used again only once its response has been read to the end."""
    with suppress(TimeoutError, httpx2.TransportError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in chunks:
                pass
