"""Scenarios: a cast, opening messages and run rules, in a file that people pass around."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.config.agents import AgentSpec, with_agents
from chatlab_tui.config.paths import config_file, expanded, keys_file
from chatlab_tui.config.settings import Config
from chatlab_tui.config.toml_files import located, read_toml, typed
from chatlab_tui.core.cast import Rules, Setup, split_model
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.history.changes import Archive
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.messages import Message

BUNDLED = Path(__file__).parent.parent / "scenarios"
MAX_AGENTS = 100
_HUB_MODEL = re.compile(r"\w[\w.-]*/\w[\w.-]*(:\w[\w./-]*\.gguf)?")
_SECRET_FIELD = re.compile(
    r"(api_?key|authorization|secret|password|_(url|path|file)|^(url|path|file))$", re.I
)


class Opener(Struct, frozen=True, omit_defaults=True, kw_only=True):
    speaker: str
    text: str
    to: tuple[str, ...] | None = None  # an empty list makes a note
    pinned: bool = False
    hidden: bool = False


class Scenario(Struct, frozen=True, omit_defaults=True, kw_only=True):
    title: str = ""
    description: str = ""  # for lists; no agent sees it
    premise: str = ""
    humans: tuple[str, ...] = ()  # other people who speak in the opening
    agents: tuple[AgentSpec, ...] = ()
    messages: tuple[Opener, ...] = ()
    run: Rules = Rules()


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}


def bundled_experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted((BUNDLED / "experiments").glob("*.toml"))}


def find_scenario(name: str) -> Path:
    if name in bundled_experiments() and not Path(name).is_file():
        raise InputError(f'"{name}" is an experiment. Run it with: chatlab sweep {name}')
    return find_file(name, bundled(), "scenario")


def find_file(name: str, known: dict[str, Path], kind: str) -> Path:
    """A file, or else a bundled one."""
    path = expanded(name)
    try:
        if path.exists() and not path.is_dir():
            return path
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    if name in known:
        return known[name]
    settings = {os.path.realpath(file) for file in (config_file(), keys_file())}
    nearby = sorted(file.name for file in Path().glob("*.toml") if os.path.realpath(file) not in settings)
    hint = did_you_mean(name, [*nearby, *known])
    raise InputError(f'"{name}" is neither a file nor a bundled {kind}. {hint}')


def load_scenario(path: Path) -> Scenario:
    data = read_toml(path)
    with located(path):
        if "sweep" in data:
            raise InputError("this is an experiment. Run it with: chatlab sweep")
        return parse_scenario(data)


def parse_scenario(data: dict[str, Any], within: type | None = None) -> Scenario:
    if "providers" in data:
        raise InputError("a scenario cannot define providers. Move [providers] to your config.")
    scenario = typed(data, Scenario, within)
    if not 1 <= len(scenario.agents) <= MAX_AGENTS:
        raise InputError(f"a scenario needs 1 to {MAX_AGENTS} agents, each under [[agents]] with a name.")
    for number, agent in enumerate(scenario.agents, 1):
        with located(f"agents #{number}.extra"):
            check_shared_extra(agent.extra)
    return scenario


def check_shared_extra(value: object, depth: int = 0) -> None:
    """A file from someone else may tune a request, but not point it anywhere."""
    if depth > 20:
        raise InputError("is nested too deeply.")
    if isinstance(value, str) and "://" in value:
        raise InputError("a shared file cannot name a URL. Put this agent in your config.")
    if isinstance(value, dict):
        for key in filter(_SECRET_FIELD.search, value):
            raise InputError(f'a shared file cannot set "{key}". Put this agent in your config.')
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        check_shared_extra(item, depth + 1)


def names_a_file(model: str, config: Config) -> bool:
    """Whether this is the embedded provider with a path, which only the user may give."""
    name, model_id = split_model(model)
    provider = config.all_providers.get(name)
    return provider is not None and provider.kind == "local" and not is_on_hub(model_id)


def is_on_hub(model_id: str) -> bool:
    """Whether an embedded model's id is a place on Hugging Face, and not a path."""
    shaped = _HUB_MODEL.fullmatch(model_id) and ".." not in model_id
    return bool(shaped) and not model_id.partition(":")[0].lower().endswith(".gguf")


def check_shared_model(model: str, config: Config) -> None:
    config.check_model(model)
    if names_a_file(model, config) and model not in config.reachable_models():
        raise InputError("a scenario cannot name a model file. Remove it, and give the path with --model.")


def stage(
    scenario: Scenario, config: Config, model: str = "", spare_models: Sequence[str] | None = None
) -> Archive:
    """A new conversation from a scenario. `model` is the user's own choice, for every agent."""
    specs, rules = scenario.agents, scenario.run
    if model:
        specs = tuple(replace(spec, model=model) for spec in specs)
        rules = replace(rules, moderator="")
    else:
        named = {f"agents #{n}.model": spec.model.strip() for n, spec in enumerate(specs, 1)}
        for key, value in (named | {"run.moderator": rules.moderator}).items():
            if value:
                with located(key):
                    check_shared_model(value, config)
    spare = config.reachable_models() if spare_models is None else spare_models
    setup = with_agents(Setup(title=scenario.title, premise=scenario.premise, rules=rules), specs, spare)
    return _with_opening(setup, scenario, config.user.name)


def blank_conversation(config: Config) -> Archive:
    setup = with_agents(Setup(rules=config.run), config.default_agents(), config.reachable_models())
    return _with_opening(setup, Scenario(), config.user.name)


def own_name(setup: Setup, name: str) -> str:
    """The user's name in this cast, where an agent may already have it."""
    taken = setup.find(name)
    return f"{name} (human)" if taken and not taken.human else name


def _with_opening(setup: Setup, scenario: Scenario, user_name: str) -> Archive:
    user = setup.newcomer(own_name(setup, user_name), human=True)
    setup = setup.including(user)
    with located("humans"):
        for name in scenario.humans:
            if name != user.name:
                setup = setup.including(setup.newcomer(name, human=True))
    ids: dict[str, str] = {}

    def identify(name: str, may_be_new: bool) -> str:
        nonlocal setup
        if name not in ids:
            speaker = setup.find(name) or (user if name.strip().casefold() == "user" else None)
            hint = did_you_mean(name, (s.name for s in setup.present))
            # A new name is a human, such as a narrator, unless it looks like a slip for someone's.
            if speaker is None and may_be_new and not _is_slip(name, setup):
                setup = setup.including(speaker := setup.newcomer(name, human=True))
            if speaker is None:
                raise InputError(f'nobody is called "{name}". {hint} List another person under "humans".')
            ids[name] = speaker.id
        return ids[name]

    messages, now = [], time.time()
    for number, opener in enumerate(scenario.messages, 1):
        with located(f"messages #{number}"):
            if not opener.text.strip():
                raise InputError("its text is empty. Write some, or remove the message.")
            message = Message(
                id=number,
                parent=number - 1,
                speaker=identify(opener.speaker, may_be_new=True),
                text=checked_text(opener.text),
                created=now,
                audience=None if opener.to is None else tuple(identify(to, False) for to in opener.to),
                pinned=opener.pinned,
                hidden=opener.hidden,
            )
        messages.append(message)
    return Archive(setup=setup, messages=messages, head=len(messages))


def _is_slip(name: str, setup: Setup) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(name.casefold(), [s.name.casefold() for s in setup.present], cutoff=0.75))
