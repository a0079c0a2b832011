"""Councils and other protocols, and taking a seat in one."""

from itertools import groupby, islice

from chatlab_tui.config.protocols import bundled_protocol, load_protocol
from chatlab_tui.core.commands import Start
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.game_types import GameProtocol
from chatlab_tui.core.games.referees import players_of
from chatlab_tui.text import listed
from chatlab_tui.ui.actions.attachments import attach_mentioned
from chatlab_tui.ui.chat.screen import ChatScreen

_MERGE = (
    "{names} have each answered, without seeing the others. Merge their answers into the one best answer: "
    "keep what is right, drop what is wrong, and say where they disagree."
)
_LOOKED_AT = 200  # messages


async def _begin(chat: ChatScreen, rules: GameProtocol, text: str) -> None:
    if not (text.strip() or chat.conversation.drafts.files or chat.conversation.reader.length()):
        raise InputError(
            "There is nothing to answer yet. Add a question, as in: /council Why is the sky blue?"
        )
    await attach_mentioned(chat, text)
    await chat.call(chat.conversation.begin, rules, text)
    await chat.send(Start())
    chat.transcript.to_end()


async def council(chat: ChatScreen, text: str) -> None:
    await _begin(chat, bundled_protocol("council"), text)


async def protocol(chat: ChatScreen, argument: str) -> None:
    name, text = [*argument.split(maxsplit=1), ""][:2]
    await _begin(chat, load_protocol(name, players_of(chat.setup)), text)


async def merge(chat: ChatScreen, advice: str) -> None:
    """The request is an ordinary post, so it can be edited, and the merge written again."""
    listener = chat.conversation.reader.path().listener(chat.agent().id)
    replies = (
        message
        for message in islice(chat.conversation.reader.scan(backwards=True), _LOOKED_AT)
        if listener.hears(message)
        and message.generation
        and message.generation.blind_after is not None
        and not (message.part and message.part.form.authors)
    )
    last = next((list(found) for _, found in groupby(replies, lambda reply: reply.round)), [])
    if len(last) < 2:
        raise InputError(
            f"There are no blind answers to merge. {chat.keymap.name_of('all')} asks every agent at once."
        )
    names = listed([chat.setup.speaker(message.speaker).name for message in reversed(last)])
    await chat.call(chat.conversation.say, f"{_MERGE.format(names=names)} {advice}", [chat.agent().id])
    chat.transcript.to_end()


async def play(chat: ChatScreen, name: str) -> None:
    reader = chat.conversation.reader
    held = reader.seat
    seat = None if held and (not name or chat.agent(name).id == held.id) else chat.agent(name)
    reader.revealed = False
    await chat.call(chat.conversation.editor.take_seat, seat and seat.id)
    if seat:
        chat.choose(seat.id)
        go = (
            ""
            if chat.conversation.activity.busy or reader.turn
            else f" {chat.keymap.name_of('run')} plays on."
        )
        when = go if reader.playing else " That begins with the next game, such as a /council."
        chat.show_notice(f"You play {seat.name}, and see only what {seat.name} may know.{when}")
    elif held:
        chat.show_notice(f"{held.name}'s model has its seat back.")


async def reveal(chat: ChatScreen) -> None:
    reader = chat.conversation.reader
    if not reader.in_game:
        raise InputError("You see everything already. /play takes a seat in a game.")
    reader.revealed = not reader.revealed
    chat.follow_seat()
    chat.refresh_bars()
    chat.show_notice(
        "Showing everything. /reveal hides it again."
        if reader.revealed
        else "The secrets of the game are hidden again."
    )
