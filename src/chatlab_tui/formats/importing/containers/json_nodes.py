"""A value of a JSON file, which can say what line it is on. `json_reader.py` makes them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from chatlab_tui.core.errors import InputError

DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # Python writes NaN for a missing number
_TOKEN = re.compile(r"[^\s\ufeff]|\Z")  # files that were joined end to end keep their BOMs
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}


class ContentError(InputError):
    """The fault is in what a file says, not in the machine or in the user's wish to stop."""


class Stretch(NamedTuple):
    """Of a file's text."""

    text: str
    line: int  # on which it starts

    def error(self, at: int, problem: object) -> InputError:
        line = self.line + self.text.count("\n", 0, at)
        return ContentError(f"line {line}: {problem}")


class Node:
    """A value, and the way to it: a key in its parent, or for a top-level value a place in the text."""

    __slots__ = ("_key", "_within", "value")

    def __init__(self, value: Any, within: "Node | Stretch", key: Any) -> None:
        self.value, self._within, self._key = value, within, key

    def has(self, *keys: str) -> bool:
        return isinstance(self.value, dict) and any(key in self.value for key in keys)

    def get(self, *keys: str) -> "Node":
        """The first of these fields that is set, or else null."""
        fields = self._expect(dict) or {}
        key = next((key for key in keys if fields.get(key) is not None), keys[0])
        return self._child(key, fields.get(key))

    def _child(self, key: str | int, value: Any) -> "Node":
        return Node(value, self, key)

    def at(self, index: int) -> "Node":
        return next(islice(self.items(), index, None))

    def items(self) -> "Iterable[Node]":
        """It may be far too long to keep, but can be gone through again."""
        return [self._child(index, item) for index, item in enumerate(self._expect(list) or ())]

    def fields(self) -> "Iterable[tuple[str, Node]]":
        """An object's keys and values, which like `items` may be too many to keep."""
        return [(key, self._child(key, value)) for key, value in (self._expect(dict) or {}).items()]

    def whole(self) -> Any:
        """`value`, with the items of any list that was left in the file."""
        return self.value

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
        stretch, at = self._place()
        return stretch.error(at, problem)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """For checks that know nothing of files."""
        try:
            yield
        except InputError as error:
            raise self.error(error) from None

    def _place(self) -> tuple[Stretch, int]:
        """Worked out only for an error, by stepping over the values that come before this one."""
        if isinstance(self._within, Stretch):
            return self._within, self._key
        stretch, start = self._within._place()
        text, container = stretch.text, self._within.value
        if not container or (isinstance(container, dict) and self._key not in container):
            return stretch, start
        at, index = next_token(text, start + 1), 0
        while True:
            key = index
            if isinstance(container, dict):
                key, at = DECODER.raw_decode(text, at)
                at = next_token(text, next_token(text, at) + 1)
            if key == self._key:
                return stretch, at
            at = next_token(text, DECODER.raw_decode(text, at)[1])
            if text[at] != ",":
                return stretch, start
            at, index = next_token(text, at + 1), index + 1


def next_token(text: str, at: int) -> int:
    token = _TOKEN.search(text, at)
    return token.start() if token else len(text)
