"""Choosing, adding and changing agents."""

import asyncio
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from chatlab_tui.app import library
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.scenarios import load_scenario
from chatlab_tui.config.toml_files import located
from chatlab_tui.core.cast import MODEL_SETTINGS, TYPED_SETTINGS, AgentSettings, Speaker, split_model
from chatlab_tui.core.downloads import title_of
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.history.store import Draft
from chatlab_tui.paths import typed_path
from chatlab_tui.text import fold, one_line
from chatlab_tui.ui.actions.commands import perform_named
from chatlab_tui.ui.actions.directing import model_for_errands
from chatlab_tui.ui.actions.permissions import check_allowed
from chatlab_tui.ui.chat.completion import known_models
from chatlab_tui.ui.chat.edits import edit_of
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.compat.helpers import remove_now
from chatlab_tui.ui.widgets.form import from_text


async def _choose(chat: ChatScreen, chosen: Speaker) -> None:
    await chat.input.apply_settings()
    chat.choose(chosen.id)
    if chat.seeing_as:
        await perform_named(chat, "see-as", chosen.name)


async def _step(chat: ChatScreen, offset: int) -> None:
    agents, current = chat.setup.agents, chat.agent()
    await _choose(chat, agents[(agents.index(current) + offset) % len(agents)])


async def next_(chat: ChatScreen) -> None:
    await _step(chat, 1)


async def previous(chat: ChatScreen) -> None:
    await _step(chat, -1)


async def agent(chat: ChatScreen, name: str) -> None:
    await _choose(chat, chat.agent(name))


async def _show_panel(chat: ChatScreen) -> None:
    from chatlab_tui.ui.chat.agent_panel import AgentPanel

    area, chosen = chat.input, chat.agent()
    area.display = True
    if area.panel is None:
        panel = AgentPanel(partial(_change_in_panel, chat))
        await area.mount(panel, after=area.tabs)
        area.panel = panel
    area.panel.show(chosen)
    name = area.panel.fields["name"]
    chat.set_focus(name)
    await chat.app.run_action("end", name)


async def settings(chat: ChatScreen) -> None:
    if not (panel := chat.input.panel) or not chat.input.display:
        await _show_panel(chat)
        return
    await panel.apply()
    chat.input.panel = None
    chat.to_composer()
    await remove_now(panel)


async def change_agent(chat: ChatScreen, changed: Speaker, **fields: Any) -> None:
    for name in MODEL_SETTINGS:
        if fields.get(name):
            chat.lab.config.check_model(fields[name])
    chat.lab.config.check_tools(fields.get("tools", ()))
    await chat.call(chat.conversation.editor.change_speaker, changed.id, **fields)
    if model := fields.get("model"):
        await _offer_download(chat, model)


async def _change_in_panel(chat: ChatScreen, changed: Speaker, **fields: Any) -> None:
    """A field of the panel does what /set does, and so needs the same permission."""
    check_allowed(chat, chat.keymap.by_name["set"])
    await change_agent(chat, changed, **fields)


async def _offer_download(chat: ChatScreen, model: str) -> None:
    async def arrived(fetched: str) -> None:
        for agent in chat.setup.agents:
            if agent.model == model != fetched:  # the user took the smaller one instead
                await chat.call(chat.conversation.editor.change_speaker, agent.id, model=fetched)
        chat.show_notice(f"{title_of(split_model(fetched)[1])} is ready.")

    if chat.lab.downloads.needed(model):
        from chatlab_tui.ui.screens.download import DownloadScreen

        await chat.open(DownloadScreen(chat.lab, model), arrived)


async def _add(chat: ChatScreen, spec: AgentSettings) -> None:
    fallback = chat.chosen.model if chat.chosen else next(iter(chat.lab.config.reachable_models()), "")
    fields = asdict(spec) | {"model": spec.model or fallback, "color": ""}
    await _choose(chat, await chat.call(chat.conversation.editor.add_agent, **fields))


def _cast_in(path: Path, config: Config) -> tuple[list[AgentSettings], list[str]]:
    if path.suffix.lower() != ".toml":
        from chatlab_tui.formats.importing.detect import read_agents

        return read_agents(path, config)
    scenario = load_scenario(path)
    with located(path):
        return [
            agent.settings for agent in opening_of(replace(scenario, messages=()), config).setup.agents
        ], []


async def add(chat: ChatScreen, name: str) -> None:
    *words, last = name.split() or [""]
    config = chat.lab.config
    if name.lower().rstrip("\"' ").endswith((".json", ".png", ".charx", ".toml")):
        specs, skipped = await asyncio.to_thread(_cast_in, typed_path(name), config)
        if taken := [spec.name for spec in specs if chat.setup.find(spec.name)]:
            raise InputError(f"Nobody was added, because these names are taken: {', '.join(taken)}.")
        for spec in specs:
            await _add(chat, spec)
        chat.show_notice(" ".join([f"Added {', '.join(spec.name for spec in specs)}.", *skipped]))
    elif "/" in last.strip("/") and (words or last.partition("/")[0] in config.all_providers):
        config.check_model(last)
        await _add(chat, AgentSettings(name=" ".join(words) or last.rpartition("/")[2], model=last))
        await _offer_download(chat, last)
        chat.show_notice(f"Added {chat.agent().name}, on {last}.")
    elif name and (saved := await asyncio.to_thread(library.saved_agents, config)).get(name.casefold()):
        cast_name, spec = saved[name.casefold()]
        await _add(chat, spec)
        chat.show_notice(f'Added {spec.name}, from your cast "{cast_name}".')
    elif name:
        await _add(chat, AgentSettings(name=name))
        chat.show_notice(f"Added {name}. {chat.keymap.name_of('settings')} sets its model and prompt.")
    else:
        await _offer_agents(chat)


