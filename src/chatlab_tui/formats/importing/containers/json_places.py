"""Finding where in a JSON file a fault is. ijson gives no positions, so the file is parsed again, slowly."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.importing.containers.json_events import (
    PARSE_ERRORS,
    Source,
    TextTooLong,
    events_by_piece,
    repaired_pieces,
)
from chatlab_tui.formats.importing.containers.json_nodes import JsonPath

_TEXT_OR_BYTE = re.compile(rb'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|.', re.DOTALL)
_WRONG_QUOTES = tuple(quote.encode() for quote in "“”‘’'")
_UTF_16_STARTS = (b"\0", b"\xff\xfe", b"\xfe\xff")


def _lines(source: Source) -> Iterator[bytes]:
    for piece in repaired_pieces(source):
        yield from io.BytesIO(piece)


def line_of(source: Source, path: JsonPath) -> int:
    """Returns the line of the value at `path` or, if there is none, of the nearest value around it."""
    line = 1
    nearest_line = 1
    matched = 0  # how many steps of the path have been found
    here: list[int | str] = [-1]
    with suppress(TextTooLong, *PARSE_ERRORS):
        for text, events in events_by_piece(_lines(source)):
            for event, value in events:
                if event == "map_key":
                    here[-1] = value
                    continue
                if event in ("end_map", "end_array"):
                    here.pop()
                    if len(here) <= matched:
                        return nearest_line
                    continue

                if isinstance(here[-1], int):
                    here[-1] += 1
                if len(here) == matched + 1 and here[-1] == path[matched]:
                    matched += 1
                    nearest_line = line
                    if matched == len(path) or event not in ("start_map", "start_array"):
                        return line
                if event == "start_map":
                    here.append("")
                elif event == "start_array":
                    here.append(-1)
            line += text.endswith(b"\n")
    return nearest_line


def syntax_error(source: Source, sound_pieces: int) -> InputError:
    """Returns the error for a file that could not be parsed beyond its first `sound_pieces`."""
    return _FaultFinder(source, sound_pieces).error()


class _FaultFinder:
    """Feeds the parser a line at a time, and in the faulty piece a token at a time, until it fails."""

    def __init__(self, source: Source, sound_pieces: int) -> None:
        self._source = source
        self._sound_pieces = sound_pieces
        self._line = 1
        self._column = 1
        self._token = b""  # what the parser was last given; empty at the end of the file
        self._ahead = b""  # the first few bytes from the token on
        self._last_sign = b""  # the last byte before the token that is not a space
        self._last_sign_line = 1
        self._depth = 0
        self._record_line = 0  # where the open top-level value starts
        self._is_json_lines = False  # whether that value has its first key on the same line

    def error(self) -> InputError:
        try:
            for text, events in events_by_piece(self._tokens()):
                for event, _ in events:
                    self._follow(event)
                self._advance(text)
        except PARSE_ERRORS as error:
            return InputError(self._describe(error))
        return InputError("this file changed while it was being read.")

    def _tokens(self) -> Iterator[bytes]:
        for number, piece in enumerate(repaired_pieces(self._source)):
            if number < self._sound_pieces:
                yield from io.BytesIO(piece)
                continue
            for token in _TEXT_OR_BYTE.finditer(piece):
                self._token = token[0]
                self._ahead = piece[token.start() : token.start() + 4]
                yield self._token
        self._token = b""

    def _follow(self, event: str) -> None:
        if event in ("start_map", "start_array"):
            if self._depth == 0:
                self._record_line = self._line
                self._is_json_lines = False
            self._depth += 1
        elif event in ("end_map", "end_array"):
            self._depth -= 1
        elif event == "map_key" and self._depth == 1 and self._line == self._record_line:
            self._is_json_lines = True

    def _advance(self, text: bytes) -> None:
        if signs := text.rstrip():
            self._last_sign = signs[-1:]
            self._last_sign_line = self._line
        if text.endswith(b"\n"):
            self._line += 1
            self._column = 1
        else:
            self._column += len(text.decode(errors="ignore"))

    def _describe(self, error: Exception) -> str:
        if not self._token:
            return f"line {self._last_sign_line}: not valid JSON: the file ends too soon. Was it cut off?"
        reason = str(error)
        if (
            isinstance(error, UnicodeDecodeError)
            or "UTF8" in reason
            or self._ahead.startswith(_UTF_16_STARTS)
        ):
            return f"line {self._line}: this is not UTF-8 text. Save the file as UTF-8."
        if isinstance(error, ValueError | ArithmeticError):
            return f"line {self._line}: a number here has too many digits."
        if self._depth and self._is_json_lines and self._column == 1 and self._token == b"{":
            cause = "the line ends before its quotes and brackets are closed"
            return f"line {self._record_line}: not valid JSON: {cause}."
        return f"line {self._line}: not valid JSON at column {self._column}: {self._cause(reason)}."

    def _cause(self, reason: str) -> str:
        """Names the usual slips of a file that was edited by hand. For others it gives ijson's reason."""
        if self._ahead.startswith(_WRONG_QUOTES):
            return 'use straight double quotes (")'
        if self._token in (b"]", b"}") and self._last_sign == b",":
            return "remove the comma before the closing bracket"
        if "inside string" in reason:
            return (
                "the quotes are not closed on this line; a line break in text is written \\n, and a tab \\t"
            )
        if self._ahead.startswith(b"```"):
            return "remove the ``` lines around it"
        if self._token == b"/" or (self._token == b"#" and self._depth):
            return "JSON has no comments"
        if self._depth == 0:
            return "expected { or [ here. chatlab imports JSON, JSON Lines and character cards"
        # As in "parse error: after array element, I expect ',' or ']'", with an excerpt on the next lines.
        words = re.search(r"error: (.*?)\.?(?:\n|\\n|$)", reason)
        return words[1].replace("I expect", "expected") if words else "unexpected text"
