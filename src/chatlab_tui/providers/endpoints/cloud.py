"""What the endpoints on Azure, Bedrock and Vertex share."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.providers.endpoints.base import Endpoint
from chatlab_tui.providers.http.faults import HttpError, quoted

_HOW_TO_SIGN_IN = {
    "azure": "Give it an api_key_env or an api_key_cmd.",
    "bedrock": "Sign in to AWS, or give it an api_key_env.",
    "vertex": "Run: gcloud auth application-default login",
}


def _headers_from_environment() -> list[str]:
    """Returns the names of headers that the SDKs would add, though they are for the built-in providers."""
    names = ["OpenAI-Organization", "OpenAI-Project"]
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        for line in os.environ.get(variable, "").splitlines():
            if name := line.partition(":")[0].strip():
                names.append(name)
    return names


class CloudEndpoint(Endpoint):
    """With a key it sends that. Without, the cloud's own SDK finds the user's credentials."""

    def __init__(self, name: str, provider: Provider) -> None:
        super().__init__(name, provider)
        if provider.cloud == "azure" and not self._key:
            raise ProviderError("setup", f"there is no key for {name}. {_HOW_TO_SIGN_IN['azure']}")
        if provider.cloud == "bedrock" and not self._key and not importlib.util.find_spec("boto3"):
            fix = "Install chatlab-tui[bedrock], or give it an api_key_env."
            raise ProviderError("setup", f"{name} needs an extra to use AWS credentials. {fix}")
        self._unwanted_headers = _headers_from_environment()

    @contextmanager
    def _signing_in(self) -> Iterator[None]:
        """Reports any error but the transport's as a failure to sign in: each cloud has its own types."""
        try:
            yield
        except Exception as error:
            cause: BaseException | None = error
            while cause and not isinstance(cause, HttpError | httpx2.HTTPError | ProviderError):
                cause = cause.__cause__
            if cause:
                raise
            problem = f"cannot sign in to {self.name}: {quoted(str(error), 160).rstrip('.')}."
            raise ProviderError("auth", f"{problem} {_HOW_TO_SIGN_IN[self.provider.cloud or '']}") from None

    async def _get_models(self, cursor: str) -> httpx2.Response:
        raise ProviderError("model", f"{self.name} has no list of models. Type an id from its console.")
