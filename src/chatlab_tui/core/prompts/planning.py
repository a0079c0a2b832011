"""Working out an agent's next request: its settings, its view and its trim."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker, View
from chatlab_tui.core.game_types import Part
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import ROOT, Message
from chatlab_tui.core.prompts import version_2, views
from chatlab_tui.core.prompts.cues import cut_off_for, directions_for, lore_for
from chatlab_tui.core.prompts.summaries import end_of, summary_room, valid_summary
from chatlab_tui.core.prompts.trimming import (
    estimate_tokens,
    find_trim,
    prompt_budget,
    remembered,
    request_tokens,
)
from chatlab_tui.core.recipes import ModelSettings, Recipe
from chatlab_tui.core.requests import Profile, Request

_LOOKED_AT = 50  # messages


_PER_CUE = 30  # tokens


def _default_view(setup: Setup, profile: Profile) -> View:
    if not profile.playscript:
        return profile.view
    # One person with one agent is an ordinary chat, whose replies may need paragraphs and code.
    return "script" if len(setup.agents) > 1 or len(setup.present) > 2 else "direct"


def settings_for(own: ModelSettings, profile: Profile) -> ModelSettings:
    defaults = profile.defaults
    temperature = defaults.temperature if own.temperature is None else own.temperature
    return ModelSettings(
        temperature if profile.takes_temperature else None,
        own.max_tokens or defaults.max_tokens,
        own.effort or defaults.effort,
        defaults.extra | own.extra,
    )


def _token_ratio(path: MessagePath, model: str) -> float | None:
    recent = (message.generation for message in islice(reversed(path), _LOOKED_AT))
    return next(
        (made.token_ratio for made in recent if made and made.model == model and made.token_ratio), None
    )


def attached_kinds(messages: Iterable[Message], agent_id: str) -> set[str]:
    return {file.kind for message in messages if message.reaches(agent_id) for file in message.attachments}


def _constraint(asked: Part, profile: Profile) -> Literal["schema", "grammar"] | None:
    """A small model seldom keeps to a form, so it is held to one from the first."""
    if profile.grammar:
        return "grammar"
    return "schema" if asked.kind == "second try" and profile.schema else None


def plan_request(
    path: MessagePath,
    agent: Speaker,
    setup: Setup,
    profile: Profile,
    position: int,
    learnt: int | None,
    asked: Part | None = None,
    may_summarise: bool = False,
) -> Recipe:
    """`learnt` is the limit on its tokens that overflow errors have taught. `asked` is its part in a game."""
    settings = settings_for(
        ModelSettings(agent.temperature, agent.max_tokens, agent.effort, agent.extra), profile
    )
    # A playscript has no room for an answer's lines, and the direct view none for labels.
    view = agent.view or _default_view(setup, profile)
    if asked and (profile.playscript or (asked.form.authors and view == "direct")):
        view = "group"
    recipe = Recipe(
        position=position,
        base=path.end,
        version=views.VERSION,
        view=view,
        playscript=profile.playscript and view == "script",
        model=agent.model,
        system=None if agent.system == setup.speaker(agent.id).system else agent.system,
        settings=settings,
        asked=asked,
        constraint=_constraint(asked, profile) if asked else None,
    )
    kept = path.kept()
    if profile.media and not recipe.playscript:
        kinds = attached_kinds(kept, agent.id)
        recipe = replace(recipe, media=tuple(kind for kind in profile.media if kind in kinds))
    budget = _budget(path, agent, profile, settings, learnt)
    directions, lore = directions_for(path, kept, agent.id), lore_for(path, agent, setup, budget)
    cued = replace(recipe, directions=tuple(message.id for message in directions), lore=tuple(sorted(lore)))
    if cut_off := cut_off_for(path, agent.id):
        cued = replace(cued, cut_off=tuple(message.id for message in cut_off))
    if budget is None:
        return cued
    room = summary_room(budget)
    budget -= request_tokens(views.RENDERERS[recipe.version].request([], agent, setup, recipe, path.content))
    budget -= sum(lore.values()) + sum(estimate_tokens(message.text) + _PER_CUE for message in directions)
    budget -= estimate_tokens(version_2.calls_made(cut_off)) if cut_off else 0
    trim = find_trim(path, agent.id, max(budget, 1), recipe.media)
    if not (trim and setup.memory_model(agent)) or _hides_phases(path, asked):
        return replace(cued, trim=trim)
    summary = valid_summary(path, agent.id)
    budget -= max(room, estimate_tokens(summary.text) if summary else 0) + _PER_CUE
    # Without the summary that is due, the turn keeps all the recent messages that it can.
    if (
        wanted := find_trim(path, agent.id, max(budget, 1), recipe.media, end_of(summary))
    ) and not may_summarise:
        wanted = (
            wanted
            if wanted.resume <= end_of(summary)
            else find_trim(path, agent.id, max(budget, 1), recipe.media)
        )
    return replace(cued, trim=wanted, summary=summary.id if summary and wanted else 0)


def _budget(
    path: MessagePath, agent: Speaker, profile: Profile, settings: ModelSettings, learnt: int | None
) -> int | None:
    window, ratio = agent.context_tokens or profile.context_window, _token_ratio(path, agent.model)
    return prompt_budget(window, settings, learnt, ratio or profile.token_ratio)


def _hides_phases(path: MessagePath, asked: Part | None) -> bool:
    """A summary would tell of them all the same, and by name."""
    question = part.question if asked and (part := path.message(asked.prompt).part) else None
    return question is not None and (question.anonymous or question.sees is not None)


def summary_due(
    path: MessagePath, agent: Speaker, setup: Setup, profile: Profile, learnt: int | None, asked: Part | None
) -> tuple[int, int] | None:
    """Up to which message the agent needs one before its next turn, and how many tokens it may have."""
    recipe = plan_request(path, agent, setup, profile, 0, learnt, asked, may_summarise=True)
    budget = _budget(path, agent, profile, recipe.settings, learnt)
    if not (recipe.trim and budget) or _hides_phases(path, asked):
        return None
    until = min(recipe.trim.resume, asked.prompt) if asked else recipe.trim.resume  # blind answers follow it
    has = end_of(path.message(recipe.summary)) if recipe.summary else ROOT
    return (until, summary_room(budget)) if until > has else None


def messages_for(path: MessagePath, agent: Speaker, recipe: Recipe) -> list[Message]:
    """What its view needs, with those that the recipe names even if they lie in the gap."""
    messages = remembered(path, agent.id, recipe.trim)
    named = {recipe.asked.prompt if recipe.asked else 0, *recipe.named} - {0}
    if named and (missing := named - {message.id for message in messages}):
        return sorted([*messages, *map(path.message, missing)], key=lambda message: message.id)
    return messages


def build_request(path: MessagePath, agent: Speaker, setup: Setup, recipe: Recipe) -> Request:
    messages = messages_for(path, agent, recipe)
    return views.RENDERERS[recipe.version].request(messages, agent, setup, recipe, path.content)
