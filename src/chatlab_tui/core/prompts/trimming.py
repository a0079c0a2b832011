"""Fitting one agent's history to its window, and working out the rest of a request's recipe."""

from collections.abc import Sequence

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker, View
from chatlab_tui.core.messages import Message, Recipe, Settings, Trim
from chatlab_tui.core.prompts import playscript, views
from chatlab_tui.core.requests import Profile, Request

_PER_MESSAGE = 8  # tokens of label and framing
_OPENING_SHARE = 0.25
_STEP_SHARE = 0.4  # of the room; a large step leaves the prefix, and so the vendor's cache, alone for long


def estimate_tokens(text: str) -> int:
    """A little high for English. An overflow error corrects it where it is too low."""
    if text.isascii():
        return int(len(text) / 3.6) + 1
    return int(len(text.encode("utf-8", "replace")) / 3.2) + 1


def request_tokens(request: Request) -> int:
    turns = sum(estimate_tokens(turn.content) for turn in request.turns)
    return estimate_tokens(request.system + request.prefill) + turns


def find_trim(messages: Sequence[Message], room: int) -> Trim | None:
    """The gap that brings `messages` within `room` tokens. The opening, pins and the last message stay.

    The amount dropped is a multiple of one step, so the gap holds still while the history grows.
    """
    sizes = [estimate_tokens(message.text) + _PER_MESSAGE for message in messages]
    excess = sum(sizes) - room
    if excess <= 0 or len(messages) < 2:
        return None
    # The opening is what stood there before the first reply, or else that reply.
    kept = opening_size = 0
    while kept < len(messages) - 1 and (kept == 0 or messages[kept].reply is None):
        opening_size += sizes[kept]
        if opening_size > room * (_OPENING_SHARE if kept else 2 * _OPENING_SHARE):
            break
        kept += 1
    step = max(1, int(room * _STEP_SHARE))
    to_drop, resume = -(-excess // step) * step, kept
    while to_drop > 0 and resume < len(messages) - 1:
        if not messages[resume].pinned:
            to_drop -= sizes[resume]
        resume += 1
    return Trim(messages[kept - 1].id if kept else 0, messages[resume].id) if resume > kept else None


def _default_view(setup: Setup, profile: Profile) -> View:
    if not profile.playscript:
        return "group"
    return "script" if playscript.suits(setup) else "direct"


def plan_request(
    history: Sequence[Message],
    agent: Speaker,
    setup: Setup,
    profile: Profile,
    position: int,
    prompt_limit: int | None = None,
) -> Recipe:
    """The recipe for `agent`'s next request. `prompt_limit` is what overflow errors have taught."""
    defaults = profile.defaults
    settings = Settings(
        defaults.temperature if agent.temperature is None else agent.temperature,
        agent.max_tokens or defaults.max_tokens,
        agent.effort or defaults.effort,
        defaults.extra | agent.extra,
    )
    view = agent.view or _default_view(setup, profile)
    recipe = Recipe(
        position=position,
        base=history[-1].id if history else 0,
        version=views.VERSION,
        view=view,
        playscript=profile.playscript and view == "script",
        model=agent.model,
        system=None if agent.system == setup.speaker(agent.id).system else agent.system,
        settings=settings,
    )
    limits = [] if prompt_limit is None else [prompt_limit]
    if window := agent.context_tokens or profile.window:
        limits.append(window - min(settings.max_tokens or 4096, window // 4))
    if not limits:
        return recipe
    room = min(limits) - estimate_tokens(views.system_prompt(agent, setup, recipe))
    if recipe.playscript:
        room -= estimate_tokens(playscript.cue(setup))
    return replace(recipe, trim=find_trim([m for m in history if m.reaches(agent.id)], max(room, 1)))
