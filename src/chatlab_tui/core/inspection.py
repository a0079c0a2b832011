"""The request behind a past reply, rebuilt from the log, and the one that an agent would get next."""

from contextlib import suppress
from itertools import dropwhile, islice, takewhile

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.games.record import open_prompt, reply_part
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import version_2_games
from chatlab_tui.core.prompts.planning import messages_for, plan_request
from chatlab_tui.core.prompts.views import RENDERERS
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.requests import Piece, Profile, Request

_LISTED = 20  # of the messages left out for one reason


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
        return self.recipe.digest == RENDERERS[self.recipe.version].digest(self.request)


def _why_left_out(message: Message, agent: Speaker) -> str:
    reasons = {
        "deleted": message.deleted,
        "hidden": message.hidden,
        "notes": message.audience == (),
        "purged": message.purged,
        "whispered to others": message.gist.strip() and message.audience,
    }
    return "" if message.reaches(agent.id) else next((r for r in reasons if reasons[r]), "empty")


def _inspect(path: MessagePath, agent: Speaker, setup: Setup, recipe: Recipe) -> Inspection:
    renderer, trim = RENDERERS[recipe.version], recipe.trim
    messages, by_reason = messages_for(path, agent, recipe), dict[str, list[Message]]()
    seen, cast = version_2_games.staged(messages, agent, setup, recipe)
    shown = {message.id for message in seen}
    for message in messages:
        if message.id in recipe.named:
            continue
        reason = _why_left_out(message, agent) or "kept from it by the game" * (message.id not in shown)
        if reason and not message.is_trimmed_by(trim):
            by_reason.setdefault(reason, []).append(message)
    left_out = {reason: LeftOut(len(found), found[-_LISTED:]) for reason, found in by_reason.items()}
    if trim:  # the gap may hold a million messages, so it is counted and not read
        older = takewhile(
            lambda m: m.id > trim.after, dropwhile(lambda m: m.id >= trim.resume, reversed(path))
        )
        newest = list(islice((m for m in older if m.is_trimmed_by(trim) and not m.deleted), _LISTED))[::-1]
        kept = sum(not m.deleted and not m.is_trimmed_by(trim) for m in messages)
        if newest:
            left_out["trimmed"] = LeftOut(max(len(path) - kept, len(newest)), newest)
    if agent.player:  # who is the one looking, and must not learn what the seat was not told
        left_out = {}
    request = renderer.request(messages, agent, setup, recipe, path.content)
    return Inspection(
        agent, cast, recipe, request, renderer.pieces(messages, agent, setup, recipe, path.content), left_out
    )


def as_known(inspection: Inspection) -> tuple[Setup, list[Message]]:
    """A cast and a transcript that hold only what the agent is told, cues included."""
    setup, agent, nameless = inspection.setup, inspection.agent, inspection.recipe.view == "direct"
    for speaker_id, name in (("system", "System prompt"), ("cue", "Cue"), ("person", "The other person")):
        setup = setup.including(Speaker(id=speaker_id, name=name, color="grey", human=True))
    blank = Message(id=0, parent=0, speaker="system", text=inspection.request.system, created=0)
    known = [blank] if blank.text else []
    for piece in inspection.pieces:
        if piece.message is None or piece.message.audience == ():
            known.append(replace(blank, speaker="cue", text=piece.text))
        elif nameless:
            speaker = agent.id if piece.message.speaker == agent.id else "person"
            known.append(replace(blank, speaker=speaker, text=piece.message.text))
        else:
            source = piece.message
            known.append(replace(blank, speaker=source.speaker, text=source.text, audience=source.audience))
    return setup, [replace(message, id=n, parent=n - 1) for n, message in enumerate(known, 1)]


def past_request(conversation: Conversation, message: Message) -> Inspection | None:
    """None for a message that no request was sent for."""
    if not (recipe := message.generation and message.generation.recipe):
        return None
    setup, path = conversation.as_of(recipe.position, recipe.base)
    agent = replace(setup.speaker(message.speaker), player=conversation.setup.speaker(message.speaker).player)
    return _inspect(path, agent, setup, recipe)


async def next_request(conversation: Conversation, caller: Caller, agent_id: str) -> Inspection:
    agent, profile = conversation.setup.speaker(agent_id), Profile()
    if agent.model:
        with suppress(ProviderError):  # the request can be previewed without a key
            profile = await caller.profile(agent.model)
    path, setup, learnt = conversation.path(), conversation.setup, caller.prompt_limits.get(agent.model)
    prompt = open_prompt(setup, path)
    is_asked = prompt and prompt.part and prompt.part.question and agent_id in prompt.part.question.forms
    asked = reply_part(prompt, agent_id) if prompt and is_asked else None
    return _inspect(
        path, agent, setup, plan_request(path, agent, setup, profile, conversation.position, learnt, asked)
    )
