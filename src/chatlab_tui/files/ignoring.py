"""Which files of a folder git would ignore."""

import os
import re
import subprocess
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
            files = [*(_excludes(folder) if os.path.lexists(folder / ".git") else ()), folder / ".gitignore"]
            lines = [line for file in files for line in _lines(file)]
            own = [(folder, GitIgnoreSpec.from_lines(filter(_is_valid, lines)))] if lines else []
            self._rules[folder] = own + ([] if is_top else self._rules_in(folder.parent))
        return self._rules[folder]


def _excludes(top: Path) -> list[Path]:
    """The user's own list, and then the repository's, which a worktree or a submodule keeps elsewhere."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    return [
        top / (_ask_git(top, "config", "--path", "core.excludesFile") or default),
        top / (_ask_git(top, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude"),
    ]


def _ask_git(top: Path, *words: str) -> str:
    """Only for questions that run no hook or filter of the repository. Empty without git."""
    try:
        told = subprocess.run(
            ["git", *words], cwd=top, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(told.stdout).removesuffix("\n")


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
