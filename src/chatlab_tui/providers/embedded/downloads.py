"""Getting an embedded model. Nothing else in chatlab downloads one."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import split_model
from chatlab_tui.core.downloads import MEDIUM, RECOMMENDED, SMALL, Offer, Progress, title_of
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.providers.embedded import model_files
from chatlab_tui.providers.embedded.child import Child
from chatlab_tui.providers.embedded.extra import require_extra


class Downloads:
    """Models are named provider/id, and may be of any kind. Every failure is a ProviderError."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def needed(self, model: str) -> bool:
        """Returns whether `fetch` has work to do. Raises if no download would make the model usable."""
        name, model_id = split_model(model)
        provider = self._config.all_providers.get(name)
        if provider is None or provider.kind != "local":
            return False
        require_extra()
        return not model_files.is_here(model_files.locate(model_id))

    def fallback(self, model: str) -> tuple[str, Offer] | None:
        """Returns what to offer when `model` cannot be fetched: the next best that there is room for."""
        name, model_id = split_model(model)
        if model_id not in (RECOMMENDED.id, MEDIUM.id):
            return None
        roomy = model_files.locate(MEDIUM.id).path.is_file() or model_files.has_room_for(MEDIUM.size)
        offer = MEDIUM if roomy and model_id != MEDIUM.id else SMALL
        return f"{name}/{offer.id}", offer

    async def fetch(self, model: str, report: Callable[[Progress], object]) -> None:
        """Downloads a model that the user chose, on any event loop. Cancelling leaves nothing behind."""
        if not self.needed(model):
            return
        _, model_id = split_model(model)
        source = model_files.locate(model_id)
        problem = await fetch_file(source.repository, source.file, source.path, report)
        if problem:
            raise ProviderError("setup", f"{title_of(model_id)} could not be fetched. {problem}")


async def fetch_file(repository: str, file: str, target: Path, report: Callable[[Progress], object]) -> str:
    """Returns what went wrong, or nothing."""
    report(Progress("asking"))
    child = await Child.start("fetcher", {"repository": repository, "file": file, "target": str(target)})
    try:
        while answer := await child.answer():
            if "error" in answer:
                return str(answer["error"])
            report(msgspec.convert(answer, Progress))
    finally:
        await child.end()
    return "" if target.is_file() else "The download ended early. The machine may be short of memory."
