"""The one check of whether the user may run an action, by the permission columns of the action table."""

from chatlab_tui.core.errors import InputError
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.keymap import Action, Permission


def is_allowed(chat: ChatScreen, action: Action[ChatScreen], argument: str = "") -> bool:
    if chat.conversation.reader.restricted:
        return _grants(action.player, chat, action, argument)
    return True


def check_allowed(chat: ChatScreen, action: Action[ChatScreen], argument: str = "") -> None:
    if is_allowed(chat, action, argument):
        return
    if seat := chat.conversation.reader.seat:
        reason = f"That could show more than {seat.name} may know"
    else:
        reason = "That could show the secrets of the game"
    raise InputError(f"{reason}. /reveal shows everything, and allows /{action.name}.")


def _grants(permission: Permission, chat: ChatScreen, action: Action[ChatScreen], argument: str) -> bool:
    seat = chat.conversation.reader.seat
    if permission == "own seat":
        # An action whose argument is not an agent's name works on the chosen agent.
        name = argument if action.argument == "[AGENT]" else ""
        return seat is not None and chat.agent(name).id == seat.id
    if permission == "own message":
        author = chat.message().speaker
        return author == chat.conversation.editor.id or (seat is not None and author == seat.id)
    return permission == "yes"
