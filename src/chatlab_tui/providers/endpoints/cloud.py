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


class CloudEndpoint(Endpoint):
    """With a key it sends that. Without, the cloud's own SDK finds the user's credentials."""

    def __init__(self, name: str, provider: Provider) -> None:
        super().__init__(name, provider)
        if provider.cloud == "azure" and not self._key:
            raise ProviderError("setup", f"there is no key for {name}. {_HOW_TO_SIGN_IN['azure']}")
        if provider.cloud == "bedrock" and not self._key and not importlib.util.find_spec("boto3"):
            fix = "Install chatlab-tui[bedrock], or give it an api_key_env."
            raise ProviderError("setup", f"{name} needs an extra to use AWS credentials. {fix}")
        # These are meant for the built-in providers, and would be signed along with the rest.
        lines = (os.environ.get(f"{vendor}_CUSTOM_HEADERS", "") for vendor in ("OPENAI", "ANTHROPIC"))
        named = (line.partition(":")[0].strip() for line in "\n".join(lines).splitlines())
        self._unwanted = [*filter(None, named), "OpenAI-Organization", "OpenAI-Project"]

    @contextmanager
    def _signing_in(self) -> Iterator[None]:
        """Each chain of credentials fails with errors of its own. The transport's pass through."""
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
