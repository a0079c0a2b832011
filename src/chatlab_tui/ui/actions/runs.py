"""Letting the agents talk on their own."""

from typing import Any

from chatlab_tui.core.cast import Rules
from chatlab_tui.core.commands import Pause, Start, Stop
from chatlab_tui.core.errors import InputError
from chatlab_tui.ui.actions.cast import key_and_value
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.widgets.form import from_text


async def run(chat: ChatScreen, turns: str) -> None:
    current = chat.conversation.activity.run
    if turns:
        if not turns.strip().isdecimal() or not 1 <= float(turns) <= 10**9:
            raise InputError("Give the number of turns, such as: /run 10")
        await _start(chat, int(turns))
    elif current and current.state in ("running", "waiting"):
        await chat.send(Pause())
    else:
        await _start(chat, None)


async def _start(chat: ChatScreen, turns: int | None) -> None:
    turn = chat.next_turn()
    goes_on = turns is None and chat.conversation.activity.run is not None
    first = ""
    if turn and not (goes_on and chat.chosen_after is None):  # otherwise a paused run keeps to its order
        first = turn.agent.id
    await chat.send(Start(turns, first))
    chat.chosen_after = None
    if not chat.transcript.following and not chat.input.prompt:
        chat.transcript.to_end()


async def stop(chat: ChatScreen) -> None:
    chat.stop_task()
    await chat.send(Stop())


async def _change(chat: ChatScreen, fields: dict[str, Any]) -> None:
    for name in ("moderator", "memory_model"):
        if model := fields.get(name):
            fields[name] = chat.lab.config.model_named(model)
    await chat.call(chat.conversation.editor.change_rules, **fields)


async def rules(chat: ChatScreen, argument: str) -> None:
    if argument:
        key, value = key_and_value(argument, Rules.__struct_fields__)
        await _change(chat, {key: from_text(Rules, key, value)})
        chat.show_notice(f"Runs: {key} is {value or 'the default'}.")
    else:
        from chatlab_tui.ui.screens.rules import RulesForm

        await chat.open(RulesForm(chat.setup.rules, chat.lab.config), lambda fields: _change(chat, fields))


async def cost(chat: ChatScreen) -> None:
    from chatlab_tui.ui.screens.costs import CostsDialog

    await chat.open(CostsDialog(chat.setup, chat.conversation.reader.spend()))
