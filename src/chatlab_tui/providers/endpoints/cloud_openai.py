"""OpenAI's formats on Azure and Bedrock, through the clients that its SDK has for them."""

from typing import Any
from urllib.parse import quote

import httpx2
import openai
from openai.providers import bedrock

from chatlab_tui.config.providers import Provider
from chatlab_tui.providers.endpoints.cloud import CloudEndpoint


class OpenAICloudEndpoint(CloudEndpoint):
    def __init__(self, name: str, provider: Provider) -> None:
        super().__init__(name, provider)
        with self._signing_in():
            self._sdk = self._client()

    def _client(self) -> openai.AsyncOpenAI:
        provider = self.provider
        root = self.url.removesuffix("/v1").removesuffix("/openai")
        common: dict[str, Any] = {
            "max_retries": 0,
            "http_client": self.http,
            "default_headers": dict.fromkeys(self._unwanted_headers, openai.omit),
        }
        if provider.cloud == "bedrock":
            key: dict[str, Any] = {"api_key": self._key} if self._key else {}
            return openai.AsyncOpenAI(
                provider=bedrock(region=provider.region, base_url=self.url, **key), **common
            )
        if provider.api_version:
            return openai.AsyncAzureOpenAI(
                base_url=f"{root}/openai", api_version=provider.api_version, api_key=self._key, **common
            )
        common["default_headers"]["Authorization"] = f"Bearer {self._key}"
        return openai.AsyncOpenAI(base_url=f"{root}/openai/v1", api_key=self._key, **common)

    async def _post(self, path: str, model_id: str, content: bytes) -> httpx2.Response:
        if isinstance(self._sdk, openai.AsyncAzureOpenAI) and path != "/responses":
            path = f"/deployments/{quote(model_id, safe='')}{path}"  # the SDK leaves it out, given bytes
        with self._signing_in():
            return await self._sdk.post(path, cast_to=httpx2.Response, content=content, stream=True)
