"""Scenarios: a cast, opening messages and run rules, in a file that people pass around."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from chatlab_tui.config.protocols import RunTable
from chatlab_tui.config.sharing import check_shared_extra
from chatlab_tui.config.toml_files import find_file, located, read_toml
from chatlab_tui.config.toml_shapes import typed
from chatlab_tui.core.cast import AgentSettings, Fact
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.game_types import Phase
from chatlab_tui.paths import casts_folder

BUNDLED = Path(__file__).parent.parent / "scenarios"
MAX_AGENTS = 100


class Opener(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A `[[messages]]` table."""

    speaker: str = ""  # narration, a persona and a change of who is there need none
    text: str = ""
    files: tuple[str, ...] = ()  # in the scenario's folder or below
    to: tuple[str, ...] | None = None  # an empty list makes a note
    pinned: bool = False
    hidden: bool = False

    direction: bool = False  # for those in `to`, or for all
    narrate: str | None = None  # the text of a narration
    me: str | None = None  # the name under which the speaker goes on; `text` describes them

    # Each of these makes it a change of who is there. Its text, if it has one, tells of that.
    away: tuple[str, ...] | None = None
    back: tuple[str, ...] | None = None  # an empty list is for everyone
    private: tuple[str, ...] | None = None  # an empty list ends the private scene


class Scenario(Struct, frozen=True, omit_defaults=True, kw_only=True):
    title: str = ""
    description: str = ""  # for lists; no agent sees it
    premise: str = ""
    humans: tuple[str, ...] = ()  # other people who speak in the opening
    agents: tuple[AgentSettings, ...] = ()
    messages: tuple[Opener, ...] = ()
    lore: tuple[Fact, ...] = ()
    phases: tuple[Phase, ...] = ()
    run: RunTable = RunTable()


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}


def saved_casts() -> dict[str, Path]:
    return {path.stem: path for path in sorted(casts_folder().glob("*.toml"))}


def known_scenarios() -> dict[str, Path]:
    """Return the user's saved casts and then the bundled scenarios. A bundled name means the bundled one."""
    bundled_files = bundled()
    own_files = {name: path for name, path in saved_casts().items() if name not in bundled_files}
    return own_files | bundled_files


def described_scenarios() -> dict[str, str]:
    return {name: _description(path) for name, path in known_scenarios().items()}


def _description(path: Path) -> str:
    try:
        scenario = load_scenario(path)
    except InputError:
        return "This file has a mistake. Open it to see which."
    names = ", ".join(agent.name for agent in scenario.agents)
    return scenario.description or f"Yours: {names}"


def bundled_experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted((BUNDLED / "experiments").glob("*.toml"))}


def find_scenario(name: str) -> Path:
    if name in bundled_experiments() and not Path(name).is_file():
        raise InputError(f'"{name}" is an experiment. Run it with: chatlab sweep {name}')
    return find_file(name, known_scenarios(), "scenario")


def load_scenario(path: Path) -> Scenario:
    data = read_toml(path)
    with located(path):
        if "sweep" in data:
            raise InputError("this is an experiment. Run it with: chatlab sweep")
        return parse_scenario(data)


def parse_scenario(data: dict[str, Any], within: type | None = None) -> Scenario:
    """Check a scenario's data. `within` is the shape of the whole file, if that holds more than this."""
    if "providers" in data:
        raise InputError("a scenario cannot define providers. Move [providers] to your config.")
    scenario = typed(data, Scenario, within)
    if not 1 <= len(scenario.agents) <= MAX_AGENTS:
        raise InputError(f"a scenario needs 1 to {MAX_AGENTS} agents, each under [[agents]] with a name.")
    for number, agent in enumerate(scenario.agents, 1):
        with located(f"agents #{number}.extra"):
            check_shared_extra(agent.extra)
    return scenario
