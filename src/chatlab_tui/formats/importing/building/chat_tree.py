"""A conversation from a chat app, whose messages name their parents, as one of chatlab's."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from chatlab_tui.core.attachments import MAX_FILES
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import ROOT
from chatlab_tui.formats.importing.building import chat_messages, source_keys
from chatlab_tui.formats.importing.building.builder import ConversationBuilder, ImportContext, plain_lines
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage
from chatlab_tui.formats.importing.building.content import joined
from chatlab_tui.formats.importing.containers.json_nodes import Node

_MAX_FORK, _MAX_MERGED = 10, 200_000  # answers, and characters: beyond these, pieces stay apart


class ChatTree:
    def __init__(self, record: Node, context: ImportContext, app: str, provider: str = "") -> None:
        """Where the user has a model of this `provider`, the agents get it."""
        self._record, self._context, self._app, self._provider = record, context, app, provider
        self._turns: dict[str, ChatMessage | None] = {}
        self._parents: dict[str, str] = {}
        self._prompts: dict[str, None] = {}
        self._last = ""

    def add_prompt(self, text: str) -> None:
        self._prompts[plain_lines(text).strip()] = None

    def add(self, turn: ChatMessage | None, key: str = "", parent: str | None = None) -> None:
        """In any order. Without a turn it is only a link. Without a parent it follows the last one added."""
        if not key or key in self._turns:
            key = f"\0{len(self._turns)}"
        if turn and turn.role == "system":
            self.add_prompt(turn.text)
            turn = None
        # An error needs only the record, and each message's own node would keep its JSON in memory.
        self._turns[key] = turn and replace(turn, source=self._record)
        self._parents[key], self._last = self._last if parent is None else parent, key

    def archive(self, key: str, title: str, created: float | None = None, current: str = "") -> Archive:
        """The path ends at `current`, or else at the newest message."""
        builder = ConversationBuilder(self._context, title, created=created, provider=self._provider)
        opening, builder.head = self._build(builder, current)
        if not opening:
            raise self._record.error("it has no messages.")
        if not builder.setup.agents:
            builder.speaker("", human=False)
        prompt = joined(*self._prompts)
        for agent in builder.setup.agents:
            builder.change(agent, system=prompt)
        known_by = (prompt, opening.text, opening.created)
        source = (
            source_keys.by_id(self._app, key) if key else source_keys.by_start(self._app, known_by, title)
        )
        return replace(builder.archive(), source=source)

    def _build(self, builder: ConversationBuilder, current: str) -> tuple[ChatMessage | None, int]:
        """Adds each message after its parent. Gives the first of them, and the head."""
        children = self._children()
        opening, reached, ends = None, 0, list[tuple[bool, float, int]]()
        # With each key: the message before it, a turn that may go on in it, and the latest date so far.
        stack: list[tuple[str, int, ChatMessage | None, float]]
        stack = [(key, ROOT, None, 0) for key in reversed(children[""])]
        while stack:
            key, builder.head, waiting, latest = stack.pop()
            reached, finished, following = reached + 1, [], children[key]
            if turn := self._turns[key]:
                latest = max(latest, turn.created or 0)
                if waiting and _goes_on(waiting, turn):
                    turn = _merged(waiting, turn)
                elif waiting:
                    finished.append(waiting)
                waiting = turn
            is_end = key == current or not following
            # At a fork, reasoning alone waits for each of the answers that it led to.
            may_fork = waiting and not (waiting.text or waiting.files) and len(following) <= _MAX_FORK
            if waiting and (is_end or (len(following) > 1 and not may_fork)):
                finished.append(waiting)
                waiting = None
            for turn in finished:
                chat_messages.add(builder, turn, self._context)
                opening = opening or (turn if builder.head else None)
            if is_end and builder.head:
                ends.append((key == current, latest, builder.head))
            stack += ((child, builder.head, waiting, latest) for child in reversed(following))
        if reached < len(self._turns):
            raise self._record.error("some of its messages are each other's parents.")
        return opening, max(ends)[2] if ends else ROOT

    def _children(self) -> dict[str, list[str]]:
        """Oldest first. Messages whose parent is not in the file are first messages, under ""."""
        children = defaultdict[str, list[str]](list)
        for key, parent in self._parents.items():
            children[parent if parent in self._turns else ""].append(key)
        return defaultdict(list, {parent: self._by_age(keys) for parent, keys in children.items()})

    def _by_age(self, keys: Iterable[str]) -> list[str]:
        dates = {key: (turn.created or 0) if (turn := self._turns[key]) else 0 for key in keys}
        return sorted(dates, key=dates.__getitem__) if all(dates.values()) else list(dates)


def _goes_on(first: ChatMessage, second: ChatMessage) -> bool:
    """Apps store a reply's reasoning, pictures and words apart, and some a question's files too."""
    same = (first.role, first.name, first.hidden) == (second.role, second.name, second.hidden)
    has_room = len(first.text) + len(first.reasoning) < _MAX_MERGED and len(first.files) < MAX_FILES
    return same and has_room and (first.role == "assistant" or not first.text)


def _merged(first: ChatMessage, second: ChatMessage) -> ChatMessage:
    return replace(
        first,
        text=joined(first.text, second.text),
        reasoning=joined(first.reasoning, second.reasoning),
        files=first.files + second.files,
        model=second.model or first.model,
        created=first.created or second.created,
    )
