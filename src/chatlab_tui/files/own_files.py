"""chatlab's own files. They hold keys, and what was whispered to other agents."""

import os
from pathlib import Path

from chatlab_tui import paths


class OwnFiles:
    """The config, the saved keys and the database, wherever they are just now."""

    def __init__(self) -> None:
        self._keys = _comparable(paths.keys_file())
        self._config = _comparable(paths.config_file())
        self._database = _comparable(paths.database_file())

    def __contains__(self, path: Path) -> bool:
        name = _comparable(path)
        if name.startswith((self._keys, self._config)):  # with an editor's copies, such as keys.toml~
            return True
        return name == self._database or name.startswith(f"{self._database}-")

    def is_keys_file(self, path: Path) -> bool:
        return _comparable(path) == self._keys


def _comparable(path: Path) -> str:
    """Return the real path without case, which the disks of a Mac ignore."""
    return os.path.realpath(path).casefold()
