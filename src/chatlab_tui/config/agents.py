"""Adding the `[[agents]]` tables of the config or of a scenario to a conversation's setup."""

from collections.abc import Sequence
from itertools import cycle

from msgspec.structs import asdict

from chatlab_tui.config.toml_files import located
from chatlab_tui.core.cast import AgentSettings, Setup
from chatlab_tui.core.history.changes import plain


def with_agents(setup: Setup, agents: Sequence[AgentSettings], models: Sequence[str] = ()) -> Setup:
    """Return `setup` with these agents added. Those without a model take `models` in turn."""
    spare_models = cycle(models or [""])
    for number, agent in enumerate(agents, 1):
        with located(f"agents #{number}"):
            fields = asdict(agent)
            fields["model"] = agent.model.strip() or next(spare_models)
            fields["extra"] = plain(agent.extra)  # TOML's dates could not be stored or sent
            setup = setup.including(setup.newcomer(**fields))
    return setup


def models_by_key(agents: Sequence[AgentSettings]) -> dict[str, str]:
    """Every model that these tables name, under a key such as "agents #2.model" for error messages."""
    found = {}
    for number, agent in enumerate(agents, 1):
        for name, model in agent.models.items():
            found[f"agents #{number}.{name}"] = model.strip()
    return found
