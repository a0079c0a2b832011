"""What a caller gives the API, as the rest of chatlab takes it."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.games.position import Functions
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.changes import patched
from chatlab_tui.experiments.design.grid import Grid, load_grid
from chatlab_tui.providers.functions import check_functions
from chatlab_tui.text import well_formed

FileName = str | os.PathLike[str]
Source = FileName | Mapping[str, Any]  # a path, a bundled name, or a dict shaped like the file
_DEEPEST = 30


def lab_with(functions: Functions | None) -> Lab:
    lab = Lab()
    lab.functions |= functions or {}
    return lab


def _as_read(source: Source) -> str | dict[str, Any]:
    found: str | dict[str, Any] = _as_toml(source, 0) if isinstance(source, Mapping) else os.fspath(source)
    return found


def _as_toml(value: object, depth: int) -> Any:
    """What reading a file would have given. A key whose value is None is left out."""
    if depth > _DEEPEST:
        raise InputError("The dict is nested too deeply.")
    if isinstance(value, Mapping):
        return {str(key): _as_toml(item, depth + 1) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return [_as_toml(item, depth + 1) for item in value]
    if value is None or callable(value):
        raise InputError("A scenario holds only data. Name a function in it, and pass that in `functions`.")
    value = value.item() if getattr(value, "shape", None) == () else value  # type: ignore[attr-defined]
    return value if isinstance(value, int | float) else well_formed(str(value))


def opening(lab: Lab, scenario: Source, model: str | None, turns: int | None = None) -> Archive:
    archive = lab.from_scenario(_as_read(scenario), model or "")
    check_functions((lab.config.function_of(agent.model) for agent in archive.setup.unmuted), lab.functions)
    rules = archive.setup.rules
    rules = patched(rules, {"turns": rules.turns if turns is None else turns, "human_seat": False})
    return replace(archive, setup=replace(archive.setup, rules=rules))


def grid_of(lab: Lab, experiment: Source, model: str | None, dataset: FileName | None) -> Grid:
    return load_grid(_as_read(experiment), lab.config, model or "", os.fspath(dataset or ""))
