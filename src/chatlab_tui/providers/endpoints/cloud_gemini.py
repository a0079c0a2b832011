"""Gemini on Vertex. The token comes from google-auth, as it does in Google's SDK."""

import asyncio
from typing import Any
from urllib.parse import quote

import google.auth
import httpx2
from google.auth.transport.requests import Request

from chatlab_tui.config.secrets import keep_secret
from chatlab_tui.providers.endpoints.cloud import CloudEndpoint

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class GeminiCloudEndpoint(CloudEndpoint):
    _credentials: Any = None

    def _authorization(self) -> dict[str, str]:
        """It may read files and renew a token, so call it off the event loop."""
        headers: dict[str, str] = {}
        if self._credentials is None:
            self._credentials, _ = google.auth.default(scopes=[_SCOPE])
        self._credentials.before_request(Request(), "POST", self.url, headers)
        keep_secret(self._credentials.token or "")
        return headers

    async def _post(self, path: str, model_id: str, content: bytes) -> httpx2.Response:
        with self._signing_in():
            headers = self._own_headers() or await asyncio.to_thread(self._authorization)
        place = f"/projects/{quote(self.provider.project or '', safe=':')}/locations/{self.provider.region}"
        url = f"{self.url}{place}/publishers/google/models/{quote(model_id, safe='@')}:streamGenerateContent"
        headers |= {"content-type": "application/json"}
        request = self.http.build_request("POST", f"{url}?alt=sse", headers=headers, content=content)
        return await self.http.send(request, stream=True)
