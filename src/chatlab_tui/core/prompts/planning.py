"""Working out the recipe of an agent's next request: its settings, its view and its trim."""

from collections.abc import Sequence

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker, View
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import playscript, views
from chatlab_tui.core.prompts.trimming import estimate_tokens, find_trim
from chatlab_tui.core.recipes import ModelSettings, Recipe
from chatlab_tui.core.requests import Profile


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
    settings = ModelSettings(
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
    if window := agent.context_tokens or profile.context_window:
        limits.append(window - min(settings.max_tokens or 4096, window // 4))
    if not limits:
        return recipe
    budget = min(limits) - estimate_tokens(views.system_prompt(agent, setup, recipe))
    if recipe.playscript:
        budget -= estimate_tokens(playscript.cue(setup))
    return replace(recipe, trim=find_trim([m for m in history if m.reaches(agent.id)], max(budget, 1)))
