"""Anthropic's address and credentials, through its SDK."""

import anthropic
import httpx2

from chatlab_tui.config.providers import Provider
from chatlab_tui.providers.dialects.anthropic import VERSION
from chatlab_tui.providers.endpoints.base import Endpoint

_VERSION = {"anthropic-version": VERSION}


class AnthropicEndpoint(Endpoint):
    def __init__(self, name: str, provider: Provider) -> None:
        super().__init__(name, provider)
        self._sdk = anthropic.AsyncAnthropic(
            api_key=self._key or "none",  # given none, the SDK would search the environment and the disk
            base_url=self.url.removesuffix("/v1"),
            max_retries=0,
            timeout=provider.timeout,  # left at its default, it puts its own in the place of ours
            default_headers=_VERSION,
            open_telemetry=False,
            http_client=self.http,
        )

    def _own_headers(self) -> dict[str, str]:
        return _VERSION | super()._own_headers()

    async def _post(self, path: str, model_id: str, content: bytes) -> httpx2.Response:
        return await self._sdk.post(path, cast_to=httpx2.Response, content=content, stream=True)

    async def _get_models(self, cursor: str) -> httpx2.Response:
        params: dict[str, object] = {"limit": 1000}
        if cursor:
            params["after_id"] = cursor
        options: anthropic.RequestOptions = {"params": params}
        return await self._sdk.get("/v1/models", cast_to=httpx2.Response, options=options, stream=True)
