"""Deciding what a key means on the main screen: a completion, a prompt, an action, or typing."""

from typing import TYPE_CHECKING

from textual import events
from textual.widgets import Input, TextArea

from chatlab_tui.ui.actions.attachments import take_off_last, take_paste
from chatlab_tui.ui.actions.commands import perform, perform_named
from chatlab_tui.ui.actions.library import follow_link
from chatlab_tui.ui.actions.permissions import is_allowed
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.widgets.composer import type_into
from chatlab_tui.ui.widgets.form import Choice

if TYPE_CHECKING:
    from chatlab_tui.ui.chat.agent_panel import AgentPanel

_ON_EVERY_SCREEN = ("quit", "stop")
_DURING_A_PROMPT = ("quit", "stop", "run", "editor", "newline", "help", "page-up", "page-down", "interrupt")


async def route(chat: ChatScreen, event: events.Key | events.Paste) -> bool:
    if chat.app.screen is not chat:
        action = chat.keymap.action(event.key, "anywhere") if isinstance(event, events.Key) else None
        if action and action.name in _ON_EVERY_SCREEN:
            await perform(chat, action)
            return True
        return False
    if not chat.input.composer.is_mounted:
        return False
    scope = chat.scope
    if chat.focused is None or (isinstance(event, events.Paste) and scope == "transcript"):
        chat.to_composer()
        scope = "input"
    may_attach = isinstance(event, events.Paste) and is_allowed(chat, chat.keymap.by_name["attach"])
    if isinstance(event, events.Key):
        if not event.is_printable or scope == "transcript":
            chat.hint_bar.clear(keep_warnings=event.is_printable)
        if await _command_key(chat, event, scope):
            return True
        if scope == "transcript" and event.is_printable and not chat.seeing_as and chat.input.display:
            chat.to_composer()  # it is the start of a sentence, whose other letters must not act as commands
            scope = "input"
    elif scope == "input" and may_attach and await take_paste(chat, event.text):
        return True
    field = chat.focused
    if not isinstance(field, TextArea | Input):
        return scope == "transcript"
    handled = await type_into(field, event)
    if scope == "input":
        chat.input.update_completions(chat.setup)
    return handled


async def _command_key(chat: ChatScreen, event: events.Key, scope: str) -> bool:
    key, area = event.key, chat.input
    action = chat.keymap.action(key, "transcript" if scope == "transcript" else "input")
    if scope == "panel":
        assert area.panel
        if await _panel_key(chat, area.panel, key):
            return True
        if action and action.name in ("send", "post", "newline", "history"):
            return False
        if action and action.name not in ("editor", "interrupt", "quit"):
            await area.panel.apply()
    elif scope == "input":
        if area.completions.offers and _completion_key(chat, key):
            return True
        if area.prompt:
            if await _prompt_key(chat, key, action.name if action else ""):
                return True
            action = action if action and action.name in _DURING_A_PROMPT else None
        elif key in ("up", "down") and not area.composer.text and chat.home.move(-1 if key == "up" else 1):
            return True
        elif key == "enter" and not area.composer.text and (link := chat.home.link):
            await follow_link(chat, link)
            return True
        elif key in ("up", "down") and not action and area.recall(-1 if key == "up" else 1):
            return True
        elif key == "backspace" and not area.composer.text and chat.conversation.files:
            await take_off_last(chat)
            return True
        elif key == "enter" and not chat.lab.config.ui.enter_sends and area.composer.text:
            return False
    if action:
        await perform(chat, action)
    return action is not None


async def _panel_key(chat: ChatScreen, panel: "AgentPanel", key: str) -> bool:
    focused = chat.focused
    moves = {"tab": 1, "shift+tab": -1} | ({} if focused is panel.system else {"down": 1, "up": -1})
    if key in ("escape", "ctrl+s"):
        try:
            await panel.apply()
        finally:  # a value that was refused must not keep the user in the panel
            panel.discard()
            chat.to_composer()
    elif key in moves and focused:
        await panel.apply()
        chat.set_focus(panel.beside(focused, moves[key]))
    elif key == "enter" and focused is not panel.system:
        if not await panel.apply() and focused is panel.fields["model"]:
            await perform_named(chat, "model")
    elif key in ("left", "right", "space") and isinstance(focused, Choice):
        focused.action_step(-1 if key == "left" else 1)
    else:
        return False
    return True


def _completion_key(chat: ChatScreen, key: str) -> bool:
    """True if the key is used up. Enter may complete a command and then go on to run it."""
    area = chat.input
    if key in ("up", "down"):
        area.completions.move(-1 if key == "up" else 1)
    elif key == "escape":
        area.completions.show([])
        return not area.prompt
    elif key == "tab":
        area.accept_completion()
        area.update_completions(chat.setup)
    elif key == "enter":
        offer, text = area.completions.offers[area.completions.index], area.composer.text
        naming_command = text == f"/{offer.typed}"
        if not area.completions.moved and (not naming_command or offer.typed in chat.keymap.by_name):
            return False
        # A half-typed command is completed but not run: /de must not delete by guesswork.
        area.accept_completion()
        area.update_completions(chat.setup)
    else:
        return False
    return True


async def _prompt_key(chat: ChatScreen, key: str, action: str) -> bool:
    prompt, text = chat.input.prompt, chat.input.composer.text
    assert prompt
    if key == "escape":
        if dropped := chat.input.unsaved_text:
            chat.input.remember(dropped)
            chat.show_notice("Not saved. ↑ in the empty input bar recalls what you typed.")
        chat.close_prompt()
    elif key == "tab":
        chat.input.composer.add("\t" if prompt.edits else "")
    elif action == "post" or (key == "enter" and not prompt.edits):
        if prompt.edits:
            await prompt.accept(text)  # first, so that a refusal leaves the text where it is
            chat.close_prompt()
        else:
            chat.close_prompt()
            await prompt.accept(text)
    else:
        return False
    return True
