"""Asking git about a repository, so that its config can neither run a program nor change a format."""

import os
import stat
import subprocess
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from chatlab_tui.core.errors import InputError
from chatlab_tui.files.reading import MAX_TEXT_BYTES, name_on_disk, shown_name
from chatlab_tui.text import one_line

_SECONDS = 120
_EMPTY = "CHATLAB_EMPTY"
_SETTINGS = ("core.fsmonitor=", "core.hooksPath=/dev/null", "core.quotePath=true", "diff.suppressBlankEmpty=")
_DIFF_OPTIONS = (
    *("--patch", "--unified=8", "--find-renames", "-l2000", "--src-prefix=a/", "--dst-prefix=b/"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--ignore-submodules=dirty"),
)
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "none",  # or a partial clone would fetch, with a command that its config names
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    _EMPTY: "",
}


def _run(folder: Path, arguments: Sequence[str], given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name != "GIT_DIFF_OPTS" and not name.endswith("_PATHSPECS")
    }
    command = ["git", "--no-pager"]
    for setting in _SETTINGS:
        command += ["-c", setting]
    try:
        return subprocess.run(
            [*command, *arguments],
            cwd=folder,
            env=environment | _VARIABLES,
            input=given,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"git gave no answer in {_SECONDS} seconds.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"git cannot be run: {error}.") from None


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return one_line(done.stderr.decode(errors="replace").removeprefix("fatal: "), 400)


def _names(output: bytes) -> list[str]:
    return [shown_name(os.fsdecode(name)) for name in output.split(b"\0") if name]


class Repository:
    """Paths go from its top, and are written as `shown_name` writes them."""

    def __init__(self, folder: Path) -> None:
        found = _run(folder, ["rev-parse", "--show-toplevel"])
        if found.returncode:
            advice = "To review a diff, pipe it to: chatlab review -"
            raise InputError(f"git finds no repository here ({_complaint(found)}). {advice}")
        self.top = Path(os.fsdecode(found.stdout.removesuffix(b"\n")))
        if not (os.path.lexists(self.top / ".git") or "GIT_DIR" in os.environ):
            raise InputError(f"This repository's config puts its files in another folder, {self.top}.")
        # Comparing a file with the index runs its filters, so each of their keys is given an empty value.
        keys = _run(self.top, ["config", "-z", "--name-only", "--get-regexp", r"^filter\."]).stdout
        self._no_filters = [f"--config-env={os.fsdecode(key)}={_EMPTY}" for key in keys.split(b"\0") if key]

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        done = _run(self.top, [*self._no_filters, *arguments], given)
        if done.returncode:
            raise InputError(f"git {arguments[0]} failed: {_complaint(done)}")
        return done.stdout

    def _answer(self, *arguments: str) -> str:
        """Return git's one line, or "" if it has none."""
        done = _run(self.top, arguments)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    @cached_property
    def branch(self) -> str:
        return shown_name(self._answer("symbolic-ref", "--quiet", "--short", "HEAD")) or "HEAD"

    @cached_property
    def identity(self) -> str:
        """A path that all its worktrees share."""
        return os.path.realpath(self.top / self._answer("rev-parse", "--git-common-dir"))

    def commit(self, name: str) -> str:
        """Return the commit that this names, or "" if it names none."""
        return self._answer("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def head(self) -> str:
        """Return the last commit or, before the first, the empty tree."""
        return self.commit("HEAD") or self._answer("hash-object", "-t", "tree", "--stdin")

    def merge_base(self, commit: str) -> str:
        return self._answer("merge-base", commit, "HEAD")

    def diff(self, start: str, staged: bool, paths: Sequence[str], as_text: bool = False) -> bytes:
        """Return the diff from `start` to the index or the working tree."""
        options = list(_DIFF_OPTIONS)
        if staged:
            options.append("--cached")
        if as_text:
            options.append("--text")
        return self._git("diff-index", *options, start, "--", *map(name_on_disk, paths))

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        """For each tracked file: its mode, its blob and its stage."""
        entries = (entry.partition("\t") for entry in _names(self._git("ls-files", "-z", "--stage")))
        return {path: facts.split() for facts, _, path in entries}

    @property
    def tracked(self) -> Iterable[str]:
        return self._index

    @property
    def unmerged(self) -> list[str]:
        return [path for path, (_, _, stage) in self._index.items() if stage != "0"]

    @cached_property
    def untracked(self) -> dict[str, None]:
        """The new files that git does not ignore, in order. A repository inside this one ends in a slash."""
        return dict.fromkeys(_names(self._git("ls-files", "-z", "--others", "--exclude-standard")))

    def attributes(self, paths: Sequence[str], *wanted: str) -> dict[tuple[str, str], str]:
        """Return the value of each of these attributes, by path and attribute."""
        given = b"".join(os.fsencode(name_on_disk(path)) + b"\0" for path in paths)
        output = self._git("check-attr", "-z", "--stdin", *wanted, given=given)
        words = [shown_name(os.fsdecode(word)) for word in output.split(b"\0")]
        return {(words[at], words[at + 1]): words[at + 2] for at in range(0, len(words) - 2, 3)}

    def mentioning(self, words: Sequence[str]) -> list[str]:
        """Return the tracked text files that hold any of these words."""
        command = ["grep", "-z", "-l", "-I", "-F", "-w", "--no-color", "--no-recurse-submodules"]
        for word in words:
            command += ["-e", word]
        return _names(_run(self.top, [*self._no_filters, *command]).stdout)

    def on_disk(self, path: str) -> Path:
        return self.top / name_on_disk(path)

    def read(self, path: str, staged: bool = False) -> bytes | None:
        """Return a file up to just past the limit for text, or None if git has no such file.

        A link is never followed: its content is its target's name, as in git.
        """
        if staged:
            mode, blob, _ = self._index.get(path, ("", "", ""))
            if mode not in ("100644", "100755", "120000"):
                return None
            return self._git("cat-file", "blob", blob)[: MAX_TEXT_BYTES + 1]
        if path not in self._index and path not in self.untracked:
            return None
        file = self.on_disk(path)
        if Path(os.path.realpath(file.parent)) != file.parent or not os.path.lexists(file):
            return None
        if file.is_symlink():
            return os.fsencode(file.readlink())
        if not stat.S_ISREG(file.stat().st_mode):
            return None
        with file.open("rb") as opened:
            return opened.read(MAX_TEXT_BYTES + 1)

    def read_at(self, commit: str, path: str) -> bytes | None:
        done = _run(self.top, ["cat-file", "blob", f"{commit}:{name_on_disk(path)}"])
        return None if done.returncode else done.stdout
