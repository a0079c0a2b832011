"""Working out an agent's next request: its settings, its view and its trim."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker, View
from chatlab_tui.core.game_types import Part
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import views
from chatlab_tui.core.prompts.trimming import find_trim, prompt_budget, remembered, request_tokens
from chatlab_tui.core.recipes import ModelSettings, Recipe
from chatlab_tui.core.requests import Profile, Request

_LOOKED_AT = 50  # messages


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
    if profile.media and not recipe.playscript:
        kinds = attached_kinds(path.kept(), agent.id)
        recipe = replace(recipe, media=tuple(kind for kind in profile.media if kind in kinds))
    window, ratio = agent.context_tokens or profile.context_window, _token_ratio(path, agent.model)
    if (budget := prompt_budget(window, settings, learnt, ratio or profile.token_ratio)) is None:
        return recipe
    budget -= request_tokens(views.RENDERERS[recipe.version].request([], agent, setup, recipe, path.content))
    return replace(recipe, trim=find_trim(path, agent.id, max(budget, 1), recipe.media))


def messages_for(path: MessagePath, agent: Speaker, recipe: Recipe) -> list[Message]:
    """What its view needs. A game's prompt is among them even if it lies in the gap."""
    messages = remembered(path, agent.id, recipe.trim)
    if recipe.asked and all(message.id != recipe.asked.prompt for message in messages):
        prompt = [*islice((m for m in reversed(path) if m.id == recipe.asked.prompt), 1)]
        return sorted(messages + prompt, key=lambda message: message.id)
    return messages


def build_request(path: MessagePath, agent: Speaker, setup: Setup, recipe: Recipe) -> Request:
    messages = messages_for(path, agent, recipe)
    return views.RENDERERS[recipe.version].request(messages, agent, setup, recipe, path.content)
