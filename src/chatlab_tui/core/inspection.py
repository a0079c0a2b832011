"""Looking at a request: the one behind a past reply, which is rebuilt from the log, or a planned one."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.hearing import Listener, is_public
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.digest import digest_of
from chatlab_tui.core.prompts.planning import messages_for
from chatlab_tui.core.prompts.views import Rendering
from chatlab_tui.core.recipes import Recipe, Trim
from chatlab_tui.core.requests import Piece, Request

_LISTED = 20  # of the messages left out for one reason
_STAND_INS = {"system": "System prompt", "cue": "Cue", "person": "The other person"}  # names, by id


class LeftOut(Struct, frozen=True):
    count: int
    newest: list[Message]


class Inspection(Struct, frozen=True):
    agent: Speaker
    setup: Setup
    recipe: Recipe
    request: Request
    pieces: list[Piece]
    left_out: dict[str, LeftOut]  # by reason

    @property
    def exact(self) -> bool:
        """Whether the rebuilt request has the hash of the one that was sent. A purge breaks this."""
        return self.recipe.digest == digest_of(self.request, self.recipe.version)


def past_request(conversation: Conversation, message: Message) -> Inspection | None:
    """None for a message that no request was sent for."""
    recipe = message.generation.recipe if message.generation else None
    if recipe is None:
        return None
    setup, path = conversation.as_of(recipe.position, recipe.base)
    player_now = conversation.setup.speaker(message.speaker).player
    return inspect(path, replace(setup.speaker(message.speaker), player=player_now), setup, recipe)


def inspect(path: MessagePath, agent: Speaker, setup: Setup, recipe: Recipe) -> Inspection:
    listener = path.listener(agent.id)
    messages = messages_for(path, listener, recipe)
    rendering = Rendering(messages, listener, agent, setup, recipe, path.content)
    left_out = {}
    # A person who holds this seat may be the one who looks, and must not learn what it was not told.
    if not agent.player:
        shown = {message.id for message in rendering.history} | set(recipe.named)
        unshown = [m for m in messages if m.id not in shown and not m.is_trimmed_by(recipe.trim)]
        left_out = _by_reason(unshown, listener)
        if recipe.trim and (trimmed := _trimmed(path, messages, recipe.trim)):
            left_out["trimmed"] = trimmed
    request = replace(rendering.request(), tools=recipe.tools)
    return Inspection(agent, rendering.cast, recipe, request, rendering.pieces(), left_out)


def _by_reason(unshown: list[Message], listener: Listener) -> dict[str, LeftOut]:
    groups: dict[str, list[Message]] = {}
    for message in unshown:
        groups.setdefault(_why_left_out(message, listener), []).append(message)
    return {reason: LeftOut(len(group), group[-_LISTED:]) for reason, group in groups.items()}


def _why_left_out(message: Message, listener: Listener) -> str:
    if listener.hears(message):
        return "kept from it by the game"
    if message.deleted:
        return "deleted"
    if message.hidden:
        return "hidden"
    if message.kind == "direction" or not (is_public(message) or message.addressees):
        return "notes"
    if message.purged:
        return "purged"
    if not message.gist.strip() or message.status == "streaming":
        return "empty"
    return "said while it was away" if is_public(message) else "whispered to others"


def _trimmed(path: MessagePath, messages: list[Message], trim: Trim) -> LeftOut | None:
    """The gap may hold a million messages, so it is counted, and only its end is read."""

    def in_gap() -> Iterator[Message]:
        for message in reversed(path):
            if message.id <= trim.after:
                return
            if message.is_trimmed_by(trim) and not message.deleted:
                yield message

    newest = list(islice(in_gap(), _LISTED))[::-1]
    if not newest:
        return None
    kept = [message for message in messages if not (message.deleted or message.is_trimmed_by(trim))]
    return LeftOut(max(len(path) - len(kept), len(newest)), newest)


def as_known(inspection: Inspection) -> tuple[Setup, list[Message]]:
    """A cast and a transcript that hold only what the agent is told, cues included."""
    setup = inspection.setup
    for speaker_id, name in _STAND_INS.items():
        setup = setup.including(Speaker(id=speaker_id, name=name, color="grey", human=True))
    known = [_as_told(piece, inspection) for piece in inspection.pieces]
    if inspection.request.system:
        known.insert(0, _line("system", inspection.request.system))
    return setup, [replace(message, id=number, parent=number - 1) for number, message in enumerate(known, 1)]


def _line(speaker: str, text: str) -> Message:
    return Message(id=0, parent=0, speaker=speaker, text=text, created=0)


def _as_told(piece: Piece, inspection: Inspection) -> Message:
    source = piece.message
    if source is None or source.kind not in ("speech", "whisper", "move", "ruling"):
        return _line("cue", piece.text)
    if inspection.recipe.view == "direct":  # which gives no names
        is_own = source.speaker == inspection.agent.id
        return _line(source.speaker if is_own else "person", source.text)
    return replace(_line(source.speaker, source.text), audience=source.audience)
