"""A conversation from a chat app, whose messages name their parents, as one of chatlab's."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from chatlab_tui.core.attachments import MAX_FILES
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import ROOT
from chatlab_tui.formats.importing.building import source_keys
from chatlab_tui.formats.importing.building.builder import ConversationBuilder, plain_lines
from chatlab_tui.formats.importing.building.chat_messages import ChatMessage, add_turn
from chatlab_tui.formats.importing.building.content import joined
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node

_MAX_FORK = 10  # with more answers than this, the reasoning before them stays a message of its own
_MAX_MERGED = 200_000  # characters; a longer reply takes no further piece


class _Visit(NamedTuple):
    """A place in the tree that is still to be added."""

    key: str
    parent: int  # the id of the message before it
    unfinished: ChatMessage | None  # an earlier turn that may go on in this one
    latest: float  # the latest date on the way here


class _End(NamedTuple):
    """A message at which the transcript could end. The greatest is chosen."""

    is_current: bool
    latest: float
    message: int


class ChatTree:
    def __init__(self, record: Node, context: ImportContext, app: str, provider: str = "") -> None:
        """Where the user has a model of this `provider`, the agents get it."""
        self._record = record
        self._context = context
        self._app = app
        self._provider = provider
        self._turns: dict[str, ChatMessage | None] = {}
        self._parents: dict[str, str] = {}
        self._prompts: dict[str, None] = {}  # an ordered set
        self._last_key = ""

    def add_prompt(self, text: str) -> None:
        self._prompts[plain_lines(text).strip()] = None

    def add(self, turn: ChatMessage | None, key: str = "", parent: str | None = None) -> None:
        """Adds a turn, in any order. None is only a link. Without a parent, it follows the last one added."""
        if not key or key in self._turns:
            key = f"\0{len(self._turns)}"
        if turn and turn.role == "system":
            self.add_prompt(turn.text)
            turn = None
        # An error needs only the record, and each message's own node would keep its JSON in memory.
        self._turns[key] = replace(turn, source=self._record) if turn else None
        self._parents[key] = self._last_key if parent is None else parent
        self._last_key = key

    def archive(self, key: str, title: str, created: float | None = None, current: str = "") -> Archive:
        """Returns the conversation. Its path ends at `current`, or else at the newest message."""
        builder = ConversationBuilder(self._context, title, created=created, provider=self._provider)
        opening = self._build(builder, current)
        if not opening:
            raise self._record.error("it has no messages.")
        builder.ensure_agent()
        prompt = joined(*self._prompts)
        for agent in builder.setup.agents:
            builder.change(agent, system=prompt)
        if key:
            source = source_keys.by_id(self._app, key)
        else:
            source = source_keys.by_start(self._app, (prompt, opening.text, opening.created), title)
        return replace(builder.archive(), source=source)

    def _build(self, builder: ConversationBuilder, current: str) -> ChatMessage | None:
        """Adds each message after its parent, and sets the head. Returns the first turn that was added."""
        children = self._children()
        opening = None
        visited = 0
        ends: list[_End] = []
        stack = [_Visit(key, ROOT, None, 0) for key in reversed(children.get("", []))]
        while stack:
            visit = stack.pop()
            visited += 1
            turn = self._turns[visit.key]
            following = children.get(visit.key, [])
            is_end = visit.key == current or not following
            latest = max(visit.latest, self._date(visit.key))

            finished, unfinished = _join(visit.unfinished, turn)
            if unfinished and (is_end or not _may_go_on(unfinished, len(following))):
                finished.append(unfinished)
                unfinished = None
            builder.head = visit.parent
            for each in finished:
                add_turn(builder, each, self._context)
                if opening is None and builder.head:
                    opening = each

            if is_end and builder.head:
                ends.append(_End(visit.key == current, latest, builder.head))
            stack += [_Visit(child, builder.head, unfinished, latest) for child in reversed(following)]

        if visited < len(self._turns):
            raise self._record.error("some of its messages are each other's parents.")
        builder.head = max(ends).message if ends else ROOT
        return opening

    def _children(self) -> dict[str, list[str]]:
        """Returns each key's children, oldest first. Those whose parent is not in the file are under ""."""
        children: dict[str, list[str]] = defaultdict(list)
        for key, parent in self._parents.items():
            children[parent if parent in self._turns else ""].append(key)
        for keys in children.values():
            if all(self._date(key) for key in keys):
                keys.sort(key=self._date)
        return children

    def _date(self, key: str) -> float:
        turn = self._turns[key]
        return turn.created if turn and turn.created else 0


def _join(
    unfinished: ChatMessage | None, turn: ChatMessage | None
) -> tuple[list[ChatMessage], ChatMessage | None]:
    """Returns the turns that are finished once `turn` has come, and the one that may still go on."""
    if not unfinished or not turn:
        return [], unfinished or turn
    if _is_continued_by(unfinished, turn):
        return [], _merged(unfinished, turn)
    return [unfinished], turn


def _may_go_on(turn: ChatMessage, children: int) -> bool:
    """At a fork, only reasoning goes on, into each of the answers that it led to."""
    is_only_reasoning = not (turn.text or turn.files)
    return children == 1 or (is_only_reasoning and children <= _MAX_FORK)


def _is_continued_by(first: ChatMessage, second: ChatMessage) -> bool:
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
