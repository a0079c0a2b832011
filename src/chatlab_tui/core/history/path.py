"""The messages that lead to one message. They are read as they are needed, so length costs nothing."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, Protocol

from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.hearing import Listener, is_part_of_talk, listener_on
from chatlab_tui.core.history.changes import Change, patched
from chatlab_tui.core.history.store import ConversationStore
from chatlab_tui.core.messages import ROOT, Message
from chatlab_tui.core.personas import Personas

_PAGE = 100
_FIRST_PAGE = 12  # most readers want only the opening
_WHISPERS = 500
_SPARE = 1000  # messages
_RECENT = 400  # messages of talk


class ReversiblePath(Protocol):
    """A `MessagePath`, or a list."""

    def __reversed__(self) -> Iterator[Message]: ...
    def __len__(self) -> int: ...


def recent(path: ReversiblePath) -> Iterator[Message]:
    """Yield the end of a path, newest first, for a search that need not read all of a long one.

    Only talk counts towards its length, so that no number of notes can push anything out of reach.
    """
    left = _RECENT
    for message in reversed(path):
        yield message
        if is_part_of_talk(message):
            left -= 1
            if left == 0:
                return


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

    def get(self, message_id: int) -> Message:
        return self._held.get(message_id) or self.store.message(message_id)

    def walk_back(self, at: int) -> Iterator[Message]:
        """Yield the message with this id, and then its ancestors."""
        held = self._held
        steps = 0
        try:
            while at != ROOT:
                if at not in held:  # the messages with the next lower ids are mostly its ancestors
                    held.update((message.id, message) for message in self.store.up_to(at, _PAGE))
                message = held.get(at) or self.store.message(at)
                at = message.parent
                steps += 1
                yield message
        finally:
            self._longest_walk = max(self._longest_walk, steps)


class MessagePath:
    """Iterates from either end, deleted messages included. Use it before the conversation next changes."""

    def __init__(self, cache: MessageCache, end: int, later: Iterable[Change] = ()) -> None:
        """The messages are as they stood before the `later` changes."""
        self.end = end
        self.content = cache.store.content
        self._cache = cache
        self._store = cache.store
        self._presence_changes: list[Message] | None = None
        self._earlier: dict[int, dict[str, Any]] = {}  # by message: the fields that have changed since
        for change in later:
            if change.kind == "message" and int(change.target) <= end:
                target = int(change.target)
                self._earlier[target] = change.before | self._earlier.get(target, {})

    def _rewound(self, message: Message) -> Message:
        if message.id in self._earlier:
            return patched(message, self._earlier[message.id])
        return message

    def __reversed__(self) -> Iterator[Message]:
        messages = self._cache.walk_back(self.end)
        return map(self._rewound, messages) if self._earlier else messages

    def _fork(self) -> tuple[int, list[Message]]:
        """Return the last message that this shares with the current path, and its own messages after it."""
        if self.end == ROOT or self._store.on_path(self.end):
            return self.end, []
        own = list(takewhile(lambda message: not self._store.on_path(message.id), reversed(self)))
        own.reverse()
        return own[0].parent, own

    def __iter__(self) -> Iterator[Message]:
        if self.end <= _PAGE:  # a short path is in the cache, and its messages may be large
            yield from reversed(list(reversed(self)))
            return
        fork, own = self._fork()
        at = ROOT
        size = _FIRST_PAGE
        while page := self._store.path(at, fork, size):
            yield from map(self._rewound, page)
            at = page[-1].id
            size = _PAGE
        yield from own

    def __len__(self) -> int:
        """Count as the transcript does: without deleted messages."""
        fork, own = self._fork()
        shared = self._store.length() - self._store.count_after(fork)
        return shared + sum(not message.deleted for message in own)

    def message(self, message_id: int) -> Message:
        """Return a message that is known to be on this path."""
        return self._rewound(self._cache.get(message_id))

    def presence_changes(self) -> list[Message]:
        """Return the comings and goings of agents, and people's personas, oldest first, deleted or not."""
        if self._presence_changes is None:
            fork, own = self._fork()
            shared = [self._rewound(m) for m in self._store.presence_changes() if m.id <= fork]
            self._presence_changes = shared + [m for m in own if m.presence or m.played_by]
        return self._presence_changes

    def listener(self, agent_id: str | None) -> Listener:
        return listener_on(self.presence_changes(), agent_id)

    def personas(self) -> Personas:
        return Personas(self.presence_changes())

    def away(self, agents: Iterable[Speaker]) -> list[str]:
        """Return the ids of those among these agents who are away at the end of this path."""
        return [agent.id for agent in agents if self.listener(agent.id).is_away]

    def whispers(self, listener: Listener) -> list[Message]:
        """Return the latest private messages that this agent has heard from others, newest first."""
        assert listener.id
        fork, own = self._fork()
        whispers = [m for m in reversed(own) if m.kind == "whisper" and m.speaker != listener.id]
        whispers += [m for m in self._store.whispers(listener.id, _WHISPERS) if m.id <= fork]
        # The store also finds the start and the end of a private scene, which are nobody's secret.
        return [message for message in whispers if message.kind != "presence" and listener.hears(message)]

    def changed_since(self, position: int) -> set[int]:
        """Return the messages, on any branch, that people have changed since this position of the log."""
        changes = self._store.manual_changes(position)
        return {int(change.target) for change in changes if change.kind == "message"}

    def kept(self) -> list[Message]:
        """Return the pinned messages and those with files, which trimming always keeps."""
        fork, own = self._fork()
        ids = set(self._store.kept())
        for message_id, was in self._earlier.items():
            if (was.get("pinned") or was.get("attachments")) and self._store.on_path(message_id):
                ids.add(message_id)
        shared = [self.message(message_id) for message_id in sorted(ids) if message_id <= fork]
        return [message for message in shared + own if message.kept]
