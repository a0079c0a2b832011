"""Reading JSON, or several values of it in a row, from a file of any size in little memory.

A value that fits in the stretch of text at hand is parsed whole. A larger one is taken a member at a time,
and a long list is left in the file, to be read whenever its items are asked for. So is a large
object that holds messages by their ids.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO, Any

from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.importing.containers.json_nodes import DECODER, Node, Stretch, next_token
from chatlab_tui.text import well_formed

MAX_DEPTH = 100
STRETCH = 1 << 20  # bytes read at a time
_MAX_FIELDS = 5 << 20  # characters of one object, less its texts and long lists
_MAX_TEXT = 64 << 20  # characters of one string, which may be an attachment in base64
_MAX_KEYS = 200_000
_CRUMBS, _CRUMB_SIZE = 1_000_000, 8  # so many items, of fewer characters each, are nobody's conversation
_BY_ID = ("mapping", "messages")  # keys under which an object is a collection of messages
_TREE, _BRANCHES = "messagesTree", "children"  # LibreChat nests each message in the one before
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LINE_BEFORE_OBJECT = re.compile(r"\{[^\n]*[^\[,\s]\s*\n\{")
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels."
_TOO_MANY = "this object has too many fields to be a conversation."


def values_in(file: IO[bytes]) -> Iterator[Node]:
    """Each call reads from the start."""
    cursor = _Cursor(file, 0, 1)
    while cursor.peek():
        node = cursor.value(0)
        yield node
        cursor.pass_over(node)


class _LargeObject(Node):
    """Its fields each know their own place."""

    def __init__(self, fields: dict[str, Node], line: int) -> None:
        super().__init__({key: field.value for key, field in fields.items()}, Stretch("", line), 0)
        self._fields = fields

    def _child(self, key: Any, value: Any) -> Node:
        return self._fields.get(key) or super()._child(key, value)

    def whole(self) -> Any:
        return {key: field.whole() for key, field in self._fields.items()}


class _FlatTree(Node):
    """Its messages no longer know their places in the file."""

    def _child(self, key: Any, value: Any) -> Node:
        return _FlatTree(value, self._within, key)

    def _place(self) -> tuple[Stretch, int]:
        assert isinstance(self._within, Stretch)
        return self._within, 0


class _LeftInFile(Node):
    """Its `value` is only a stand-in, of the right kind."""

    def __init__(self, stand_in: object, file: IO[bytes], start: tuple[int, int], depth: int) -> None:
        super().__init__(stand_in, Stretch("", start[1]), 0)
        self._file, self._start, self._depth = file, start, depth
        self.end: tuple[int, int] | None = None  # known once it has been gone through

    def members(self) -> Iterator[tuple[str, Node]]:
        cursor, is_list = _Cursor(self._file, *self._start), isinstance(self.value, list)
        for number in cursor.members("]" if is_list else "}"):
            if number == _CRUMBS and cursor.position()[0] - self._start[0] < _CRUMBS * _CRUMB_SIZE:
                raise self.error(f"this list starts with {_CRUMBS:,} items too small to be messages.")
            if number > _MAX_KEYS and not is_list:
                raise self.error(_TOO_MANY)
            key = "" if is_list else cursor.key(self._depth + 1)
            node = cursor.value(self._depth + 1)
            yield key, node
            cursor.pass_over(node)
        self.end = cursor.position()


class _LongList(_LeftInFile):
    def __iter__(self) -> Iterator[Node]:
        return (node for _, node in self.members())

    def items(self) -> Iterable[Node]:
        return self

    def whole(self) -> Any:
        return [item.whole() for item in self]


class _LongObject(_LeftInFile):
    def fields(self) -> Iterable[tuple[str, Node]]:
        return self.members()

    def whole(self) -> Any:
        return {key: field.whole() for key, field in self.members()}


class _Cursor:
    def __init__(self, file: IO[bytes], offset: int, line: int) -> None:
        self._file, self._by_lines = file, False
        self._held = 0  # characters of all values so far
        self._seek(offset, line)

    def _seek(self, offset: int, line: int) -> None:
        self._stretch, self._offset, self._at, self._at_end = Stretch("", line), offset, 0, False

    def position(self) -> tuple[int, int]:
        """In bytes, and in lines."""
        done = self._stretch.text[: self._at]
        return self._offset + len(done.encode()), self._stretch.line + done.count("\n")

    def _load(self, size: int) -> None:
        offset, line = self.position()
        self._file.seek(offset)
        data = self._file.read(size)
        try:
            text, _ = codecs.utf_8_decode(data, "strict", len(data) < size)
        except UnicodeDecodeError as error:
            line += data.count(b"\n", 0, error.start)
            raise InputError(f"line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
        self._stretch, self._offset, self._at, self._at_end = Stretch(text, line), offset, 0, len(data) < size

    def peek(self) -> str:
        """The next character that is not a space; nothing at the end of the file."""
        while True:
            self._at = next_token(self._stretch.text, self._at)
            if self._at < len(self._stretch.text) or self._at_end:
                return self._stretch.text[self._at : self._at + 1]
            self._load(STRETCH)

    def pass_over(self, node: Node) -> None:
        """A long list is still ahead when `value` returns it."""
        if isinstance(node, _LeftInFile):
            for _ in () if node.end else node.members():
                pass
            assert node.end
            self._seek(*node.end)

    def value(self, depth: int, by_id: bool = False) -> Node:
        first, size = self.peek(), STRETCH
        if depth > MAX_DEPTH:
            raise self._stretch.error(self._at, _TOO_DEEP)
        while not (node := self._parsed(depth)):
            fresh = self._at == 0  # else it may fit in a stretch that starts with it
            if fresh and first == "[":
                return _LongList([None], self._file, self.position(), depth)
            if fresh and first == "{" and by_id:
                return _LongObject({"": None}, self._file, self.position(), depth)
            if fresh and first == "{":
                return self._object(depth)
            if fresh and (size := size * 4) > _MAX_TEXT:
                raise self._stretch.error(0, f"a text here is longer than the limit of {_MAX_TEXT >> 20} MB.")
            self._load(size)
        return node

    def _parsed(self, depth: int) -> Node | None:
        """None if the value goes on past the stretch, or must be taken apart to reach a deep tree."""
        stretch, text, at = self._stretch, self._stretch.text, self._at
        try:
            value, end = DECODER.raw_decode(text, at)
            if text.count("[", at, end) + text.count("{", at, end) + depth > MAX_DEPTH:
                _check_depth(value, MAX_DEPTH - depth)
        except json.JSONDecodeError as error:
            if not self._at_end and (error.pos > len(text) - 16 or error.msg.startswith("Unterminated")):
                return None
            raise _syntax_error(stretch, at, error, self._by_lines and not depth) from None
        except RecursionError:
            if text.find(f'"{_TREE}"', at) >= 0:
                return None
            raise stretch.error(at, _TOO_DEEP) from None
        except ValueError:
            raise stretch.error(at, "a number here has too many digits.") from None
        if end > len(text) - 3 and not self._at_end and isinstance(value, int | float):
            return None
        if _SURROGATE.search(text, at, end):  # half an emoji cannot be stored
            value = DECODER.decode(well_formed(json.dumps(value, ensure_ascii=False)))
        self._at, self._by_lines = end, text.find("\n", at, end) < 0
        self._held += 0 if isinstance(value, str) else end - at
        return Node(value, stretch, at)

    def _expect(self, sign: str, wanted: str) -> None:
        if self.peek() != sign:
            error = json.JSONDecodeError(f"Expecting {wanted}", self._stretch.text, self._at)
            raise _syntax_error(self._stretch, -1, error, False)

    def members(self, closing: str) -> Iterator[int]:
        """Steps into a list or an object, and stops before each member."""
        self.peek()
        self._at += 1
        for number in count():
            if self.peek() == closing:
                break
            if number:
                self._expect(",", "',' delimiter")
                self._at += 1
            yield number
        self._at += 1

    def key(self, depth: int) -> str:
        self._expect('"', "property name enclosed in double quotes")
        key: str = self.value(depth).value
        self._expect(":", "':' delimiter")
        self._at += 1
        return key

    def _object(self, depth: int) -> Node:
        fields, line, held = dict[str, Node](), self.position()[1], self._held
        for number in self.members("}"):
            if (key := self.key(depth + 1)) == _TREE and self.peek() == "[":
                fields[key] = self._flat_tree(depth + 1)
            else:
                fields[key] = self.value(depth + 1, key in _BY_ID)
                self.pass_over(fields[key])
            if self._held - held > _MAX_FIELDS or number > _MAX_KEYS:
                raise InputError(f"line {line}: {_TOO_MANY}")
        return _LargeObject(fields, line)

    def _flat_tree(self, depth: int) -> Node:
        """The tree's messages in one list, parents first. It is as deep as the conversation is long."""
        messages, place, held = list[dict[str, Any]](), Stretch("", self.position()[1]), self._held
        stack: list[tuple[Iterator[int], dict[str, Any] | None]] = [(self.members("]"), None)]
        while stack:
            members, message = stack[-1]
            if next(members, None) is None:
                stack.pop()
            elif message is None:
                self._expect("{", "a message")
                messages.append({})
                stack.append((self.members("}"), messages[-1]))
            elif (key := self.key(depth)) == _BRANCHES and self.peek() == "[":
                stack.append((self.members("]"), None))
            else:
                message[key] = (node := self.value(depth + 1)).whole()
                self.pass_over(node)
            if len(messages) > _MAX_KEYS or self._held - held > _MAX_TEXT:
                raise place.error(0, "this tree is too large to be a conversation.")
        self._held = held
        return _FlatTree(messages, place, 0)


def _check_depth(value: object, limit: int) -> None:
    level: list[Any] = [[value]]
    for _ in range(limit + 1):
        parts = (part for each in level for part in (each.values() if isinstance(each, dict) else each))
        if not (level := [part for part in parts if isinstance(part, (dict, list))]):
            return
    raise RecursionError


def _syntax_error(stretch: Stretch, start: int, error: json.JSONDecodeError, by_lines: bool) -> InputError:
    text, at = stretch.text, error.pos
    found = text[at : at + 1]
    if "\n" in text[start : at + 1] and (by_lines or _LINE_BEFORE_OBJECT.match(text, start)):
        return stretch.error(
            start, "not valid JSON: the line ends before its quotes and brackets are closed."
        )
    if not found or error.msg.startswith("Unterminated"):
        return stretch.error(
            min(at, len(text.rstrip())), "not valid JSON: the file ends too soon. Was it cut off?"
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
    return stretch.error(at, f"not valid JSON at column {error.colno}: {cause}.")
