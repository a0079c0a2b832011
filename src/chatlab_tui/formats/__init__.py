"""Conversations as files: one module a format, each imported only when it is used."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from chatlab_tui.core.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from chatlab_tui.config.agents import AgentSpec
    from chatlab_tui.config.settings import Config
    from chatlab_tui.core.history.changes import Archive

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


def export(
    archive: "Archive", conversation_id: str, format: str, config: "Config", agent: str | None = None
) -> str:
    """The whole file, ending in a newline unless empty, and safe to print. `agent` is a name."""
    if format not in EXTENSIONS:
        raise InputError(f'There is no format "{format}". {did_you_mean(format, EXTENSIONS)}')
    if agent is not None and format not in TRAINING:
        raise InputError(f"Only the {' and '.join(TRAINING)} formats are written from one agent's side.")
    write: Callable[..., str] = import_module(f"{__name__}.{format}").write
    if format in TRAINING:
        return write(archive, agent)
    if format == "scenario":
        return write(archive, config)
    return write(archive, conversation_id) if format == "jsonl" else write(archive)


def read_agents(path: Path, config: "Config") -> "tuple[list[AgentSpec], list[str]]":
    """The agents of a character card, or of any file that imports, and sentences on what was skipped."""
    from chatlab_tui.config.agents import AgentSpec
    from chatlab_tui.formats.importing import read_file

    imported = read_file(path, config)
    agents = {agent.name: agent for archive in imported.archives for agent in archive.setup.agents}
    if not agents:
        raise InputError(f"{path}: there is no agent in this file.")
    return [AgentSpec.of(agent) for agent in agents.values()], imported.notes
