"""Working out an agent's next request: its settings, its view and its trim."""

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker, View
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.prompts import views
from chatlab_tui.core.prompts.trimming import find_trim, prompt_budget, remembered, request_tokens
from chatlab_tui.core.recipes import ModelSettings, Recipe
from chatlab_tui.core.requests import Profile, Request


def _default_view(setup: Setup, profile: Profile) -> View:
    if not profile.playscript:
        return "group"
    # One person with one agent is an ordinary chat, whose replies may need paragraphs and code.
    return "script" if len(setup.agents) > 1 or len(setup.present) > 2 else "direct"


def plan_request(
    path: MessagePath, agent: Speaker, setup: Setup, profile: Profile, position: int, learnt: int | None
) -> Recipe:
    """`learnt` is the limit on its tokens that overflow errors have taught."""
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
        base=path.end,
        version=views.VERSION,
        view=view,
        playscript=profile.playscript and view == "script",
        model=agent.model,
        system=None if agent.system == setup.speaker(agent.id).system else agent.system,
        settings=settings,
    )
    if (budget := prompt_budget(agent.context_tokens or profile.context_window, settings, learnt)) is None:
        return recipe
    budget -= request_tokens(views.RENDERERS[recipe.version].request([], agent, setup, recipe))
    return replace(recipe, trim=find_trim(path, agent.id, max(budget, 1)))


def build_request(path: MessagePath, agent: Speaker, setup: Setup, recipe: Recipe) -> Request:
    messages = remembered(path, agent.id, recipe.trim)
    return views.RENDERERS[recipe.version].request(messages, agent, setup, recipe)
