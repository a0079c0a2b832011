"""Which files of a folder git would ignore."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.CASE
_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +$")
_ANY_NAME = "\ufffc"  # only a pattern that matches every name matches this one
_GIT_SECONDS = 5


class _Rule(NamedTuple):
    """One line of an ignore file."""

    folder: Path
    is_anchored: bool  # the pattern is for the path from that folder, and not for a name at any depth
    pattern: re.Pattern[str]
    ignores: bool  # false for a line that starts with "!"
    folders_only: bool

    def matches(self, path: Path, is_folder: bool) -> bool:
        if self.folders_only and not is_folder:
            return False
        if not self.is_anchored:
            return bool(self.pattern.match(path.name))
        relative_path = str(path).removeprefix(str(self.folder)).lstrip("/")
        return bool(self.pattern.match(relative_path))

    def ignores_all_in(self, folder: Path) -> bool:
        return self.ignores and self.matches(folder / _ANY_NAME, is_folder=True)


class IgnoreRules:
    """Git's rules for what lies below `top`, a real path that the user has named.

    The user wants that folder, so a rule from above that would hide all of it does not count. Rules for
    particular files, such as `*.pem`, still do.
    """

    def __init__(self, top: Path) -> None:
        self._top = top
        self._rules = {top: _own_rules(top) + _rules_from_above(top)}
        self._verdicts: dict[Path, bool] = {}

    def ignores(self, path: Path) -> bool:
        """Whether git ignores this entry. It lies below the top, in a folder that is not ignored."""
        if path not in self._verdicts:
            self._verdicts[path] = _is_ignored(path, self._rules_in(path.parent))
        return self._verdicts[path]

    def ignores_any_part(self, path: Path) -> bool:
        """Whether git ignores this path below the top, or a folder on the way to it."""
        way = self._top
        for part in path.relative_to(self._top).parts:
            way /= part
            if self.ignores(way):
                return True
        return False

    def _rules_in(self, folder: Path) -> list[_Rule]:
        if folder not in self._rules:
            rules = _own_rules(folder)
            if not _is_repository(folder):
                rules += self._rules_in(folder.parent)
            self._rules[folder] = rules
        return self._rules[folder]


def _is_ignored(path: Path, rules: list[_Rule]) -> bool:
    is_folder = path.is_dir()
    for rule in rules:
        if rule.matches(path, is_folder):
            return rule.ignores
    return False


def _rules_from_above(top: Path) -> list[_Rule]:
    """Return the rules of the folders above `top`, except those that would hide all of it."""
    rules: list[_Rule] = []
    is_top_ignored = False
    for folder in reversed(_way_up(top)):
        rules = _own_rules(folder.parent) + rules
        is_top_ignored = is_top_ignored or _is_ignored(folder, rules)

    kept = []
    for rule in rules:
        # A repository may ignore "*" and list what it keeps. That list holds in the folders that it keeps.
        starts_a_list = rule.ignores_all_in(rule.folder) and not is_top_ignored
        if starts_a_list or not rule.ignores_all_in(top):
            kept.append(rule)
    return kept


def _way_up(folder: Path) -> list[Path]:
    """Return the folder and its parents, up to but without the top of its repository or of the disk."""
    way = []
    while folder != folder.parent and not _is_repository(folder):
        way.append(folder)
        folder = folder.parent
    return way


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _own_rules(folder: Path) -> list[_Rule]:
    """Return the rules that this folder adds, the strongest first."""
    files = [folder / ".gitignore"]
    if _is_repository(folder):
        files = _exclude_files(folder) + files
    rules = []
    for file in files:
        for line in _lines(file):
            if rule := _parse_rule(line, folder):
                rules.append(rule)
    return rules[::-1]


def _parse_rule(line: str, folder: Path) -> _Rule | None:
    """Return None for a comment, and for a line that git could not read either."""
    line = _TRAILING_SPACES.sub("", line)
    pattern = line.removeprefix("!").removesuffix("/")
    if line.startswith("#") or not pattern:
        return None
    try:
        # Each entry of a folder meets each rule, and a bare expression is several times as fast as a matcher.
        expressions, _ = glob.translate(pattern.removeprefix("/"), flags=_FLAGS)
        expression = re.compile(expressions[0])
    except (IndexError, ValueError, re.error):
        return None
    return _Rule(
        folder,
        is_anchored="/" in pattern,
        pattern=expression,
        ignores=not line.startswith("!"),
        folders_only=line.endswith("/"),
    )


def _exclude_files(repository: Path) -> list[Path]:
    """Return the user's own list, and the repository's, which a worktree or a submodule keeps elsewhere."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    users = _ask_git(repository, "config", "--path", "core.excludesFile") or settings / "git/ignore"
    its_own = _ask_git(repository, "rev-parse", "--git-path", "info/exclude") or ".git/info/exclude"
    return [repository / users, repository / its_own]


def _ask_git(repository: Path, *arguments: str) -> str:
    """Return git's answer, or "" without git. Ask nothing that runs a hook or a filter of the repository."""
    try:
        answer = subprocess.run(
            ["git", *arguments],
            cwd=repository,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(answer.stdout).removesuffix("\n")


def _lines(file: Path) -> list[str]:
    try:
        if not file.is_file():
            return []
        # Bytes that are not UTF-8 are decoded as they are in the names of files, so that they match.
        return file.read_text("utf-8-sig", "surrogateescape").split("\n")
    except OSError:
        return []
