"""Keeping requests within the context that Ollama has loaded.

Ollama drops the start of a longer prompt without a word, and its OpenAI-compatible API can neither tell nor
set the size. Its own API tells it, but only for a model that is loaded.
"""

import asyncio
import re
from contextlib import suppress

import httpx2
import msgspec
from msgspec import Struct

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.replies.attempt import all_tokens
from chatlab_tui.core.requests import Request
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.dialects.base import decode, encode
from chatlab_tui.providers.endpoints.base import Endpoint
from chatlab_tui.providers.http.faults import HttpError
from chatlab_tui.providers.http.transport import read_at_most

_USUAL_WINDOW = 4096  # of the versions that do not report it
_PROMPT_SHARE = 0.9  # of the window; the rest allows for the template and for errors of the estimate
_ASKING_SECONDS = 3
_ANSWER_BYTES = 1_000_000
# A digit, a word or a run of signs. Each takes a token, however short it is.
_PIECE = re.compile(r"\d|[^\W\d]+|[^\w\s]+")


class _Loaded(Struct):
    name: str
    context_length: int = 0


class _Running(Struct):
    models: list[_Loaded]


class Ollama:
    """A server that seems to be Ollama. If it turns out not to be, this does nothing."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._api = endpoint.url.removesuffix("/v1") + "/api"
        self._has_api = True
        self._windows: dict[str, int] = {}  # by model id, as loaded for chatlab; 0 if it was not reported
        self._loading = asyncio.Lock()  # one model's loading may unload another

    async def window(self, model_id: str) -> int | None:
        """Returns the model's context size, if that can be told without loading it."""
        window = self._windows.get(model_id)
        if window is None:
            window = await self._loaded_window(model_id)
        return _USUAL_WINDOW if window == 0 else window

    async def check_fits(self, model_id: str, request: Request) -> None:
        """Loads the model if need be, and raises the overflow error that Ollama does not."""
        loaded = await self._loaded_window(model_id)
        # Another program may have loaded it with a size that chatlab's request would not get.
        if self._has_api and (loaded is None or loaded != self._windows.get(model_id)):
            await self._load(model_id)
        window = self._windows.get(model_id)
        if window and _tokens(request) > _PROMPT_SHARE * window:
            raise self._overflow(window)

    def check_uncut(self, model_id: str, usage: Usage) -> None:
        """A prompt that fills the whole window has been cut to fit it."""
        window = self._windows.get(model_id)
        if window and usage.input >= window:
            raise self._overflow(window)

    def _overflow(self, window: int) -> ProviderError:
        problem = f"the request is too long for the {window:,} tokens of context that Ollama has loaded."
        fix = "Raise the context length in Ollama's settings, or with OLLAMA_CONTEXT_LENGTH."
        return ProviderError("overflow", f"{problem} {fix}", context_window=window)

    async def _load(self, model_id: str) -> None:
        async with self._loading:
            with suppress(HttpError, httpx2.HTTPError):  # the request itself will say what is wrong
                await self._ask("POST", "generate", encode({"model": model_id}))  # no prompt: it only loads
            window = await self._loaded_window(model_id)
        if window is not None:
            self._windows[model_id] = window

    async def _loaded_window(self, model_id: str) -> int | None:
        """Returns None if the model is not loaded, or if the server does not say."""
        if not self._has_api:
            return None
        try:
            async with asyncio.timeout(_ASKING_SECONDS):
                running = decode(await self._ask("GET", "ps"), _Running)
        except (httpx2.HTTPError, TimeoutError):
            return None
        except HttpError as error:
            self._has_api = error.status not in (404, 405)
            return None
        except msgspec.DecodeError:
            self._has_api = False
            return None
        names = (model_id.lower(), f"{model_id.lower()}:latest")
        for model in running.models:
            if model.name.lower() in names:
                return model.context_length
        return None

    async def _ask(self, method: str, path: str, content: bytes | None = None) -> bytes:
        http = self._endpoint.http
        request = http.build_request(method, f"{self._api}/{path}", content=content)
        return await read_at_most(await http.send(request, stream=True), _ANSWER_BYTES)


def _tokens(request: Request) -> int:
    """The usual estimate goes by length, which is far too low for figures and tables."""
    texts = [request.system, *(message.content for message in request.messages)]
    pieces = sum(len(_PIECE.findall(text)) for text in texts)
    return max(all_tokens(request), pieces)
