"""Writing a conversation as a file: one module a format, each imported only when it is used."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from chatlab_tui.core.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from chatlab_tui.config.config import Config
    from chatlab_tui.core.history.archive import Archive

EXTENSIONS = {
    "md": ".md",
    "jsonl": ".jsonl",
    "html": ".html",
    "json": ".json",
    "scenario": ".toml",
    "openai": ".openai.jsonl",
    "sharegpt": ".sharegpt.jsonl",
}
TRAINING = ("openai", "sharegpt")


def exported(
    archive: "Archive", conversation_id: str, format: str, config: "Config", agent: str | None = None
) -> str:
    """The whole file, ending in a newline unless empty, and safe to print. `agent` is a name."""
    if format not in EXTENSIONS:
        raise InputError(f'There is no format "{format}". {did_you_mean(format, EXTENSIONS)}')
    if agent is not None and format not in TRAINING:
        raise InputError(f"Only the {' and '.join(TRAINING)} formats are written from one agent's side.")
    if format in TRAINING:
        from chatlab_tui.formats.export.training import write_openai, write_sharegpt

        return (write_openai if format == "openai" else write_sharegpt)(archive, agent)
    write: Callable[..., str] = import_module(f"{__name__}.{format}").write
    if format == "scenario":
        return write(archive, config)
    return write(archive, conversation_id) if format == "jsonl" else write(archive)
