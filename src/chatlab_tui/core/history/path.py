"""The messages that lead to one message. They are read as they are needed, so length costs nothing."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, Protocol

from chatlab_tui.core.history.changes import Change, patched
from chatlab_tui.core.history.store import ConversationStore
from chatlab_tui.core.messages import ROOT, Message

_PAGE = 100
_WHISPERS = 500
_SPARE = 1000  # messages


class ReversiblePath(Protocol):
    """A `MessagePath`, or a list."""

    def __reversed__(self) -> Iterator[Message]: ...
    def __len__(self) -> int: ...


class MessageCache:
    """Stored messages of any branch, by id. It holds about twice as many as the longest walk has needed."""

    def __init__(self, store: ConversationStore) -> None:
        self.store = store
        self._held: dict[int, Message] = {}
        self._longest_walk = 0

    def put(self, message: Message) -> None:
        if len(self._held) > 2 * self._longest_walk + _SPARE:
            self.clear()
        self._held[message.id] = message

    def clear(self) -> None:
        self._held = {}

    def walk_back(self, at: int) -> Iterator[Message]:
        held, steps = self._held, 0
        try:
            while at != ROOT:
                if at not in held:  # the messages with the next lower ids are mostly its ancestors
                    held.update((message.id, message) for message in self.store.up_to(at, _PAGE))
                message = held.get(at) or self.store.message(at)
                at, steps = message.parent, steps + 1
                yield message
        finally:
            self._longest_walk = max(self._longest_walk, steps)


class MessagePath:
    """Iterates from either end, deleted messages included. Use it before the conversation next changes."""

    def __init__(self, cache: MessageCache, end: int, later: Iterable[Change] = ()) -> None:
        """The messages are as they stood before the `later` changes."""
        self._cache, self._store, self.end = cache, cache.store, end
        self.content = cache.store.content
        self._earlier: dict[int, dict[str, Any]] = {}
        for change in later:
            if change.kind == "message" and (target := int(change.target)) <= end:
                self._earlier[target] = change.before | self._earlier.get(target, {})

    def _rewound(self, message: Message) -> Message:
        return patched(message, self._earlier[message.id]) if message.id in self._earlier else message

    def __reversed__(self) -> Iterator[Message]:
        messages = self._cache.walk_back(self.end)
        return map(self._rewound, messages) if self._earlier else messages

    def _fork(self) -> tuple[int, list[Message]]:
        """Where this leaves the current path, and the messages from there on."""
        beyond = list(takewhile(lambda message: not self._store.on_path(message.id), reversed(self)))[::-1]
        return beyond[0].parent if beyond else self.end, beyond

    def __iter__(self) -> Iterator[Message]:
        (fork, beyond), at = self._fork(), ROOT
        while page := self._store.path(at, fork, _PAGE):
            yield from map(self._rewound, page)
            at = page[-1].id
        yield from beyond

    def __len__(self) -> int:
        """As the transcript counts: without deleted messages."""
        fork, beyond = self._fork()
        return self._store.length() - self._store.count_after(fork) + sum(not m.deleted for m in beyond)

    def message(self, message_id: int) -> Message:
        """One that is known to be on this path."""
        return self._rewound(self._store.message(message_id))

    def whispers(self, listener: str) -> list[Message]:
        """The latest that reach this agent from others, newest first."""
        fork, beyond = self._fork()
        stored = (m for m in self._store.whispers(listener, _WHISPERS) if m.id <= fork)
        later = (m for m in reversed(beyond) if m.audience and m.speaker != listener and not m.part)
        return [message for message in (*later, *stored) if message.reaches(listener)]

    def changed_since(self, position: int) -> set[int]:
        """The messages, on any branch, that people have changed since this position of the log."""
        return {
            int(change.target) for change in self._store.manual_changes(position) if change.kind == "message"
        }

    def kept(self) -> list[Message]:
        """Those that trimming keeps."""
        (fork, beyond), store = self._fork(), self._store
        earlier = self._earlier.items()
        once = (m for m, was in earlier if (was.get("pinned") or was.get("attachments")) and store.on_path(m))
        found = (self._rewound(store.message(m)) for m in sorted({*store.kept(), *once}) if m <= fork)
        return [message for message in (*found, *beyond) if message.kept]
