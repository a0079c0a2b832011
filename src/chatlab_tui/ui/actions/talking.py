"""Posting, and asking agents to reply."""

import os
import re
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Literal

from chatlab_tui.core.cast import MAX_NAME, Speaker, mentions
from chatlab_tui.core.commands import Ask, Pass, Start
from chatlab_tui.core.errors import HeldBack, InputError, nearest
from chatlab_tui.ui.actions.attachments import attach_mentioned
from chatlab_tui.ui.actions.commands import parse_command, perform
from chatlab_tui.ui.actions.permissions import check_allowed
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.widgets.composer import Composer


async def _submit_draft(chat: ChatScreen, action: Callable[[ChatScreen, str], Awaitable[None]]) -> bool:
    """Hand the draft to `action`, or run it as a command. If that fails, the draft is back in the bar."""
    area, draft = chat.input, chat.input.composer.text
    if not draft.strip():
        return False
    area.composer.fill("")
    area.completions.show([])
    area.in_flight.append(draft)
    try:
        if not (command := parse_command(chat, draft)):
            await action(chat, draft[1:] if re.match(r"//[A-Za-z]", draft) else draft)
        elif command[0].run is whisper and command[1]:
            check_allowed(chat, *command)
            await whisper(
                chat, command[1], "nobody" if action is post else "all" if action is all_ else "one"
            )
        else:
            await perform(chat, *command)
    except Exception:  # not a cancel: on quitting, what is in flight is saved with the draft
        area.in_flight.remove(draft)
        area.give_back(draft)
        raise
    area.in_flight.remove(draft)
    area.remember(draft)
    chat.save_draft()
    return True


async def _say(
    chat: ChatScreen,
    text: str,
    repliers: list[Speaker],
    audience: tuple[str, ...] | None = None,
    speaker: str = "",
) -> None:
    await attach_mentioned(chat, text)
    had_files = bool(chat.conversation.drafts.files)
    await chat.call(chat.conversation.say, text, [agent.id for agent in repliers], audience, speaker)
    if had_files:
        chat.refresh_bars()
    if not chat.transcript.following:
        chat.transcript.to_end()


def _check_mentions(chat: ChatScreen, text: str) -> None:
    """A slip in a name would have another agent answer."""
    if text == chat.input.doubted:
        return
    names = [*(agent.name for agent in chat.setup.agents), *(a.name.split()[0] for a in chat.setup.agents)]
    for called in islice(re.finditer(r"(?<!\S)@([^\W\d][\w-]*)(?![\w(/]|\.\w)", text), 20):
        known = mentions(text[called.start() : called.start() + MAX_NAME + 2], chat.setup.present, "@")
        exact = known and text[called.start() + 1 :].casefold().startswith(
            known[0].name.split()[0].casefold()
        )
        if not (exact or os.path.lexists(called[1])) and (name := nearest(called[1], names)):
            chat.input.doubted = text
            raise InputError(
                f'Nobody is called "{called[1]}". Did you mean @{name}? To send it as it is, send it again.'
            )


async def _answer(chat: ChatScreen, text: str, player: Speaker) -> bool:
    if answered := bool(await chat.call(chat.conversation.answer, text, player.id)):
        chat.transcript.to_end()
    return answered


async def send(chat: ChatScreen, text: str) -> None:
    if not text and await _submit_draft(chat, send):
        return
    activity = chat.conversation.activity
    waiting = activity.run is not None and activity.run.state == "waiting" and not activity.run.game
    if (reader := chat.conversation.reader).playing and (seat := reader.seat):
        if not (text or reader.turn or activity.busy):
            await chat.send(Start())
        elif not (text and await _answer(chat, text, seat)):
            hint = (
                "Write your answer first."
                if reader.turn
                else "It is not your turn. /post adds a remark of your own."
            )
            raise HeldBack(hint)
    elif text or chat.conversation.drafts.files:
        _check_mentions(chat, text)
        called = list({agent.id: agent for agent in mentions(text, chat.setup.agents, "@")}.values())
        # At the human's seat, the run's own order says who answers.
        await _say(chat, text, called or ([] if waiting else [chat.agent()]))
    elif waiting:
        await chat.send(Pass())
    elif not activity.busy:
        await _say(chat, "", [chat.agent()], chat.conversation.reader.open_whisper(chat.agent().id))


