"""Claude on Azure, Bedrock and Vertex, through the clients that Anthropic's SDK has for them."""

from typing import Any
from urllib.parse import quote

import anthropic
import httpx2

from chatlab_tui.config.providers import Provider
from chatlab_tui.providers.dialects.anthropic import VERSION
from chatlab_tui.providers.endpoints.cloud import CloudEndpoint

_Client = (
    anthropic.AsyncAnthropicFoundry | anthropic.AsyncAnthropicBedrockMantle | anthropic.AsyncAnthropicVertex
)


class AnthropicCloudEndpoint(CloudEndpoint):
    def __init__(self, name: str, provider: Provider) -> None:
        super().__init__(name, provider)
        with self._signing_in():
            self._sdk = self._client()

    def _client(self) -> _Client:
        provider = self.provider
        omitted = dict.fromkeys(self._unwanted_headers, anthropic.omit)
        common: dict[str, Any] = {
            "base_url": self.url if provider.cloud == "vertex" else self.url.removesuffix("/v1"),
            "max_retries": 0,
            "timeout": provider.timeout,
            "default_headers": omitted | {"anthropic-version": VERSION},
            "open_telemetry": False,
            "http_client": self.http,
        }
        if provider.cloud == "azure":
            return anthropic.AsyncAnthropicFoundry(api_key=self._key, **common)
        if provider.cloud == "bedrock":
            return anthropic.AsyncAnthropicBedrockMantle(
                api_key=self._key, aws_region=provider.region, **common
            )
        return anthropic.AsyncAnthropicVertex(
            region=provider.region or "", project_id=provider.project or "", access_token=self._key, **common
        )

    async def _post(self, path: str, model_id: str, content: bytes) -> httpx2.Response:
        provider = self.provider
        if provider.cloud == "vertex":  # the SDK writes this path only for a body that it encodes
            place = f"/projects/{quote(provider.project or '', safe=':')}/locations/{provider.region}"
            path = f"{place}/publishers/anthropic/models/{quote(model_id, safe='@')}:streamRawPredict"
        with self._signing_in():
            return await self._sdk.post(path, cast_to=httpx2.Response, content=content, stream=True)
