"""What a kind of provider implements. Ids come without the provider's name; failures are ProviderErrors."""

from collections.abc import AsyncGenerator
from typing import Protocol

from chatlab_tui.core.requests import ModelInfo, Profile, Request, StreamEvent


class Vendor(Protocol):
    def profile(self, model_id: str) -> Profile:
        """Returns what the vendor itself knows. The gateway adds the price, and a window if need be."""

    def stream(self, model_id: str, request: Request) -> AsyncGenerator[StreamEvent, None]: ...

    async def list_models(self) -> list[ModelInfo]: ...

    async def close(self) -> None: ...
