"""Where a transcript's messages come from, and the stretch of them that it keeps in memory."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import attrgetter
from typing import Protocol

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.messages import Message
from chatlab_tui.core.results.parts import Result

PAGE = 24
MAX_HELD = 10 * PAGE
_ID = attrgetter("id")


class Source(Protocol):
    """One path through a conversation, without its deleted messages. Ids grow along it."""

    @property
    def setup(self) -> Setup: ...

    def before(self, message_id: int | None, limit: int, /) -> list[Message]: ...

    def after(self, message_id: int | None, limit: int, /) -> list[Message]: ...

    def alternatives(self, message: Message, /) -> list[int]: ...

    def editor_of(self, message: Message, /) -> str: ...

    def result_shown_at(self, message: Message, /) -> Result | None: ...


def _put(messages: list[Message], message: Message) -> None:
    """Add, replace or remove a message in a list that is sorted by id."""
    start = bisect_left(messages, message.id, key=_ID)
    end = bisect_right(messages, message.id, key=_ID)
    messages[start:end] = [] if message.deleted else [message]


class FixedSource:
    """Messages in memory. After `put`, tell the transcript with a `MessageChanged`."""

    def __init__(self, setup: Setup, messages: Iterable[Message] = ()) -> None:
        self.setup = setup
        self._messages = sorted((message for message in messages if not message.deleted), key=_ID)

    def put(self, message: Message) -> None:
        _put(self._messages, message)

    def before(self, message_id: int | None, limit: int) -> list[Message]:
        end = len(self._messages) if message_id is None else bisect_left(self._messages, message_id, key=_ID)
        return self._messages[max(0, end - limit) : end]

    def after(self, message_id: int | None, limit: int) -> list[Message]:
        start = 0 if message_id is None else bisect_right(self._messages, message_id, key=_ID)
        return self._messages[start : start + limit]

    def alternatives(self, message: Message) -> list[int]:
        return [message.id]

    def editor_of(self, message: Message) -> str:
        return ""

    def result_shown_at(self, message: Message) -> Result | None:
        return None


class MessageWindow:
    """Every message of a source with `low <= id <= high`. It moves to wherever it is asked about."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._held: list[Message] = []
        self._low = math.inf
        self._high = -math.inf

    def put(self, message: Message) -> None:
        if self._low <= message.id <= self._high:
            _put(self._held, message)
            self._trim(keep_end=True)

    def get(self, message_id: int) -> Message | None:
        message = self.at_or_after(message_id)
        return message if message and message.id == message_id else None

    def at_or_after(self, message_id: int) -> Message | None:
        if not self._low <= message_id <= self._high:
            if message_id != self._high + 1:  # not next to the window, so start a new one
                self._held = []
                self._low = message_id
            self._high = message_id - 1
        if self._high != math.inf and (not self._held or self._held[-1].id < message_id):
            page = self._source.after(max(int(self._high), 0), PAGE)
            self._held += page
            self._high = page[-1].id if len(page) == PAGE else math.inf
            self._trim(keep_end=True)
        index = bisect_left(self._held, message_id, key=_ID)
        return self._held[index] if index < len(self._held) else None

    def before(self, message_id: float = math.inf) -> Message | None:
        """The message just before this id. By default, the last message."""
        if not self._low <= message_id <= self._high + 1:
            self._held = []
            self._low = message_id
            self._high = message_id - 1
        if self._low > 0 and (not self._held or self._held[0].id >= message_id):
            end = None if self._low == math.inf else int(self._low)
            page = self._source.before(end, PAGE)
            self._held[:0] = page
            self._low = page[0].id if len(page) == PAGE else 0
            self._trim(keep_end=False)
        index = bisect_left(self._held, message_id, key=_ID)
        return self._held[index - 1] if index else None

    def _trim(self, keep_end: bool) -> None:
        if len(self._held) <= MAX_HELD:
            return
        if keep_end:
            del self._held[:-MAX_HELD]
            self._low = self._held[0].id
        else:
            del self._held[MAX_HELD:]
            self._high = self._held[-1].id
