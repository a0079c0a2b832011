"""Version 1 of the views, and of the hash of their requests. Frozen: stored replies are rebuilt with it.

Whatever alters a request goes in a new version. See `views.py`.
"""

import hashlib
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.messages import Message
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.requests import Piece, Request, RequestMessage

OPEN_CUE = "(Begin the conversation.)"
GO_ON_CUE = "(Go on.)"
GAP_CUE = "(Some earlier messages are left out here.)"
# One paragraph that opens with no stage direction, and whose quote cannot close in mid-sentence.
_GRAMMAR = r'root ::= [^"“”\n (*] [^"“”\n]* [^"“”\n ,;:A-Za-z] "\""'


def _system_prompt(agent: Speaker, setup: Setup, recipe: Recipe) -> str:
    parts = [setup.premise, agent.system if recipe.system is None else recipe.system]
    others = ", ".join(s.name for s in setup.present if s.id != agent.id)
    if recipe.playscript:
        task = f"Write {agent.name}'s next line of the dialogue."
        parts.append(f"You are {agent.name}, talking with {others}. {task}")
    elif recipe.view != "direct":
        # Described, not shown: models copy a literal example of a label into their replies.
        company = f" Also present: {others}." if others else ""
        whose = "Every message" if recipe.view == "script" else "Each message from someone else"
        parts.append(
            f"You are {agent.name}, in a group conversation.{company} {whose} starts with the speaker's "
            f"name in brackets. Write only {agent.name}'s next message, with no name in front, "
            "and never speak for anyone else."
        )
    return "\n\n".join(part for part in parts if part.strip())


def pieces(
    messages: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe, read: object = None
) -> list[Piece]:
    names, view, trim = setup.labels, recipe.view, recipe.trim
    result: list[Piece] = []
    gap_shown = False
    for message in messages:
        if not message.reaches(agent.id):
            continue
        if trim and message.is_trimmed_by(trim):
            if not gap_shown:
                result.append(Piece("user", GAP_CUE))
                gap_shown = True
            continue
        own, text = message.speaker == agent.id, message.text
        if own and not result and not recipe.playscript:
            result.append(Piece("user", OPEN_CUE))
        if own and view != "script":
            if result[-1].role == "assistant":
                result.append(Piece("user", GO_ON_CUE))
            result.append(Piece("assistant", text, message))
            continue
        if view != "direct":
            if message.audience:
                listeners = ", ".join(names[s] for s in message.listeners)
                text = f"(privately, to {listeners}) {text}"
            name = names[message.speaker]
            text = f'{name}: "{text}"' if recipe.playscript else f"[{name}]: {text}"
        result.append(Piece("user", text, message))
    if recipe.playscript:
        # The premise is said again, because from the system prompt alone it is forgotten in a few turns.
        cue = Piece("user", f"Write this dialogue. {setup.premise}".strip())
        return [cue, *(Piece("assistant", p.text, p.message) for p in result)]
    if not result:
        result.append(Piece("user", OPEN_CUE))
    elif result[-1].role == "assistant":
        result.append(Piece("user", GO_ON_CUE))
    return result


def _merged(parts: Sequence[Piece]) -> tuple[RequestMessage, ...]:
    runs = groupby(parts, attrgetter("role"))
    return tuple(RequestMessage(role, "\n\n".join([piece.text for piece in run])) for role, run in runs)


def request(
    messages: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe, read: object = None
) -> Request:
    system, parts = _system_prompt(agent, setup, recipe), pieces(messages, agent, setup, recipe)
    settings = recipe.settings
    if not recipe.playscript:
        return Request(model=recipe.model, system=system, messages=_merged(parts), settings=settings)
    # A small model is given the dialogue as its own writing, and only finishes the next line. Shown the
    # same lines as a user's message, it steps out of its part and comments on them at length.
    return Request(
        model=recipe.model,
        system=system,
        messages=_merged(parts[:1]),
        settings=replace(settings, extra={"grammar": _GRAMMAR} | settings.extra),
        prefill="\n\n".join([*(piece.text for piece in parts[1:]), f'{agent.name}: "']),
        stop=('"',),
    )


class _HashedMessage(Struct, gc=False):
    role: str
    content: str


class _HashedSettings(Struct, omit_defaults=True):
    temperature: float | None = None
    max_tokens: int | None = None
    effort: str | None = None
    extra: dict[str, Any] = {}


def digest(sent: Request) -> str:
    """Over copies in a fixed shape, so that the live structs may gain fields."""
    messages, s = [_HashedMessage(m.role, m.content) for m in sent.messages], sent.settings
    settings = _HashedSettings(s.temperature, s.max_tokens, s.effort, s.extra)
    hashed = (sent.model, sent.system, messages, settings, sent.prefill, sent.stop)
    return hashlib.sha256(msgspec.json.encode(hashed, order="deterministic")).hexdigest()[:32]
