"""Other conversations, and files."""

import asyncio
import re

from chatlab_tui.config.opening import blank_conversation
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.formats.export import EXTENSIONS, exported
from chatlab_tui.formats.export.scenario import scenario_toml
from chatlab_tui.paths import typed_path
from chatlab_tui.text import plural
from chatlab_tui.ui.chat.screen import ChatScreen


async def write_file(chat: ChatScreen, name: str, text: str, advice: str = "") -> None:
    """Asks before replacing a file."""
    path = typed_path(name)

    async def write(replace: bool) -> None:
        try:
            with path.open("w" if replace else "x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            from chatlab_tui.ui.widgets.dialog import Confirm

            await chat.open(Confirm(f"{path} exists. Replace it?", "replace it"), write)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        else:
            chat.show_notice(f"Saved {path}. {advice.format(path)}")

    await write(replace=False)


def _toml_name(typed: str) -> str:
    return typed and str(path if (path := typed_path(typed)).suffix else f"{path}.toml")


def _file_name(chat: ChatScreen, suffix: str) -> str:
    stem = re.sub(r"\W+", "-", chat.setup.title.lower())[:60].strip("-")
    return (stem or f"chatlab-{chat.conversation.reader.id}") + suffix


async def _go_to(chat: ChatScreen, place: tuple[str, int | None]) -> None:
    from chatlab_tui.ui.actions.branches import show_message

    conversation_id, message_id = place
    if conversation_id != chat.conversation.reader.id:
        chat.show_conversation(await chat.thread.call(chat.session.open, conversation_id))
        await chat.find_models()
    if message_id:
        await show_message(chat, message_id)


async def browse(chat: ChatScreen) -> None:
    from chatlab_tui.ui.screens.browse import BrowseScreen

    await chat.open(BrowseScreen(chat.lab, chat.conversation.reader.id), lambda place: _go_to(chat, place))


async def results(chat: ChatScreen) -> None:
    from chatlab_tui.ui.screens.results.screen import ResultsScreen

    await chat.open(ResultsScreen(chat.lab), lambda place: _go_to(chat, place))


async def new(chat: ChatScreen, scenario: str) -> None:
    async def start(name: str) -> None:
        archive = chat.lab.from_scenario(name) if name else blank_conversation(chat.lab.config)
        in_use = [agent.model for agent in chat.setup.agents if agent.model]
        chat.show_conversation(await chat.thread.call(chat.session.start, archive))
        await chat.call(chat.conversation.fill_models, in_use)
        await chat.find_models()

    if scenario:
        await start(scenario.strip())
    else:
        from chatlab_tui.ui.screens.menus import scenario_menu

        await chat.open(scenario_menu(), start)


async def title(chat: ChatScreen, text: str) -> None:
    await chat.call(chat.conversation.editor.change_setup, title=text.strip())


async def save(chat: ChatScreen, file: str) -> None:
    chat.agent()
    text = scenario_toml(chat.setup, [], chat.lab.config)
    advice = "It holds the cast; /export scenario adds the messages. Start from it with: chatlab new {}"
    await write_file(chat, _toml_name(file) or _file_name(chat, ".toml"), text, advice)


async def export(chat: ChatScreen, argument: str) -> None:
    name, _, file = argument.strip().partition(" ")
    if name not in EXTENSIONS:
        raise InputError(f'There is no format "{name}". {did_you_mean(name, EXTENSIONS)}')
    lab, store, agent = chat.lab, chat.lab.library.open(chat.conversation.id), None
    file, flag, named = f" {file}".partition(" --agent ")
    if flag:
        agent = chat.agent(named).name
    text = await asyncio.to_thread(
        lambda: exported(lab.library.archive(store), store.id, name, lab.config, agent)
    )
    await write_file(chat, file.strip() or _file_name(chat, EXTENSIONS[name]), text)


async def experiment(chat: ChatScreen, file: str) -> None:
    from itertools import takewhile

    from chatlab_tui.experiments.design.template import experiment_toml

    chat.agent()
    # The runs start where this conversation did, or at the selected message.
    if chat.focused is chat.transcript:
        last = chat.message().id
        opening = list(takewhile(lambda message: message.id <= last, chat.conversation.reader.scan()))
    else:
        opening = list(takewhile(lambda message: message.generation is None, chat.conversation.reader.scan()))
    text = experiment_toml(chat.setup, opening, chat.lab.config)
    name = _toml_name(file) or _file_name(chat, "-experiment.toml")
    start = f"Each run starts from {plural(len(opening), 'opening message')}."
    await write_file(chat, name, text, start + " Say what to vary, then: chatlab sweep {}")
