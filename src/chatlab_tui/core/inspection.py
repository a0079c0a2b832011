"""The request behind a past reply, rebuilt from the log, and the one that an agent would get next."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.history.changes import rewind
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import views
from chatlab_tui.core.prompts.planning import plan_request
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.requests import Profile, Request
from chatlab_tui.core.room import Room


class Inspection(Struct, frozen=True):
    agent: Speaker
    setup: Setup
    recipe: Recipe
    request: Request
    pieces: list[views.Piece]
    left_out: dict[str, list[Message]]  # by reason

    @property
    def exact(self) -> bool:
        """Whether the rebuilt request has the hash of the one that was sent. A purge breaks this."""
        return self.recipe.digest == self.request.digest()


def _why_left_out(message: Message, agent: Speaker, recipe: Recipe) -> str:
    if message.reaches(agent.id):
        return "trimmed" if views.forgotten(message, recipe.trim) else ""
    if message.deleted:
        return "deleted"
    if message.hidden:
        return "hidden"
    if message.audience == ():
        return "notes"
    return "whispered to others" if message.text.strip() and message.audience else "empty"


def _inspect(history: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe) -> Inspection:
    left_out: dict[str, list[Message]] = {}
    for message in history:
        if reason := _why_left_out(message, agent, recipe):
            left_out.setdefault(reason, []).append(message)
    request = views.build_request(history, agent, setup, recipe)
    return Inspection(agent, setup, recipe, request, views.pieces(history, agent, setup, recipe), left_out)


def as_known(inspection: Inspection) -> tuple[Setup, list[Message]]:
    """A cast and a transcript that hold only what the agent is told, cues included."""
    setup, agent, nameless = inspection.setup, inspection.agent, inspection.recipe.view == "direct"
    for speaker_id, name in (("system", "System prompt"), ("cue", "Cue"), ("person", "The other person")):
        setup = setup.including(Speaker(id=speaker_id, name=name, color="grey", human=True))
    blank = Message(id=0, parent=0, speaker="system", text=inspection.request.system, created=0)
    known = [blank] if blank.text else []
    for piece in inspection.pieces:
        if piece.message is None:
            known.append(replace(blank, speaker="cue", text=piece.text))
        elif nameless:
            speaker = agent.id if piece.message.speaker == agent.id else "person"
            known.append(replace(blank, speaker=speaker, text=piece.message.text))
        else:
            source = piece.message
            known.append(replace(blank, speaker=source.speaker, text=source.text, audience=source.audience))
    return setup, [replace(message, id=n, parent=n - 1) for n, message in enumerate(known, 1)]


def past_request(room: Room, message_id: int) -> Inspection | None:
    """None for a message that no request was sent for."""
    conversation = room.conversation
    conversation.catch_up()
    message = room.reader.message(message_id)
    if not (recipe := message.generation and message.generation.recipe):
        return None
    later = conversation.store.changes(recipe.position)
    setup, history = rewind(conversation.setup, conversation.history(recipe.base), later)
    return _inspect(history, setup.speaker(message.speaker), setup, recipe)


async def next_request(room: Room, agent_id: str) -> Inspection:
    conversation, profile = room.conversation, Profile()
    agent = conversation.setup.speaker(agent_id)
    if agent.model:
        with suppress(ProviderError):  # the history can be previewed without a key
            profile = await room.models.profile(agent.model)
    history, setup = conversation.history(), conversation.setup
    limit = room.rounds.prompt_limits.get(agent.model)
    recipe = plan_request(history, agent, setup, profile, conversation.position, limit)
    return _inspect(history, agent, setup, recipe)
