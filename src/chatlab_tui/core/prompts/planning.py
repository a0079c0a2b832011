"""Working out an agent's next request: its settings, its view and its trim."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker, View
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import views
from chatlab_tui.core.prompts.trimming import find_trim, prompt_budget, remembered, request_tokens
from chatlab_tui.core.recipes import ModelSettings, Recipe
from chatlab_tui.core.requests import Profile, Request

_LOOKED_AT = 50  # messages


def _default_view(setup: Setup, profile: Profile) -> View:
    if not profile.playscript:
        return "group"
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


def plan_request(
    path: MessagePath, agent: Speaker, setup: Setup, profile: Profile, position: int, learnt: int | None
) -> Recipe:
    """`learnt` is the limit on its tokens that overflow errors have taught."""
    settings = settings_for(
        ModelSettings(agent.temperature, agent.max_tokens, agent.effort, agent.extra), profile
    )
    view = agent.view or _default_view(setup, profile)
    recipe = Recipe(
        position=position,
        base=path.end,
        version=views.VERSION,
        view=view,
        playscript=profile.playscript and view == "script",
        model=agent.model,
        system=None if agent.system == setup.speaker(agent.id).system else agent.system,
        settings=settings,
    )
    if profile.media and not recipe.playscript:
        kinds = attached_kinds(path.kept(), agent.id)
        recipe = replace(recipe, media=tuple(kind for kind in profile.media if kind in kinds))
    window, ratio = agent.context_tokens or profile.context_window, _token_ratio(path, agent.model)
    if (budget := prompt_budget(window, settings, learnt, ratio or profile.token_ratio)) is None:
        return recipe
    budget -= request_tokens(views.RENDERERS[recipe.version].request([], agent, setup, recipe, path.content))
    return replace(recipe, trim=find_trim(path, agent.id, max(budget, 1), recipe.media))


def build_request(path: MessagePath, agent: Speaker, setup: Setup, recipe: Recipe) -> Request:
    messages = remembered(path, agent.id, recipe.trim)
    return views.RENDERERS[recipe.version].request(messages, agent, setup, recipe, path.content)
