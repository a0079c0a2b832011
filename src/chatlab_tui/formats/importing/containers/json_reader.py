"""Reading JSON, or several values of it in a row, from a file of any size in little memory.

Values are built from ijson's events. A list that grows long moves to a temporary file a block at a time, and
so does an object that holds messages by their ids.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from chatlab_tui.formats.importing.containers.json_events import (
    PARSE_ERRORS,
    Event,
    Source,
    TextTooLong,
    events_by_piece,
    repaired_pieces,
)
from chatlab_tui.formats.importing.containers.json_nodes import ContentError, Node, Stored
from chatlab_tui.formats.importing.containers.json_places import syntax_error
from chatlab_tui.formats.importing.containers.spool import BlockFile

MAX_DEPTH = 100
# These three are estimates of memory, in bytes.
HELD = 1 << 20  # a list's items move to the temporary file when they take more than this
MAX_OBJECT = 256 << 20  # for an object, which cannot move
_EVENT_SIZE = 64

_MESSAGES_BY_ID = ("mapping", "messages")  # keys under which an object is a collection of messages
_TREE_KEY = "messagesTree"  # LibreChat nests each message in the "children" of the one before


def values_in(source: Source) -> Iterator[Node]:
    """Yields the file's top-level values."""
    builder = _Builder()
    sound_pieces = 0
    try:
        for piece, events in events_by_piece(repaired_pieces(source)):
            builder.add(events, len(piece))
            sound_pieces += 1
            yield from builder.take_finished()
    except TextTooLong as error:
        raise builder.error(error) from None
    except PARSE_ERRORS:
        raise syntax_error(source, sound_pieces) from None


@dataclass(slots=True)
class _Container:
    """A list or an object whose end has not been read yet."""

    members: Any  # those that are in memory
    depth: int
    can_move: bool = False
    tree_part: Literal["", "tree", "children", "message"] = ""
    key: str | None = None  # in an object, the key of the member that is being read
    size: int = 0  # an estimate of the members' memory
    moved: int = 0  # how many members are in the temporary file
    blocks: list[int] = field(default_factory=list)


class _Builder:
    def __init__(self) -> None:
        self._storage = BlockFile()
        self._stack = [_Container([], depth=0)]  # the first holds the top-level values

    def add(self, events: list[Event], size: int) -> None:
        """Takes the events of a piece of `size` bytes."""
        current = self._stack[-1]
        outermost = len(self._stack) - 1  # the place in the stack of the container that holds all the piece
        for event, value in events:
            if event == "map_key":
                current.key = value
                continue
            if event == "start_map" or event == "start_array":
                current = self._open(is_list=event == "start_array")
                continue
            if event == "end_map" or event == "end_array":
                value = self._close()
                current = self._stack[-1]
                if outermost == len(self._stack):
                    outermost -= 1
            elif type(value) is Decimal:  # ijson's option to give floats would refuse long integers
                value = float(value)

            if current.key is None:
                current.members.append(value)
            else:
                current.members[current.key] = value
        self._stack[outermost].size += size + _EVENT_SIZE * len(events)
        self._limit_memory()

    def take_finished(self) -> Iterator[Node]:
        top = self._stack[0]
        for value in top.members:
            yield Node(value, None, top.moved, self._storage)
            top.moved += 1
        top.members.clear()

    def error(self, problem: object) -> ContentError:
        """Returns an error at the value that is being read."""
        path = [each.moved + len(each.members) if each.key is None else each.key for each in self._stack]
        return ContentError(problem, tuple(path))

    def _open(self, is_list: bool) -> _Container:
        parent = self._stack[-1]
        depth = parent.depth + 1
        if not is_list:
            opened = _Container({}, depth, can_move=parent.key in _MESSAGES_BY_ID)
            if parent.tree_part in ("tree", "children"):
                opened.tree_part = "message"
        elif parent.key == _TREE_KEY:
            opened = _Container([], depth, tree_part="tree")
        elif parent.key == "children" and parent.tree_part == "message":
            # The tree is as deep as the conversation is long, and will be flattened. So this is no deeper.
            opened = _Container([], parent.depth - 1, tree_part="children")
        else:
            opened = _Container([], depth, can_move=True)

        if opened.depth > MAX_DEPTH:
            raise self.error(f"nested deeper than the limit of {MAX_DEPTH} levels.")
        self._stack.append(opened)
        return opened

    def _close(self) -> Any:
        closed = self._stack.pop()
        if closed.blocks:
            self._move(closed)
            stored: Stored = (isinstance(closed.members, list), closed.blocks)
            return stored
        self._stack[-1].size += closed.size
        return _flattened(closed.members) if closed.tree_part == "tree" else closed.members

    def _limit_memory(self) -> None:
        held = 0
        for container in self._stack[1:]:
            if container.can_move and container.size > HELD:
                self._move(container)
            held += container.size
        if held > MAX_OBJECT:
            raise self.error("this object is too large to be a conversation.")

    def _move(self, container: _Container) -> None:
        if container.members:
            container.blocks.append(self._storage.write_value(container.members))
            container.moved += len(container.members)
            container.members.clear()
        container.size = 0


def _flattened(tree: list[Any]) -> list[Any]:
    """Returns the messages of LibreChat's tree in one list, parents first."""
    messages = []
    waiting = tree[::-1]
    while waiting:
        message = waiting.pop()
        messages.append(message)
        if not isinstance(message, dict) or not isinstance(message.get("children"), list):
            continue
        for child in reversed(message.pop("children")):
            if isinstance(child, dict) and message.get("messageId"):
                child["parentMessageId"] = message["messageId"]
            waiting.append(child)
    return messages
