"""Which files of a folder git would ignore."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

_Rules = list[tuple[Path, GitIgnoreSpec]]  # each with its folder, the nearest first


class Ignored:
    def __init__(self) -> None:
        self._rules: dict[Path, _Rules] = {}

    def __call__(self, path: Path) -> bool:
        """`path` is absolute, and its folder is not ignored."""
        ending = "/" if path.is_dir() else ""
        for folder, rules in self._rules_in(path.parent):
            if (
                verdict := rules.check_file(path.relative_to(folder).as_posix() + ending).include
            ) is not None:
                return verdict
        return False

    def _rules_in(self, folder: Path) -> _Rules:
        if folder not in self._rules:
            is_top = folder == folder.parent or os.path.lexists(folder / ".git")
            lines = [*_lines(folder / ".git/info/exclude"), *_lines(folder / ".gitignore")]
            own = [(folder, GitIgnoreSpec.from_lines(filter(_is_valid, lines)))] if lines else []
            self._rules[folder] = own + ([] if is_top else self._rules_in(folder.parent))
        return self._rules[folder]


def _lines(file: Path) -> list[str]:
    with suppress(OSError):
        if file.is_file():
            return file.read_text("utf-8-sig", "replace").splitlines()
    return []


def _is_valid(line: str) -> bool:
    """Git passes over a line that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
