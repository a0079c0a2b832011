"""The tool `files`: listing, reading and searching in one folder. Nothing here writes."""

import asyncio
import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from chatlab_tui import paths
from chatlab_tui.config.api_keys import redact
from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.errors import InputError, ToolError
from chatlab_tui.core.replies.attempt import MAX_RESULT
from chatlab_tui.core.tool_types import Tool, ToolSpec
from chatlab_tui.files.ignoring import Ignored
from chatlab_tui.files.reading import MAX_TEXT_BYTES, read_path
from chatlab_tui.text import byte_size

MAX_LISTED = 300  # entries of a folder
MAX_MATCHES = 100
MAX_SEARCHED = 20_000  # files
_MATCH_WIDTH = 160
_Place = Annotated[str, Meta(description='Relative to the top of the folder, which is ".".')]


class _Listing(Struct, forbid_unknown_fields=True):
    path: _Place = "."


class _Reading(Struct, forbid_unknown_fields=True):
    path: _Place
    line: Annotated[int, Meta(ge=1, description="The first line to read.")] = 1


class _Search(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(min_length=1, description="Plain text, not a pattern. Case is ignored.")]
    path: _Place = "."


A = TypeVar("A", _Listing, _Reading, _Search)


class _Folder:
    """For one call, so that a change to what git ignores counts at once."""

    def __init__(self, top: str) -> None:
        self._top, self._ignored = Path(os.path.realpath(top)), Ignored()
        # These hold keys, and what was whispered to other agents.
        self._own = {os.path.realpath(file) for file in (paths.config_file(), paths.keys_file())}
        self._database = os.path.realpath(paths.database_file())

    def _is_open(self, path: Path) -> bool:
        """Both the name and whatever it leads to must be inside, and neither hidden nor ignored."""
        for each in {Path(os.path.normpath(path)), Path(os.path.realpath(path))}:
            is_own = str(each) in self._own or f"{each}-".startswith(f"{self._database}-")
            if is_own or not each.is_relative_to(self._top):
                return False
            way = self._top
            for part in each.relative_to(self._top).parts:
                if part.startswith(".") or self._ignored(way := way / part):
                    return False
        return True

    def _found(self, name: str) -> Path:
        path = Path(os.path.normpath(self._top / name))
        if "\0" in name or not self._is_open(path):
            raise ToolError(f"{name}: outside the folder, a dotfile, ignored by git, or chatlab's own.")
        if not (path.is_dir() or path.is_file()):
            raise ToolError(f"{name}: there is no such file or folder.")
        return path

    def _entries(self, folder: Path) -> Iterator[Path]:
        return (e for e in sorted(folder.iterdir()) if self._is_open(e) and (e.is_dir() or e.is_file()))

    def _files(self, top: Path) -> Iterator[Path]:
        """No link to a folder is followed, so the walk cannot go in a circle."""
        pending = [top]
        while pending:
            if (path := pending.pop()).is_file():
                yield path
            elif (path == top or not path.is_symlink()) and os.access(path, os.R_OK | os.X_OK):
                pending += reversed([*self._entries(path)])

    def listing(self, asked: _Listing) -> str:
        path = self._found(asked.path)
        entries = [*self._entries(path)] if path.is_dir() else [path]
        lines = [
            f"{entry.relative_to(self._top)}"
            + ("/" if entry.is_dir() else f"  {byte_size(entry.stat().st_size)}")
            for entry in entries[:MAX_LISTED]
        ]
        lines += [f"[And {len(entries) - MAX_LISTED:,} more.]"] * (len(entries) > MAX_LISTED)
        return "\n".join(lines) or "This folder is empty."

    def read(self, asked: _Reading) -> str:
        if (path := self._found(asked.path)).is_dir():
            raise ToolError(f"{asked.path}: this is a folder. List it instead.")
        file = read_path(path, asked.path)
        if not file.attachment.text:
            raise ToolError(f"{asked.path}: this holds no text.")
        lines = file.attachment.words(reader_of(file.contents)).removesuffix("\n").split("\n")
        if asked.line > len(lines):
            raise ToolError(f"{asked.path}: its last line is {len(lines)}.")
        shown, room = list[str](), MAX_RESULT - 100  # the rest is for saying how to go on
        for number, line in enumerate(lines[asked.line - 1 :], asked.line):
            if (room := room - len(row := f"{number}  {line}") - 1) < 0 and shown:
                shown.append(f"[It has {len(lines)} lines. To go on, read from line {number}.]")
                break
            shown.append(row)
        return "\n".join(shown)

    def search(self, asked: _Search) -> str:
        files, matches = self._files(self._found(asked.path)), list[str]()
        for path in islice(files, MAX_SEARCHED):
            matches += islice(self._matches(path, asked.text.lower()), MAX_MATCHES + 1 - len(matches))
            if len(matches) > MAX_MATCHES:
                return "\n".join([*matches[:-1], f"[Only the first {MAX_MATCHES}. Narrow the search.]"])
        unfinished = [f"[Only {MAX_SEARCHED:,} files were searched. Name a part.]"] if any(files) else []
        return "\n".join([*(matches or ["Nothing matches."]), *unfinished])

    def _matches(self, path: Path, wanted: str) -> Iterator[str]:
        if path.stat().st_size > MAX_TEXT_BYTES or not os.access(path, os.R_OK):
            return
        if "\0" in (text := path.read_text("utf-8-sig", "replace")) or wanted not in text.lower():
            return
        for number, line in enumerate(text.split("\n"), 1):
            if (at := line.lower().find(wanted)) >= 0:
                start = max(0, at - _MATCH_WIDTH // 2)
                yield f"{path.relative_to(self._top)}:{number}: {line[start : start + _MATCH_WIDTH].strip()}"


def folder_tools(top: str) -> list[Tool]:
    if not os.path.isdir(top):  # noqa: PTH112
        raise ToolError("the conversation's folder is gone. Name another with /folder or --folder.")

    def tool(name: str, description: str, shape: type[A], work: Callable[[_Folder, A], str]) -> Tool:
        async def run(arguments: dict[str, Any]) -> str:
            given = {key: value for key, value in arguments.items() if value is not None}
            try:
                asked = msgspec.convert(given, shape, strict=False)
                return await asyncio.to_thread(lambda: redact(work(_Folder(top), asked)))
            except (msgspec.ValidationError, InputError) as error:
                raise ToolError(str(error)) from None
            except OSError as error:
                raise ToolError(f"{asked.path}: {error.strerror}.") from None

        schema = msgspec.json.schema(shape)["$defs"][shape.__name__]
        del schema["title"]
        return Tool(ToolSpec(name=name, description=description, parameters=schema), run, allowed=True)

    return [
        tool(
            "list_files",
            "List the files and folders at one place in the user's folder.",
            _Listing,
            _Folder.listing,
        ),
        tool(
            "read_file",
            "Read a text file or a PDF in the user's folder, with line numbers.",
            _Reading,
            _Folder.read,
        ),
        tool(
            "search_files", "Find the lines that hold a text, in the user's folder.", _Search, _Folder.search
        ),
    ]
