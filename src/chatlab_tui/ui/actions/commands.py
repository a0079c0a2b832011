"""Running an action by its name, as a slash command does."""

import re

from chatlab_tui.core.errors import ChatlabError, InputError, did_you_mean
from chatlab_tui.ui.actions.permissions import check_allowed
from chatlab_tui.ui.chat.input_area import Prompt
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.keymap import Action

_COMMAND = re.compile(
    r"""
    /(?P<name>[A-Za-z-]+)
    (?![\w/-]|\.\w)  # or it would be a path, such as /usr/bin or /notes.txt
    [\s:]*
    (?P<argument>.*)
    """,
    re.DOTALL | re.VERBOSE,
)


def parse_command(chat: ChatScreen, line: str) -> tuple[Action[ChatScreen], str] | None:
    """Return the action and its argument, or None if `line` is not a slash command."""
    command = _COMMAND.fullmatch(line.strip())
    if command is None:
        return None
    name = command["name"].lower()
    actions = chat.keymap.by_name
    if name not in actions:
        hint = did_you_mean(name, actions).partition("Choose")[0]  # without the list of all commands
        raise InputError(
            f"There is no command /{name}. {hint} To send a line that starts with a slash, double it."
        )
    return actions[name], command["argument"]


async def perform(chat: ChatScreen, action: Action[ChatScreen], argument: str = "") -> None:
    """Run an action if the user may. Keys, commands, menus and clicks all come through here."""
    if argument and not action.argument:
        raise InputError(f"/{action.name} takes nothing after it.")
    check_allowed(chat, action, argument)
    if action.needs_argument and not argument:
        ask_for_command(chat, f"/{action.name} ")
    else:
        await action.run(chat, argument)


async def perform_named(chat: ChatScreen, name: str, argument: str = "") -> None:
    await perform(chat, chat.keymap.by_name[name], argument)


def ask_for_command(chat: ChatScreen, start: str) -> None:
    """Open a command line, which leaves the draft and the selection as they are."""

    async def run(line: str) -> None:
        try:
            if command := parse_command(chat, "/" + line.strip().lstrip("/")):
                await perform(chat, *command)
        except ChatlabError:
            ask_for_command(chat, line)
            raise

    chat.open_prompt(Prompt("Command", start, run))
