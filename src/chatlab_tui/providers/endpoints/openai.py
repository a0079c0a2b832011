"""OpenAI's address and credentials, through its SDK."""

import httpx2
import openai

from chatlab_tui.config.providers import Provider
from chatlab_tui.providers.endpoints.base import Endpoint


class OpenAIEndpoint(Endpoint):
    def __init__(self, name: str, provider: Provider) -> None:
        super().__init__(name, provider)
        key = self._key or "none"  # given none, the SDK would take the environment's
        self._sdk = openai.AsyncOpenAI(api_key=key, base_url=self.url, max_retries=0, http_client=self.http)

    async def _post(self, path: str, model_id: str, content: bytes) -> httpx2.Response:
        return await self._sdk.post(path, cast_to=httpx2.Response, content=content, stream=True)

    async def _get_models(self, cursor: str) -> httpx2.Response:
        options: openai.RequestOptions = {"params": {"after": cursor} if cursor else {}}
        return await self._sdk.get("/models", cast_to=httpx2.Response, options=options, stream=True)
