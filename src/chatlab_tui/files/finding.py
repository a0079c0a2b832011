"""The files that a name means: one file, a folder or a pattern."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from chatlab_tui.core.attachments import MAX_FILES, MAX_TOTAL_BYTES, File, amount
from chatlab_tui.core.errors import InputError
from chatlab_tui.files.own_files import OwnFiles
from chatlab_tui.files.reading import read_path, shown_name
from chatlab_tui.paths import expanded
from chatlab_tui.text import byte_size, one_line, plural

if TYPE_CHECKING:
    from chatlab_tui.files.ignoring import IgnoreRules

_MAX_VISITED = 50_000  # entries of folders
_WILDCARD = re.compile(r"[*?]|\[.+\]")


class Found(Struct, frozen=True):
    name: str
    files: list[File]
    is_folder: bool = False
    skipped: list[str] = []  # for each file of a folder or a pattern that cannot be attached, why

    @property
    def summary(self) -> str:
        attachments = [file.attachment for file in self.files]
        summary = f"{shown_name(self.name)}: {amount(attachments)}."
        if not self.skipped:
            return summary
        return f"{summary} Skipped {plural(len(self.skipped), 'file')}, such as {self.skipped[0]}"


def find(name: str, within: Path | None = None) -> Found:
    """Read the files that `name` means.

    `within` is the folder of a shared file that gives the name. Such a file gets nothing outside that
    folder, no dotfile, nothing that git ignores and none of chatlab's own files.
    """
    if not name or "\0" in name:
        raise InputError(f'"{one_line(name)}" is not the name of a file.')
    try:
        path, pattern = _split_pattern(name, within)
        if within is not None:
            _check_inside(name, path, within)
            _check_not_ignored(name, path, within)
        if pattern or path.is_dir():
            return _read_many(name, path, pattern, within)
        return _read_one(name, path, within)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None


def path_within(name: str, folder: Path) -> Path:
    """Return the one file that a shared file in `folder` names."""
    if "\0" not in name:
        _check_inside(name, folder / name, folder)
    if not os.path.isfile(folder / name):  # noqa: PTH113  (pathlib raises on a name that is too long)
        raise InputError(f"{one_line(name)}: there is no such file.")
    return folder / name


def _split_pattern(name: str, within: Path | None) -> tuple[Path, tuple[str, ...]]:
    """Return the path before the first wildcard, and the parts from there on. A real name is no pattern."""
    path = expanded(name) if within is None else within / name
    if os.path.lexists(path):
        return path, ()
    parts = Path(name).parts
    for index, part in enumerate(parts):
        if _WILDCARD.search(part):
            pattern = parts[index:]
            return path.parents[len(pattern) - 1], pattern
    return path, ()


def _check_inside(name: str, path: Path, folder: Path) -> None:
    if name.startswith("~") or not _is_inside(path, folder) or _has_dotfile(Path(name)):
        raise InputError(f"{name}: a scenario reads only files in its own folder or below, and no dotfile.")
    if path in OwnFiles():
        raise InputError(f"{name}: a scenario cannot read chatlab's config, keys or database.")


def _check_not_ignored(name: str, path: Path, folder: Path) -> None:
    if _ignore_rules(folder).ignores_any_part(_real(path)):
        raise InputError(f"{name}: a scenario cannot attach what git ignores. To send it, give it with -f.")


def _ignore_rules(folder: Path) -> "IgnoreRules":
    from chatlab_tui.files.ignoring import IgnoreRules

    return IgnoreRules(_real(folder))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def _has_dotfile(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _is_inside(path: Path, folder: Path) -> bool:
    real = _real(path)
    top = _real(folder)
    return real.is_relative_to(top) and not _has_dotfile(real.relative_to(top))


def _name_for_models(path: Path, named: Path, within: Path | None) -> str:
    """Return the path from the working folder or, outside that, from what the user `named`."""
    whole = _absolute(path)
    working_folder = _absolute(within or Path())
    if whole.is_relative_to(working_folder):
        return str(whole.relative_to(working_folder))
    return str(whole.relative_to(_absolute(named).parent))


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _read_one(name: str, path: Path, within: Path | None) -> Found:
    # A pipe that the user names is `<(command)`. A device, or a shared file's pipe, may never end.
    is_users_pipe = within is None and path.is_fifo()
    if path.exists() and not (path.is_file() or is_users_pipe):
        raise InputError(f"{name}: this is not a file.")
    if OwnFiles().is_keys_file(path):
        raise InputError(f"{name}: this holds your API keys, which are never attached.")
    return Found(name, read_path(path, _name_for_models(path, path, within)).and_plots())


def _read_many(name: str, folder: Path, pattern: tuple[str, ...], within: Path | None) -> Found:
    real_folder = _real(folder)
    own_files = OwnFiles()
    files: list[File] = []
    skipped: list[str] = []
    size = 0
    for path in _matching_files(name, real_folder, pattern, within):
        file_name = _name_for_models(folder / path.relative_to(real_folder), folder, within)
        if path in own_files:
            skipped.append(f"{shown_name(file_name)}: this is chatlab's own config, keys or database.")
            continue
        try:
            file = read_path(path, file_name)
        except InputError as error:
            skipped.append(str(error))
            continue
        files += file.and_plots()
        size += file.attachment.size
        if len(files) > MAX_FILES or size > MAX_TOTAL_BYTES:
            limits = f"{MAX_FILES} files and {byte_size(MAX_TOTAL_BYTES)}"
            raise InputError(f"{name}: more than a message can hold ({limits}). Name a part of it.")

    if files:
        return Found(name, files, is_folder=not pattern, skipped=skipped)
    if skipped:
        raise InputError(f"{name}: nothing here can be attached. {skipped[0]}")
    if pattern:
        raise InputError(f"{name}: no file matches.")
    raise InputError(f"{name}: this folder is empty, but for dotfiles and ignored files.")


def _matching_files(name: str, folder: Path, pattern: tuple[str, ...], within: Path | None) -> Iterator[Path]:
    """Yield the files that match, less those that git ignores and links that lead to what is left out."""
    top = _real(within or folder)
    rules = None
    # As in a shell, the user's own `*.log` means the logs even if git ignores them.
    if within is not None or not pattern or "**" in pattern:
        rules = _ignore_rules(top)
    for path in _walk(name, folder, pattern or ("**",), rules):
        if path.is_symlink():
            if not _is_inside(path, top):
                continue
            if rules and rules.ignores_any_part(_real(path)):
                continue
        yield path


def _walk(name: str, top: Path, pattern: tuple[str, ...], rules: "IgnoreRules | None") -> Iterator[Path]:
    """Yield in order of name. No link to a folder is followed, and a wildcard finds no dotfile."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.CASE
    wanted = glob.compile("/".join(pattern), flags=flags)
    beginnings = ["/".join(pattern[:length]) for length in range(1, len(pattern))]
    if pattern[-1] == "**":
        beginnings.append("/".join(pattern))
    on_the_way = glob.compile(beginnings, flags=flags, limit=0)

    pending = _entries(top)
    visited = len(pending)
    while pending:
        if visited > _MAX_VISITED:
            raise InputError(
                f"{name}: there are more than {_MAX_VISITED:,} files to look at. Name a part of it."
            )
        path = pending.pop()
        is_folder = path.is_dir() and not path.is_symlink()
        matcher = on_the_way if is_folder else wanted
        if not matcher.match(str(path.relative_to(top))):
            continue
        if rules and rules.ignores(path):
            continue
        if is_folder:
            entries = _entries(path)
            visited += len(entries)
            pending += entries
        elif path.is_file():
            yield path


def _entries(folder: Path) -> list[Path]:
    """Return a folder's entries from last to first, or none if it cannot be read."""
    if not folder.is_dir() or not os.access(folder, os.R_OK | os.X_OK):
        return []
    return sorted(folder.iterdir(), reverse=True)
