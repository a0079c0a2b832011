"""The files that a name means: one file, a folder or a pattern."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from chatlab_tui.core.attachments import MAX_FILES, MAX_TOTAL_BYTES, File, amount
from chatlab_tui.core.errors import InputError
from chatlab_tui.files.reading import read_path
from chatlab_tui.paths import expanded
from chatlab_tui.text import byte_size, one_line, plural

_MAX_VISITED = 50_000  # entries of folders
_WILD = re.compile(r"[*?]|\[.+\]")


class Found(Struct, frozen=True):
    name: str
    files: list[File]
    is_folder: bool = False
    skipped: list[str] = []  # for each file of a folder or a pattern that cannot be attached, why

    @property
    def summary(self) -> str:
        told = f"{self.name}: {amount([file.attachment for file in self.files])}."
        if not self.skipped:
            return told
        return f"{told} Skipped {plural(len(self.skipped), 'file')}, such as {self.skipped[0]}"


def find(name: str, within: Path | None = None) -> Found:
    """`within` is the folder of a shared file, which may name nothing outside it and no dotfile."""
    if not name or "\0" in name:
        raise InputError(f'"{one_line(name)}" is not the name of a file.')
    try:
        return _find(name, within)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None


def _find(name: str, within: Path | None) -> Found:
    path = expanded(name) if within is None else within / name
    pattern = list[str]()
    if not os.path.lexists(path):
        parts = Path(name).parts
        wild = next((index for index, part in enumerate(parts) if _WILD.search(part)), len(parts))
        pattern = list(parts[wild:])
        path = path.parents[len(pattern) - 1] if pattern else path
    if within is not None:
        _check_inside(name, path, within)
    if pattern or path.is_dir():
        return _several(name, path, pattern, within)
    # A pipe that the user names is `<(command)`. A device, or a shared file's pipe, may never end.
    if path.exists() and not path.is_file() and (within or not path.is_fifo()):
        raise InputError(f"{name}: this is not a file.")
    return Found(name, [read_path(path, _short_name(path, within))])


def path_within(name: str, folder: Path) -> Path:
    """The one file that a shared file in `folder` names."""
    if "\0" not in name:
        _check_inside(name, folder / name, folder)
    if not os.path.isfile(folder / name):  # noqa: PTH113  (pathlib raises on a name that is too long)
        raise InputError(f"{one_line(name)}: there is no such file.")
    return folder / name


def _check_inside(name: str, path: Path, folder: Path) -> None:
    if name.startswith("~") or not _is_inside(path, folder) or _has_dotfile(Path(name)):
        raise InputError(f"{name}: a scenario reads only files in its own folder or below, and no dotfile.")


def _has_dotfile(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _is_inside(path: Path, folder: Path) -> bool:
    real, top = Path(os.path.realpath(path)), Path(os.path.realpath(folder))
    return real.is_relative_to(top) and not _has_dotfile(real.relative_to(top))


def _short_name(path: Path, within: Path | None, top: Path | None = None) -> str:
    """Models are told no more of this machine's folders than lies below the working one, or `top`."""
    whole, here, above = (Path(os.path.normpath(p.absolute())) for p in (path, within or Path(), top or path))
    return str(whole.relative_to(here if whole.is_relative_to(here) else above.parent))


def _several(name: str, folder: Path, pattern: list[str], within: Path | None) -> Found:
    from chatlab_tui.files.ignoring import Ignored

    # As in a shell, `*.log` means the logs even if git ignores them.
    ignored = Ignored() if not pattern or "**" in pattern else lambda path: False
    real, files, skipped, size = Path(os.path.realpath(folder)), list[File](), [], 0
    for path in _walk(name, real, pattern, ignored) if real.is_dir() else ():
        if path.is_symlink() and not _is_inside(path, within or real):
            continue
        try:
            files.append(read_path(path, _short_name(folder / path.relative_to(real), within, folder)))
        except InputError as error:
            skipped.append(str(error))
            continue
        if len(files) > MAX_FILES or (size := size + files[-1].attachment.size) > MAX_TOTAL_BYTES:
            limits = f"{MAX_FILES} files and {byte_size(MAX_TOTAL_BYTES)}"
            raise InputError(f"{name}: more than a message can hold ({limits}). Name a part of it.")
    if not files:
        nothing = (
            "no file matches." if pattern else "this folder is empty, but for dotfiles and ignored files."
        )
        raise InputError(
            f"{name}: " + (f"nothing here can be attached. {skipped[0]}" if skipped else nothing)
        )
    return Found(name, files, not pattern, skipped)


def _walk(name: str, top: Path, pattern: list[str], ignored: Callable[[Path], bool]) -> Iterator[Path]:
    """In order of name. No link to a folder is followed, and only a pattern with a dot finds a dotfile."""
    pending, visited = [(top, {0})], 0  # each with the parts of the pattern that may come next
    pattern = [*pattern, "*"] if pattern[-1:] == ["**"] else pattern or ["**", "*"]
    while pending:
        path, places = pending.pop()
        if path != top and (path.is_symlink() or not path.is_dir()):
            if len(pattern) in places and path.is_file():
                yield path
            continue
        places = places - {len(pattern)}
        for place, part in enumerate(pattern):  # "**" may stand for no folder at all
            places |= {place + 1} if part == "**" and place in places else set()
        entries = (
            sorted(path.iterdir(), reverse=True) if places and os.access(path, os.R_OK | os.X_OK) else []
        )
        if (visited := visited + len(entries)) > _MAX_VISITED:
            raise InputError(
                f"{name}: there are more than {_MAX_VISITED:,} files to look at. Name a part of it."
            )
        for entry in entries:
            fitting = (p for p in places if fnmatchcase(entry.name, pattern[p]))
            shown = (p for p in fitting if pattern[p].startswith(".") or not entry.name.startswith("."))
            if (after := {p + (pattern[p] != "**") for p in shown}) and not ignored(entry):
                pending.append((entry, after))
