"""Gemini's address and credentials, through its SDK.

The SDK has no call that sends ready bytes or leaves a stream unparsed. So it is given an HTTP client that
hands each request back unsent, and that request's address and headers go out with chatlab's own body.
"""

import asyncio
import re
from collections.abc import Awaitable

import httpx2
from google import genai

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.providers.endpoints.base import Endpoint
from chatlab_tui.providers.http.faults import quoted

_DEFAULT_VERSION = "v1beta"  # the `-latest` aliases, and most proxies, are served only there


class _Unsent(Exception):
    """Carries a request that the SDK has built out of the SDK."""


def _hand_back(request: httpx2.Request) -> httpx2.Response:
    raise _Unsent(request)


async def _request_of(call: Awaitable[object]) -> httpx2.Request:
    """Returns the request that this call of the SDK would send."""
    try:
        await call
    except _Unsent as unsent:
        request: httpx2.Request = unsent.args[0]
    return request


class GeminiEndpoint(Endpoint):
    def __init__(self, name: str, provider: Provider) -> None:
        super().__init__(name, provider)
        url = self.url
        version = _DEFAULT_VERSION
        if versioned := re.fullmatch(r"(.+)/(v1(?:alpha|beta)?)", url):
            url, version = versioned.groups()
        unsent = httpx2.AsyncClient(transport=httpx2.MockTransport(_hand_back))
        self._sdk = genai.Client(
            api_key=self._key or "none",  # given none, the SDK would take the environment's
            vertexai=False,
            debug_config=genai.client.DebugConfig(client_mode=None),
            http_options=genai.types.HttpOptions(
                base_url=url,
                api_version=provider.api_version or version,
                httpx_async_client=unsent,
                # Never used. The SDK's own would fail on a proxy variable that it cannot read.
                httpx_client=httpx2.Client(transport=httpx2.MockTransport(_hand_back)),
            ),
        )
        self._addressed: dict[str, httpx2.Request] = {}  # by model; a key, unlike a token, does not expire
        asyncio.run(_request_of(self._generate("model")))  # the first call is slow, and this is a thread

    def _own_headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self._key} if self._key else {}

    async def _generate(self, model_id: str) -> None:
        try:
            await anext(await self._sdk.aio.models.generate_content_stream(model=model_id, contents="."))
        except ValueError:
            raise ProviderError(
                "model", f'"{quoted(model_id, 100)}" cannot be the id of a Gemini model.'
            ) from None

    async def _send(self, addressed: httpx2.Request, content: bytes | None) -> httpx2.Response:
        headers = {name: value for name, value in addressed.headers.items() if name != "content-length"}
        request = self.http.build_request(addressed.method, addressed.url, headers=headers, content=content)
        return await self.http.send(request, stream=True)

    async def _post(self, path: str, model_id: str, content: bytes) -> httpx2.Response:
        if model_id not in self._addressed:
            self._addressed[model_id] = await _request_of(self._generate(model_id))
        return await self._send(self._addressed[model_id], content)

    async def _get_models(self, cursor: str) -> httpx2.Response:
        listing = self._sdk.aio.models.list(config={"page_size": 1000, "page_token": cursor or None})
        return await self._send(await _request_of(listing), None)
