"""A value of a JSON file, which knows its place in that file. `json_reader.py` makes them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.importing.containers.spool import BlockFile

JsonPath = tuple[int | str, ...]  # the number of a top-level value, and then the keys and indexes within it
# A long list or object that waits in a temporary file: whether it is a list, and the numbers of its blocks.
# No other value is a tuple.
Stored = tuple[bool, list[int]]

_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}


class ContentError(InputError):
    """The fault is in what a file says, not in the machine or in the user's wish to stop."""

    def __init__(self, problem: object, path: JsonPath) -> None:
        super().__init__(str(problem))
        self.path = path


class Node:
    """A value, with its key in its parent.

    If the value is a long list or object, `value` is only a stand-in of the right kind, and is not empty.
    `items`, `fields` and `whole` give what it holds.
    """

    __slots__ = ("_blocks", "_key", "_parent", "_storage", "value")

    def __init__(self, value: Any, parent: "Node | None", key: int | str, storage: BlockFile) -> None:
        self._parent = parent
        self._key = key
        self._storage = storage
        self._blocks: list[int] | None = None
        self.value: Any = value
        if type(value) is tuple:
            is_list, self._blocks = value
            self.value = [None] if is_list else {"": None}

    def __iter__(self) -> Iterator["Node"]:
        """Yields a list's items. They may be far too many to keep, but can be gone through again."""
        index = 0
        for block in self._members(list):
            for item in block:
                yield Node(item, self, index, self._storage)
                index += 1

    def _members(self, kind: type) -> Iterable[Any]:
        """Returns the list or the object in one part or, if it is long, in several."""
        value = self._expect(kind)
        if self._blocks is not None:
            return map(self._storage.read_value, self._blocks)
        return [value] if value else []

    def items(self) -> Iterable["Node"]:
        """Returns a list's items. Null counts as an empty list."""
        self._expect(list)
        return self

    def fields(self) -> Iterator[tuple[str, "Node"]]:
        """Yields an object's keys and values."""
        for block in self._members(dict):
            for key, value in block.items():
                yield key, Node(value, self, key, self._storage)

    def first(self) -> "Node | None":
        return next(iter(self), None)

    def at(self, index: int) -> "Node":
        return next(islice(self, index, None))

    def has(self, *keys: str) -> bool:
        """Whether this is an object with any of these keys."""
        return isinstance(self.value, dict) and not self.value.keys().isdisjoint(keys)

    def get(self, *keys: str) -> "Node":
        """Returns the first of these fields that is set, or else null."""
        fields = self._expect(dict) or {}
        for key in keys:
            if (value := fields.get(key)) is not None:
                return Node(value, self, key, self._storage)
        return Node(None, self, keys[0], self._storage)

    def whole(self) -> Any:
        """Returns the value with all its long parts, read back from the temporary file."""
        if not self._storage.is_used:
            return self.value
        if self._blocks is None:
            return _read_back(self.value, self._storage)
        return _read_back((isinstance(self.value, list), self._blocks), self._storage)

    def text(self) -> str:
        """Spreadsheets turn the answer 42 into a number, so a number counts as text. Null is empty."""
        if type(self.value) in (int, float):
            return str(self.value)
        return self._expect(str) or ""

    def flag(self) -> bool:
        """Returns true or false, which may also be written as a text or as 1 or 0."""
        word = str(self.value).lower()
        if word not in ("true", "1", "false", "0", "none", ""):
            self._expect(bool)
        return word in ("true", "1")

    def _expect(self, kind: type) -> Any:
        if self.value is None or isinstance(self.value, kind):
            return self.value
        name = json.dumps(self._key) if isinstance(self._key, str) else "this"
        found = _KINDS.get(type(self.value), "a number")
        raise self.error(f"{name} should be {_KINDS[kind]}, not {found}.")

    @property
    def path(self) -> JsonPath:
        return (*self._parent.path, self._key) if self._parent else (self._key,)

    def error(self, problem: object) -> ContentError:
        return ContentError(problem, self.path)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Gives this node's place to the errors of checks that know nothing of files."""
        try:
            yield
        except InputError as error:
            raise self.error(error) from None


def _read_back(value: Any, storage: BlockFile) -> Any:
    if type(value) is tuple:
        is_list, numbers = value
        blocks = map(storage.read_value, numbers)
        if is_list:
            value = [item for block in blocks for item in block]
        else:
            value = {key: item for block in blocks for key, item in block.items()}
    if type(value) is list:
        return [_read_back(item, storage) for item in value]
    if type(value) is dict:
        return {key: _read_back(item, storage) for key, item in value.items()}
    return value
