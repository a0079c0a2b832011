"""Reading JSON, or several values of it in a row, so that any part can say which line it is on."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chatlab_tui.core.errors import InputError
from chatlab_tui.text import well_formed

MAX_DEPTH = 100
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # Python writes NaN for a missing number
_TOKEN = re.compile(r"[^\s\ufeff]|\Z")  # files that were joined end to end keep their BOMs
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LINE_BEFORE_OBJECT = re.compile(r"\{[^\n]*[^\[,\s]\s*\n\{")
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}


class Node:
    """A value, and the way to it: a key in its parent, or for a top-level value a place in the text."""

    __slots__ = ("_key", "_within", "value")

    def __init__(self, value: Any, within: "Node | str", key: Any) -> None:
        self.value, self._within, self._key = value, within, key

    def has(self, *keys: str) -> bool:
        return isinstance(self.value, dict) and any(key in self.value for key in keys)

    def get(self, *keys: str) -> "Node":
        """The first of these fields that is set, or else null."""
        fields = self._expect(dict) or {}
        key = next((key for key in keys if fields.get(key) is not None), keys[0])
        return Node(fields.get(key), self, key)

    def at(self, index: int) -> "Node":
        return Node(self.value[index], self, index)

    def items(self) -> "list[Node]":
        return [Node(item, self, index) for index, item in enumerate(self._expect(list) or ())]

    def text(self) -> str:
        """Spreadsheets turn the answer 42 into a number, so a number counts as text."""
        if type(self.value) in (int, float):
            return str(self.value)
        return self._expect(str) or ""

    def flag(self) -> bool:
        word = str(self.value).lower()
        if word not in ("true", "1", "false", "0", "none", ""):
            self._expect(bool)
        return word in ("true", "1")

    def _expect(self, kind: type) -> Any:
        if self.value is None or isinstance(self.value, kind):
            return self.value
        is_field = isinstance(self._key, str)
        found = _KINDS.get(type(self.value), "a number")
        raise self.error(
            f"{json.dumps(self._key) if is_field else 'this'} should be {_KINDS[kind]}, not {found}."
        )

    def error(self, problem: object) -> InputError:
        return _error(*self._place(), problem)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """For checks that know nothing of files."""
        try:
            yield
        except InputError as error:
            raise self.error(error) from None

    def _place(self) -> tuple[str, int]:
        """Worked out only for an error, by stepping over the values that come before this one."""
        if isinstance(self._within, str):
            return self._within, self._key
        text, start = self._within._place()
        container = self._within.value
        if not container or (isinstance(container, dict) and self._key not in container):
            return text, start
        at, index = _next(text, start + 1), 0
        while True:
            key = index
            if isinstance(container, dict):
                key, at = _DECODER.raw_decode(text, at)
                at = _next(text, _next(text, at) + 1)
            if key == self._key:
                return text, at
            at = _next(text, _DECODER.raw_decode(text, at)[1])
            if text[at] != ",":
                return text, start
            at, index = _next(text, at + 1), index + 1


def _next(text: str, at: int) -> int:
    token = _TOKEN.search(text, at)
    return token.start() if token else len(text)


def _error(text: str, at: int, problem: object) -> InputError:
    line = text.count("\n", 0, at) + 1
    return InputError(f"line {line}: {problem}")


def parse(data: bytes) -> list[Node]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    nodes: list[Node] = []
    at, by_lines = _next(text, 0), False
    while at < len(text):
        try:
            value, end = _DECODER.raw_decode(text, at)
            _check_depth(value)
        except json.JSONDecodeError as error:
            raise _syntax_error(text, at, error, by_lines) from None
        except RecursionError:
            raise _error(text, at, f"nested deeper than the limit of {MAX_DEPTH} levels.") from None
        except ValueError:
            raise _error(text, at, "a number here has too many digits.") from None
        if _SURROGATE.search(text, at, end):  # half an emoji cannot be stored
            value = _DECODER.decode(well_formed(json.dumps(value, ensure_ascii=False)))
        nodes.append(Node(value, text, at))
        at, by_lines = _next(text, end), text.find("\n", at, end) < 0
    return nodes


def _check_depth(value: object) -> None:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        parts = (part for each in level for part in (each.values() if isinstance(each, dict) else each))
        if not (level := [part for part in parts if isinstance(part, (dict, list))]):
            return
    raise RecursionError


def _syntax_error(text: str, start: int, error: json.JSONDecodeError, by_lines: bool) -> InputError:
    at, found = error.pos, text[error.pos : error.pos + 1]
    if "\n" in text[start : at + 1] and (by_lines or _LINE_BEFORE_OBJECT.match(text, start)):
        return _error(text, start, "not valid JSON: the line ends before its quotes and brackets are closed.")
    if not found or error.msg.startswith("Unterminated"):
        return _error(
            text, min(at, len(text.rstrip())), "not valid JSON: the file ends too soon. Was it cut off?"
        )
    if found in "“”‘’'":
        cause = 'use straight double quotes (")'
    elif "trailing comma" in error.msg or (found in "]}" and text[:at].rstrip().endswith(",")):
        cause = "remove the comma before the closing bracket"
    elif found in "\r\n":
        cause = "the quotes are not closed on this line; a line break in text is written \\n"
    elif text.startswith("```", at):
        cause = "remove the ``` lines around it"
    elif at == start and found not in "/\0" and "\0" not in text[:4]:
        cause = "expected { or [ here. chatlab imports JSON, JSON Lines and character cards"
    elif found in "/#":
        cause = "JSON has no comments"
    elif found == "\0" or "\0" in text[:4]:
        cause = "this is not UTF-8 text"
    else:
        cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    return _error(text, at, f"not valid JSON at column {error.colno}: {cause}.")
