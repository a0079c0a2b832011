"""The conversation that a scenario, or the config alone, starts."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from chatlab_tui.config.agents import with_agents
from chatlab_tui.config.config import Config
from chatlab_tui.config.scenarios import Scenario
from chatlab_tui.config.sharing import check_leave, check_shared_model
from chatlab_tui.config.toml_files import located
from chatlab_tui.core.cast import Setup, check_extra
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.messages import Message


def opening_of(
    scenario: Scenario,
    config: Config,
    model: str = "",
    spare_models: Sequence[str] | None = None,
    ask_leave: bool = True,
) -> Archive:
    """A new conversation from a scenario. `model` is the user's own choice, for every agent."""
    specs, rules = scenario.agents, scenario.run
    for number, spec in enumerate(specs if ask_leave else (), 1):
        with located(f"agents #{number}.extra"):
            check_extra(spec.extra)
            check_leave(spec.extra, config)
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
