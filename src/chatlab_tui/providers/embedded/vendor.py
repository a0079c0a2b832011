"""The `local` provider. It runs what is already on this machine, and never downloads."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from msgspec.structs import replace

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.downloads import OFFERS, title_of
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.recipes import ModelSettings
from chatlab_tui.core.requests import ModelInfo, Profile, Request, StreamEvent
from chatlab_tui.providers.embedded import model_files
from chatlab_tui.providers.embedded.engine import WINDOW, Engine
from chatlab_tui.providers.embedded.extra import require_extra
from chatlab_tui.text import byte_size

MAX_LOADED = 3  # models in memory; more only while all of them are writing
# Without the penalties, small models repeat themselves and each other within a few turns.
_SAMPLING = {"min_p": 0.1, "repeat_penalty": 1.1, "dry_multiplier": 0.8, "dry_penalty_last_n": WINDOW}
_PROFILE = Profile(
    context_window=WINDOW,
    defaults=ModelSettings(temperature=0.6, max_tokens=1024, extra=_SAMPLING),
    playscript=True,
    grammar=True,
    priced=True,
    no_search="the embedded model has no web search.",
)


def _without_penalties(request: Request) -> Request:
    """Data repeats its keys and copies from the question, which the penalties would turn into misquotes."""
    extra = dict(request.settings.extra)
    for name in ("repeat_penalty", "dry_multiplier"):
        if extra.get(name) == _SAMPLING[name]:
            del extra[name]
    return replace(request, settings=replace(request.settings, extra=extra))


class Embedded:
    def __init__(self, name: str, provider: Provider) -> None:
        require_extra()
        self._name = name
        self._provider = provider
        self.engines: dict[Path, Engine] = {}  # the least recently used first

    def profile(self, model_id: str) -> Profile:
        return _PROFILE

    async def stream(self, model_id: str, request: Request) -> AsyncGenerator[StreamEvent, None]:
        source = model_files.locate(model_id)
        title = title_of(model_id)
        if not model_files.is_here(source):
            raise ProviderError(
                "setup",
                f"{title} has not been downloaded. To get it, choose it in the model picker, "
                f"or name it on the command line: --model {self._name}/{model_id}",
            )
        if request.schema:
            request = _without_penalties(request)
        path = source.path
        if path not in self.engines:
            await self._make_room()
        engine = self.engines.pop(path, None) or Engine(self._name, self._provider, path, title)
        self.engines[path] = engine
        async with aclosing(engine.stream(model_id, request)) as events:
            async for event in events:
                yield event

    async def list_models(self) -> list[ModelInfo]:
        notes = dict.fromkeys(model_files.downloaded(), "downloaded")
        for offer in OFFERS:
            state = "downloaded" if offer.id in notes else f"{byte_size(offer.size)} to download"
            notes[offer.id] = f"{state}; {offer.quality}"
        return [ModelInfo(model_id, WINDOW, note=note) for model_id, note in notes.items()]

    async def close(self) -> None:
        while self.engines:
            _, engine = self.engines.popitem()
            await engine.close()

    async def _make_room(self) -> None:
        idle = [path for path, engine in self.engines.items() if not engine.users]
        if idle and len(self.engines) >= MAX_LOADED:
            await self.engines.pop(idle[0]).close()