async def _add_blank(chat: ChatScreen) -> None:
    names = (f"Agent {number}" for number in count(len(chat.setup.agents) + 1))
    await _add(chat, AgentSettings(name=next(name for name in names if not chat.setup.find(name))))
    await _show_panel(chat)
    await chat.app.run_action("select_all", chat.focused)


async def _offer_agents(chat: ChatScreen) -> None:
    from chatlab_tui.ui.screens.menus import Entry, Menu

    found = await asyncio.to_thread(library.known_agents, chat.lab, chat.conversation.id)
    if not (known := [(where, spec) for where, spec in found if not chat.setup.find(spec.name)]):
        await _add_blank(chat)
        return

    async def chosen(place: str) -> None:
        await (_add(chat, known[int(place)][1]) if place else _add_blank(chat))

    entries = [
        Entry(str(n), one_line(spec.name, 24), one_line(f"{where} · {spec.system or spec.model}", 200))
        for n, (where, spec) in enumerate(known)
    ]
    await chat.open(
        Menu("Add an agent", [Entry("", "A new one", "Give it a name, a model and a prompt."), *entries]),
        chosen,
    )


async def cast_(chat: ChatScreen, description: str) -> None:
    from chatlab_tui.app import errands

    model = model_for_errands(chat)

    async def work() -> None:
        text = await chat.call(errands.draft_cast, chat.lab, chat.conversation.id, model, description)
        chat.begin_edit(Draft(subject="cast"))
        chat.input.composer.fill(text)

    chat.start_errand(f"{model} is drafting a cast", work)


async def recruit(chat: ChatScreen, name: str) -> None:
    found = await asyncio.to_thread(library.find_agent, chat.lab, name)
    await _add(chat, found.settings)
    chat.show_notice(f"Added {found.name}.")


async def remove(chat: ChatScreen, name: str) -> None:
    leaving = chat.agent(name)
    await change_agent(chat, leaving, removed=True)
    chat.show_notice(f"Removed {leaving.name}. /undo brings the agent back.")


async def rename(chat: ChatScreen, name: str) -> None:
    await change_agent(chat, chat.agent(), name=name.strip())


async def model(chat: ChatScreen, name: str) -> None:
    chosen = chat.agent()

    async def use(picked: str) -> None:
        await change_agent(chat, chosen, model=picked)
        chat.show_notice(f"{chosen.name} now uses {picked}.")

    matches = (
        []
        if not name or "/" in name
        else [m for m in known_models(chat.lab, chat.setup) if fold(name.strip()) in fold(m)]
    )
    if len(matches) == 1 or "/" in name:
        await use(matches[0] if matches else name.strip())
    else:
        from chatlab_tui.ui.screens.model_picker import ModelPicker

        picker = ModelPicker(
            chat.session, chosen.model, in_use=[a.model for a in chat.setup.agents], search=name.strip()
        )
        await chat.open(picker, use)


async def _rewrite(chat: ChatScreen, what: Draft, text: str) -> None:
    if not text:
        chat.begin_edit(what)
        return
    edit = edit_of(chat.lab, chat.conversation, what)
    await chat.call(edit.save, text)
    chat.show_notice(edit.done)


async def system(chat: ChatScreen, text: str) -> None:
    await _rewrite(chat, Draft(subject="system", edited_agent=chat.agent().id), text)


def key_and_value(argument: str, known: tuple[str, ...]) -> tuple[str, str]:
    key, _, value = argument.partition(" ")
    if "=" in key:
        key, _, value = argument.partition("=")
    key = key.replace("colour", "color")
    if key not in known:
        raise InputError(f'There is no setting "{key}". {did_you_mean(key, known)}')
    return key, value.strip().removeprefix("=").strip()


async def set_(chat: ChatScreen, argument: str) -> None:
    key, value = key_and_value(argument, TYPED_SETTINGS)
    await change_agent(chat, chat.agent(), **{key: from_text(AgentSettings, key, value)})
    chat.show_notice(f"{chat.agent().name}: {key} is {value or 'the default'}.")


async def mute(chat: ChatScreen, name: str) -> None:
    target = chat.agent(name)
    await change_agent(chat, target, muted=not target.muted)


async def move(chat: ChatScreen, side: str) -> None:
    if side not in ("left", "right"):
        raise InputError("Write /move left or /move right.")
    chat.choose(chat.agent().id)
    await chat.call(chat.conversation.editor.move_agent, chat.agent().id, -1 if side == "left" else 1)


async def premise(chat: ChatScreen, text: str) -> None:
    await _rewrite(chat, Draft(subject="premise"), text)