async def post(chat: ChatScreen, text: str) -> None:
    if text or (not await _submit_draft(chat, post) and chat.conversation.drafts.files):
        await _say(chat, text, [])


async def all_(chat: ChatScreen, text: str) -> None:
    if not (agents := chat.conversation.reader.able_to_speak()):
        raise InputError("Nobody can speak: every agent is muted or away.")
    if not text and (
        await _submit_draft(chat, all_)
        or (chat.conversation.activity.busy and not chat.conversation.drafts.files)
    ):
        return
    await _say(chat, text, [])
    await chat.send(Ask(tuple(agent.id for agent in agents)))


def leading_speaker(chat: ChatScreen, text: str) -> tuple[Speaker, str]:
    """The name that `text` starts with, which may hold spaces, and the rest."""
    text = text.lstrip().removeprefix("@")
    for speaker in sorted(chat.setup.present, key=lambda s: -len(s.name)):
        if match := re.match(rf"{re.escape(speaker.name)}(?=[\s,:]|\Z)", text, re.IGNORECASE):
            return speaker, text[match.end() :]
    word = re.split(r"[\s,:]", text)[0]
    return chat.setup.named(word), text[len(word) :]


def leading_listeners(chat: ChatScreen, argument: str) -> tuple[list[Speaker], str]:
    listener, text = leading_speaker(chat, argument)
    listeners, spaced = [listener], False
    while text.startswith(","):
        spaced |= text.startswith(", ")
        listener, text = leading_speaker(chat, text[1:])
        listeners.append(listener)
    if spaced and text.strip() and not text.startswith(":"):
        # "/whisper Bob, Ann is lying" must not reach Ann.
        names = ", ".join(listener.name for listener in listeners)
        raise InputError(f'Is {listener.name} a listener? Then write "{names}: …". If not, drop the comma.')
    return listeners, text.removeprefix(":")


async def whisper(chat: ChatScreen, argument: str, reply: Literal["nobody", "one", "all"] = "one") -> None:
    listeners, text = leading_listeners(chat, argument)
    agents = [speaker for speaker in listeners if not speaker.human]
    repliers = [chat.agent()] if chat.chosen in agents else agents[:1]
    audience = tuple(dict.fromkeys([*(speaker.id for speaker in listeners), chat.conversation.editor.id]))
    await _say(chat, text.strip(), repliers if reply == "one" else [], audience)
    if reply == "all" and agents:
        await chat.send(Ask(tuple(dict.fromkeys(agent.id for agent in agents)), audience))


async def note(chat: ChatScreen, text: str) -> None:
    await _say(chat, text, [], audience=())


async def as_(chat: ChatScreen, argument: str) -> None:
    speaker, text = leading_speaker(chat, argument)
    if not (text := text.removeprefix(":")).strip() and not chat.conversation.drafts.files:
        raise InputError(f"Add what {speaker.name} should say: /as {speaker.name} TEXT")
    if not await _answer(chat, text.strip(), speaker):
        await _say(chat, text.strip(), [], speaker=speaker.id)


async def newline(chat: ChatScreen) -> None:
    chat.input.composer.add("\n")


async def editor(chat: ChatScreen) -> None:
    from chatlab_tui.ui.actions.external_editor import edit_outside

    panel = chat.input.panel
    in_panel = panel is not None and panel.has_focus_within
    field: Composer = panel.system if panel and in_panel else chat.input.composer
    field.fill(await edit_outside(chat, field.text))
    if in_panel:
        await chat.input.apply_settings()
