"""Putting the referee's messages on the path."""

from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.events import Notice
from chatlab_tui.core.games.position import Functions, Position, position_of
from chatlab_tui.core.games.record import open_game, record_of
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.path import MessageCache, MessagePath
from chatlab_tui.core.messages import Message

BRANCHED = "The game goes another way from here, in a new branch. What followed stays in the old one."


def write_rulings(conversation: Conversation, position: Position, after: int | None = None) -> list[int]:
    """Inside `writing`. At the end of the transcript or, given a message, off the path after it."""
    if position.departs_at and after is None:
        conversation.move_head(position.departs_at.parent)
    elif position.departs_at:
        after = position.departs_at.parent
    written = list[int]()
    for ruling in position.rulings:
        parent = written[-1] if written and after is not None else after
        fields = {"audience": ruling.audience, "pinned": ruling.pinned, "part": ruling.part}
        written.append(conversation.add(_referee(conversation), ruling.text, parent, **fields).id)
    return written


def _referee(conversation: Conversation) -> str:
    setup = conversation.store.setup()
    if not (referee := next((speaker for speaker in setup.speakers if speaker.referee), None)):
        name = "The rules" if setup.find("Referee") else "Referee"
        conversation.add_speaker(referee := setup.newcomer(name, referee=True, color="grey"))
    return referee.id


def follow_change(conversation: Conversation, functions: Functions, changed: Message) -> Notice | None:
    """Inside the `writing` that changed a reply, so that one undo takes back the change and its effects."""
    store = conversation.store
    if not (changed.part and changed.part.is_reply and store.on_path(changed.id)):
        return None
    path = MessagePath(MessageCache(store), store.head())  # the conversation's own cache lags a transaction
    try:
        position = position_of(record_of(reversed(path), changed.part.start), functions)
    except ChatlabError as error:
        return Notice(f"{error} So the game has not followed this change.", "warning")
    if position.departs_at or open_game(store.setup(), reversed(path)) == changed.part.start:
        write_rulings(conversation, position)
    return Notice(BRANCHED, "warning") if position.departs_at else None
