"""The tools with which an agent searches and reads the attached texts that it was not sent whole.

They work on a text's bytes, since a decoded copy can be four times as large. No call waits for anything, so
however many agents answer at once, only one text is in memory.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from chatlab_tui.core.attachments import Attachment, ReadContent, count_lines
from chatlab_tui.core.errors import StoreError, ToolError, did_you_mean
from chatlab_tui.core.prompts.excerpts import READ, SEARCH, file_id
from chatlab_tui.core.tool_types import Tool, ToolSpec
from chatlab_tui.text import one_line

MAX_MATCHES = 50
_MATCH_BYTES = 400  # that are shown of a matching line
_MIN_RESULT_BYTES = 1500
_MAX_PROGRAM = 2000  # steps of a regular expression for each byte
_SKIP_BYTES = 65_536


class _SearchArguments(Struct):
    text: Annotated[str, Meta(min_length=1, max_length=1000)]
    file: str = ""
    regex: bool = False
    line: int = 1


class _ReadArguments(Struct):
    file: str = ""
    line: int = 1
    column: int = 1


Arguments = TypeVar("Arguments", _SearchArguments, _ReadArguments)


def attachment_tools(files: Sequence[Attachment], read: ReadContent, result_bytes: int) -> dict[str, Tool]:
    """Return the tools by name. They reach only `files`, which are oldest first."""
    texts = _Texts([file for file in files if file.text], read, max(result_bytes, _MIN_RESULT_BYTES))
    return {
        SEARCH.name: _tool(SEARCH, texts.search, _SearchArguments),
        READ.name: _tool(READ, texts.read, _ReadArguments),
    }


def _tool(spec: ToolSpec, method: Callable[[Arguments], str], shape: type[Arguments]) -> Tool:
    async def run(given: dict[str, Any]) -> str:
        present = {key: value for key, value in given.items() if value is not None}
        try:
            return method(msgspec.convert(present, shape, strict=False))
        except (msgspec.ValidationError, StoreError) as error:
            raise ToolError(str(error)) from None

    return Tool(spec, run, preapproved=True)


class _Texts:
    def __init__(self, files: list[Attachment], read: ReadContent, result_bytes: int) -> None:
        self._files = files
        self._read = read
        self._result_bytes = result_bytes

    def _text_of(self, name: str) -> bytes:
        """A name means the newest file that has it, and may be left out if there is only one."""
        for file in reversed(self._files):
            is_implied = not name and len(self._files) == 1
            if file.text and (name in (file.name, file_id(file)) or is_implied):
                return self._read(file.text)
        names = [file.name for file in self._files]
        raise ToolError(f"No attached text is called that. {did_you_mean(name, names)}".strip())

    def search(self, arguments: _SearchArguments) -> str:
        pattern = _compiled(arguments.text, arguments.regex)
        text = self._text_of(arguments.file)
        line = max(arguments.line, 1)
        line_start = _start_of_line(text, line)
        position = line_start
        rows: list[str] = []
        room = self._result_bytes
        while position < len(text) and (match := pattern.search(text, position)):
            at = match.start()
            if line_ends := text.count(b"\n", line_start, at):
                line += line_ends
                line_start = text.rfind(b"\n", line_start, at) + 1
            if len(rows) == MAX_MATCHES or room <= 0:
                rows.append(f"[There are more. Narrow the search, or go on from line {line}.]")
                break
            start = line_start
            if at - line_start > _MATCH_BYTES * 3 // 4:
                start = at - _MATCH_BYTES // 2
            row, end = _row(text, line, line_start, start, _MATCH_BYTES)
            rows.append(row)
            room -= len(row)
            position = end + 1 if _is_line_end(text, end) else end
        return "\n".join(rows) or "Nothing matches."

    def read(self, arguments: _ReadArguments) -> str:
        text = self._text_of(arguments.file)
        line = max(arguments.line, 1)
        line_start = _start_of_line(text, line)
        start = min(line_start + max(arguments.column, 1) - 1, _end_of_line(text, line_start))
        rows: list[str] = []
        room = self._result_bytes
        while line_start < len(text):
            if rows and _end_of_line(text, start) - start > room:
                rows.append(f"[To go on, read from line {line}.]")
                break
            row, end = _row(text, line, line_start, start, room)
            rows.append(row)
            if not _is_line_end(text, end):
                rows.append(f"[To go on, read from line {line}, column {end - line_start + 1}.]")
                break
            room -= len(row.encode()) + 1
            line += 1
            line_start = end + 1
            start = line_start
        return "\n".join(rows)


def _compiled(wanted: str, is_regex: bool) -> Any:
    """RE2 never backtracks, so no pattern of a model's can hang the search."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = False
    options.never_capture = True
    options.literal = not is_regex
    source = f"(?m){wanted}" if is_regex else wanted
    try:
        pattern = re2.compile(source.encode(), options)
    except re2.error as error:
        cause = one_line(error.args[0].decode(errors="replace"), 100)
        raise ToolError(f"That is no regular expression: {cause}.") from None
    if is_regex and pattern.programsize > _MAX_PROGRAM:
        raise ToolError("That regular expression is too complex.")
    return pattern


def _start_of_line(text: bytes, line: int) -> int:
    last_line = count_lines(text)
    if line > last_line:
        raise ToolError(f"Its last line is {last_line}.")
    position = 0
    to_skip = line - 1
    while (in_block := text.count(b"\n", position, position + _SKIP_BYTES)) < to_skip:
        to_skip -= in_block
        position += _SKIP_BYTES
    for _ in range(to_skip):
        position = text.index(b"\n", position) + 1
    return position


def _end_of_line(text: bytes, position: int) -> int:
    end = text.find(b"\n", position)
    return len(text) if end < 0 else end


def _is_line_end(text: bytes, position: int) -> bool:
    return text[position : position + 1] in (b"\n", b"")


def _start_of_character(text: bytes, position: int) -> int:
    while 0 < position < len(text) and text[position] & 0xC0 == 0x80:  # a byte that continues a character
        position -= 1
    return position


def _row(text: bytes, line: int, line_start: int, start: int, size: int) -> tuple[str, int]:
    """Return up to `size` bytes of a line from `start` on, after its number, and the place where they end."""
    start = _start_of_character(text, start)
    end = min(_end_of_line(text, start), _start_of_character(text, start + max(size, 0)))
    place = str(line) if start == line_start else f"{line}, column {start - line_start + 1}"
    words = text[start:end].decode(errors="replace")
    cut = "" if _is_line_end(text, end) else "…"
    return f"{place}: {words}{cut}", end
