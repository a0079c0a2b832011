"""Running an action by its name, as a slash command does."""

import re

from chatlab_tui.core.errors import ChatlabError, InputError, did_you_mean
from chatlab_tui.ui.actions.permissions import check_allowed
from chatlab_tui.ui.chat.input_area import Prompt
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.keymap import Action

_COMMAND = re.compile(r"/([A-Za-z-]+)(?![\w/-]|\.\w)[\s:]*(.*)", re.DOTALL)


def parse_command(chat: ChatScreen, line: str) -> tuple[Action[ChatScreen], str] | None:
    """The action and its argument. None if `line` is no slash command, as "/usr/bin is full" is not."""
    if not (command := _COMMAND.fullmatch(line.strip())):
        return None
    name, known = command[1].lower(), chat.keymap.by_name
    if name not in known:
        hint = did_you_mean(name, known).partition("Choose")[0]
        raise InputError(
            f"There is no command /{name}. {hint} To send a line that starts with a slash, double it."
        )
    return known[name], command[2]


async def perform(chat: ChatScreen, action: Action[ChatScreen], argument: str = "") -> None:
    """Run an action if the user may. Keys, commands, menus and clicks all come through here."""
    if argument and not action.argument:
        raise InputError(f"/{action.name} takes nothing after it.")
    check_allowed(chat, action, argument)
    needs_argument = action.argument and not re.fullmatch(r"(\[.*\] ?)+", action.argument)
    if needs_argument and not argument:
        ask_for_command(chat, f"/{action.name} ")
    else:
        await action.run(chat, argument)


async def perform_named(chat: ChatScreen, name: str, argument: str = "") -> None:
    await perform(chat, chat.keymap.by_name[name], argument)


def ask_for_command(chat: ChatScreen, start: str) -> None:
    """A command line that leaves the draft and the selection as they are."""

    async def run(line: str) -> None:
        try:
            if command := parse_command(chat, "/" + line.strip().lstrip("/")):
                await perform(chat, *command)
        except ChatlabError:
            ask_for_command(chat, line)
            raise

    chat.open_prompt(Prompt("Command", start, run))
