"""How one agent is shown the shared history: a pure function of (history, agent, cast).

Past requests are rebuilt with this code. Whatever alters its output needs a new VERSION, with the
old behaviour kept for the recipes that name an older one.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import playscript
from chatlab_tui.core.recipes import Recipe, Trim
from chatlab_tui.core.requests import Request, RequestMessage

VERSION = 1
OPEN_CUE = "(Begin the conversation.)"
GO_ON_CUE = "(Go on.)"
GAP_CUE = "(Some earlier messages are left out here.)"


class Piece(Struct, frozen=True, gc=False):
    """One message or cue as it goes into a request, before same-role neighbours are merged."""

    role: Literal["user", "assistant"]
    text: str
    message: Message | None = None  # None: a cue


def labels(setup: Setup) -> dict[str, str]:
    """Names by id. Someone who left is told apart from a newcomer of the same name."""
    return {s.id: f"{s.name} (left)" if s.removed and setup.find(s.name) else s.name for s in setup.speakers}


def forgotten(message: Message, trim: Trim | None) -> bool:
    return trim is not None and trim.after < message.id < trim.resume and not message.pinned


def system_prompt(agent: Speaker, setup: Setup, recipe: Recipe) -> str:
    parts = [setup.premise, agent.system if recipe.system is None else recipe.system]
    others = [s.name for s in setup.present if s.id != agent.id]
    if recipe.playscript:
        parts.append(playscript.note(agent, setup))
    elif recipe.view != "direct":
        # Described, not shown: models copy a literal example of a label into their replies.
        company = f" Also present: {', '.join(others)}." if others else ""
        whose = "Every message" if recipe.view == "script" else "Each message from someone else"
        parts.append(
            f"You are {agent.name}, in a group conversation.{company} {whose} starts with the speaker's "
            f"name in brackets. Write only {agent.name}'s next message, with no name in front, "
            "and never speak for anyone else."
        )
    return "\n\n".join(part for part in parts if part.strip())


def pieces(history: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe) -> list[Piece]:
    names, view, trim = labels(setup), recipe.view, recipe.trim
    result: list[Piece] = []
    gap_shown = False
    for message in history:
        if not message.reaches(agent.id):
            continue
        if trim and forgotten(message, trim):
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
            text = playscript.line(name, text) if recipe.playscript else f"[{name}]: {text}"
        result.append(Piece("user", text, message))
    if recipe.playscript:
        return [
            Piece("user", playscript.cue(setup)),
            *(Piece("assistant", p.text, p.message) for p in result),
        ]
    if not result:
        result.append(Piece("user", OPEN_CUE))
    elif result[-1].role == "assistant":
        result.append(Piece("user", GO_ON_CUE))
    return result


def merge(parts: Sequence[Piece]) -> tuple[RequestMessage, ...]:
    runs = groupby(parts, attrgetter("role"))
    return tuple(RequestMessage(role, "\n\n".join([piece.text for piece in run])) for role, run in runs)


def build_request(
    history: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe, cache_key: str = ""
) -> Request:
    system, parts = system_prompt(agent, setup, recipe), pieces(history, agent, setup, recipe)
    if not recipe.playscript:
        return Request(
            model=recipe.model,
            system=system,
            messages=merge(parts),
            settings=recipe.settings,
            cache_key=cache_key,
        )
    return Request(
        model=recipe.model,
        system=system,
        messages=merge(parts[:1]),
        settings=playscript.constrained(recipe.settings),
        prefill=playscript.prefill((piece.text for piece in parts[1:]), agent),
        stop=playscript.STOPS,
        cache_key=cache_key,
    )
