"""Putting the referee's messages on the path."""

from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.events import Notice
from chatlab_tui.core.games.position import Position, position_of
from chatlab_tui.core.games.record import open_game, record_of
from chatlab_tui.core.games.referees import Functions
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.path import MessageCache, MessagePath
from chatlab_tui.core.messages import Message

BRANCHED = "The game goes another way from here, in a new branch. What followed stays in the old one."


def write_rulings(conversation: Conversation, position: Position, after: int | None = None) -> list[int]:
    """Add them at the end of the transcript or, given a message, off the path after it. Returns their ids.

    Call it inside `Conversation.writing`.
    """
    if position.departs_at:
        if after is None:
            conversation.move_head(position.departs_at.parent)
        else:
            after = position.departs_at.parent
    written = []
    for ruling in position.rulings:
        message = conversation.add(
            _referee_id(conversation),
            ruling.text,
            after,
            audience=ruling.audience,
            pinned=ruling.pinned,
            game=ruling.game,
        )
        written.append(message.id)
        if after is not None:
            after = message.id
    return written


def _referee_id(conversation: Conversation) -> str:
    """The first ruling in a conversation adds the referee to its speakers."""
    setup = conversation.store.setup()
    for speaker in setup.speakers:
        if speaker.referee:
            return speaker.id
    name = "The rules" if setup.find("Referee") else "Referee"
    referee = setup.newcomer(name, referee=True, color="grey")
    conversation.add_speaker(referee)
    return referee.id


def follow_change(conversation: Conversation, functions: Functions, changed: Message) -> Notice | None:
    """Write what follows from a changed answer.

    Call it inside the `writing` that changed it, so that one undo takes back the change and its effects.
    """
    store = conversation.store
    if not (changed.game and changed.game.is_reply and store.on_path(changed.id)):
        return None
    path = MessagePath(MessageCache(store), store.head())  # the conversation's own cache lags a transaction
    try:
        position = position_of(record_of(reversed(path), changed.game.start), functions)
    except ChatlabError as error:
        return Notice(f"{error} So the game has not followed this change.", "warning")
    if position.departs_at:
        write_rulings(conversation, position)
        return Notice(BRANCHED, "warning")
    if open_game(store.setup(), reversed(path)) == changed.game.start:
        write_rulings(conversation, position)
    return None
