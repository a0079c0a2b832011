"""The providers' lists of models, kept on disk between runs."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from chatlab_tui import paths
from chatlab_tui.config.providers import Provider
from chatlab_tui.core.requests import ModelInfo
from chatlab_tui.providers.http.addresses import base_url, on_this_machine

FRESH_SECONDS = 24 * 3600


class _Listing(Struct, frozen=True):
    fetched: float = 0
    models: dict[str, ModelInfo] = {}


class ModelLists:
    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}  # by identity
        self._started = time.time()
        self.may_write = True

    def last(self, name: str, provider: Provider) -> list[ModelInfo]:
        return list(self._listing(name, provider).models.values())

    def fresh(self, name: str, provider: Provider) -> list[ModelInfo]:
        """Returns the list if it can still be used. One from this machine never can: it changes often."""
        if provider.kind == "local" or provider.is_program or _is_own_server(provider):
            return []
        age = time.time() - self._listing(name, provider).fetched
        return self.last(name, provider) if 0 <= age < FRESH_SECONDS else []

    def entry(self, name: str, provider: Provider, model_id: str) -> ModelInfo | None:
        listing = self._listing(name, provider)
        if _is_own_server(provider) and listing.fetched < self._started:
            return None  # it may have been restarted with another window
        if _is_own_server(provider) and len(listing.models) == 1:  # llama.cpp answers to any name
            return next(iter(listing.models.values()))
        return listing.models.get(model_id)

    def save(self, name: str, provider: Provider, models: list[ModelInfo]) -> None:
        listing = _Listing(time.time(), {model.id: model for model in models})
        self._listings[_identity(name, provider)] = listing
        if not self.may_write:
            return
        with suppress(OSError):  # only a cache
            paths.write_private(_file(name, provider), msgspec.json.encode(listing))

    def _listing(self, name: str, provider: Provider) -> _Listing:
        identity = _identity(name, provider)
        if identity not in self._listings:
            try:
                listing = msgspec.json.decode(_file(name, provider).read_bytes(), type=_Listing)
            except (OSError, ValueError, msgspec.DecodeError):
                listing = _Listing()
            self._listings.setdefault(identity, listing)  # another thread may have saved one meanwhile
        return self._listings[identity]


def _is_own_server(provider: Provider) -> bool:
    return provider.kind == "compatible" and on_this_machine(provider.base_url or "")


def _identity(name: str, provider: Provider) -> str:
    """A provider that is pointed elsewhere starts a new list."""
    return ascii((name, provider.kind, base_url(name, provider)))


def _file(name: str, provider: Provider) -> Path:
    identity = _identity(name, provider)
    return paths.cache_folder() / "model-lists" / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"
