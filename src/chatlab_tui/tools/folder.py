"""The tool `files`: listing, reading and searching in one folder. Nothing here writes."""

import asyncio
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from chatlab_tui.config.secrets import redact
from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.errors import InputError, ToolError
from chatlab_tui.core.replies.attempt import MAX_RESULT
from chatlab_tui.core.tool_types import Tool, ToolSpec
from chatlab_tui.files.ignoring import IgnoreRules
from chatlab_tui.files.own_files import OwnFiles
from chatlab_tui.files.reading import name_on_disk, read_path, shown_name
from chatlab_tui.files.secret_files import has_secret_name, holds_private_key, mask_keys
from chatlab_tui.text import byte_size
from chatlab_tui.tools import folder_search

MAX_LISTED = 300  # entries of a folder
_ROOM_FOR_HINT = 100  # characters of a result, for saying how to read on
_RelativePath = Annotated[str, Meta(description='Relative to the top of the folder, which is ".".')]


class _ListArguments(Struct, forbid_unknown_fields=True):
    path: _RelativePath = "."


class _ReadArguments(Struct, forbid_unknown_fields=True):
    path: _RelativePath
    line: Annotated[int, Meta(ge=1, description="The first line to read.")] = 1


class _SearchArguments(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(min_length=1, description="Plain text, not a pattern. Case is ignored.")]
    path: _RelativePath = "."


Arguments = TypeVar("Arguments", _ListArguments, _ReadArguments, _SearchArguments)


class _Folder:
    """The user's folder. Each call gets a new one, so that a change to what git ignores counts at once."""

    def __init__(self, top: str) -> None:
        self._top = Path(os.path.realpath(top))
        self._rules = IgnoreRules(self._top)
        self._own_files = OwnFiles()

    def list_files(self, arguments: _ListArguments) -> str:
        path = self._locate(arguments.path)
        entries = self._entries(path) if path.is_dir() else [path]
        if not entries:
            return "This folder is empty, but for any dotfiles and ignored files."
        lines = [self._describe(entry) for entry in entries[:MAX_LISTED]]
        if len(entries) > MAX_LISTED:
            lines.append(f"[And {len(entries) - MAX_LISTED:,} more.]")
        return "\n".join(lines)

    def read_file(self, arguments: _ReadArguments) -> str:
        name = arguments.path
        path = self._locate(name)
        if path.is_dir():
            raise ToolError(f"{name}: this is a folder. List it instead.")
        file = read_path(path, name)
        if not file.attachment.text:
            raise ToolError(f"{name}: this holds no text.")
        text = file.attachment.words(reader_of(file.contents))
        if holds_private_key(text):
            raise ToolError(f"{name}: this holds a private key.")
        lines = text.removesuffix("\n").split("\n")
        if arguments.line > len(lines):
            raise ToolError(f"{name}: its last line is {len(lines)}.")
        return _numbered(lines, arguments.line)

    def search_files(self, arguments: _SearchArguments) -> str:
        return folder_search.search(arguments.text, self.walk(self._locate(arguments.path)), self._top)

    def _locate(self, name: str) -> Path:
        path = Path(os.path.normpath(self._top / name))
        if not os.path.lexists(path):
            path = Path(os.path.normpath(self._top / name_on_disk(name)))
        if "\0" in name or not self._is_visible(path):
            raise ToolError(
                f"{name}: outside the folder, a dotfile, ignored by git, secret, or chatlab's own."
            )
        if not (path.is_dir() or path.is_file()):
            raise ToolError(f"{name}: there is no such file or folder.")
        return path

    def _is_visible(self, path: Path) -> bool:
        """Whether both the name and whatever it leads to are inside, and not hidden, ignored or secret."""
        for each in {path, Path(os.path.realpath(path))}:
            if not each.is_relative_to(self._top):
                return False
            if any(part.startswith(".") for part in each.relative_to(self._top).parts):
                return False
            if self._rules.ignores_any_part(each):
                return False
            if has_secret_name(each.name) and not each.is_dir():
                return False
        return path not in self._own_files

    def _entries(self, folder: Path) -> list[Path]:
        visible = [entry for entry in sorted(folder.iterdir()) if self._is_visible(entry)]
        return [entry for entry in visible if entry.is_dir() or entry.is_file()]

    def _describe(self, entry: Path) -> str:
        name = shown_name(str(entry.relative_to(self._top)))
        if entry.is_dir():
            return f"{name}/"
        return f"{name}  {byte_size(entry.stat().st_size)}"

    def walk(self, start: Path) -> Iterator[Path]:
        """Yield the files, and the folders that are not entered. A link is not, since it may loop."""
        pending = [start]
        while pending:
            path = pending.pop()
            is_link = path != start and path.is_symlink()
            if path.is_dir() and not is_link and os.access(path, os.R_OK | os.X_OK):
                pending += reversed(self._entries(path))
            else:
                yield path


def readable_files(top: str) -> Iterator[Path]:
    """Yield every file that agents can read in this folder, always in the same order."""
    for path in _Folder(top).walk(Path(os.path.realpath(top))):
        if path.is_file():
            yield path


def _numbered(lines: list[str], first: int) -> str:
    """Return as many lines as fit a result, from line `first` on."""
    rows: list[str] = []
    room = MAX_RESULT - _ROOM_FOR_HINT
    for number, line in enumerate(lines[first - 1 :], first):
        row = f"{number}  {line}"
        room -= len(row) + 1
        if room < 0 and rows:
            rows.append(f"[It has {len(lines)} lines. To go on, read from line {number}.]")
            break
        rows.append(row)
    return "\n".join(rows)


def _tool(
    top: str, method: Callable[[_Folder, Arguments], str], shape: type[Arguments], description: str
) -> Tool:
    """Make a tool of one of the folder's methods, under that method's name."""

    def run_now(given: dict[str, Any]) -> str:
        present = {key: value for key, value in given.items() if value is not None}
        try:
            arguments = msgspec.convert(present, shape, strict=False)
            return mask_keys(redact(method(_Folder(top), arguments)))
        except (msgspec.ValidationError, InputError) as error:
            raise ToolError(str(error)) from None
        except OSError as error:
            raise ToolError(f"{arguments.path}: {error.strerror}.") from None

    async def run(given: dict[str, Any]) -> str:
        return await asyncio.to_thread(run_now, given)

    schema = msgspec.json.schema(shape)["$defs"][shape.__name__]
    del schema["title"]
    return Tool(
        ToolSpec(name=method.__name__, description=description, parameters=schema), run, preapproved=True
    )


def folder_tools(top: str) -> list[Tool]:
    if not os.path.isdir(top):  # noqa: PTH112
        raise ToolError("the conversation's folder is gone. Name another with /folder or --folder.")
    lists = "List the files and folders at one place in the user's folder."
    reads = "Read a text file or a PDF in the user's folder, with line numbers."
    searches = (
        "Find the lines that hold a text, in the user's folder. Dotfiles and what git ignores are left out."
    )
    return [
        _tool(top, _Folder.list_files, _ListArguments, lists),
        _tool(top, _Folder.read_file, _ReadArguments, reads),
        _tool(top, _Folder.search_files, _SearchArguments, searches),
    ]
