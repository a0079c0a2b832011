"""Steering a conversation from outside it: directions, narration, facts, who is there, and memory."""

import re

from chatlab_tui.core.cast import Fact, Speaker
from chatlab_tui.core.commands import Ask
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.changes import plain
from chatlab_tui.core.messages import Presence
from chatlab_tui.text import listed, plural
from chatlab_tui.ui.actions.messages import editable
from chatlab_tui.ui.actions.talking import leading_listeners
from chatlab_tui.ui.chat.screen import ChatScreen

_CONTINUE = "Carry on from exactly where it stopped, and repeat none of it."
_NAME_AND_DESCRIPTION = re.compile(
    r"""
    (?: ["“] (?P<quoted>[^"“”\n]+) ["”]
      | (?P<word>[^\s,:]+)
    )
    [\s,:]* (?P<description>.*)
    """,
    re.VERBOSE | re.DOTALL,
)
_LONGEST_NAME = 4  # words, where it has no quotes
_DESCRIPTION_STARTS = ("a", "an", "the", "i", "from", "in", "is", "who")


async def _direct(chat: ChatScreen, argument: str, standing: bool) -> None:
    agents: list[Speaker] = []
    text = argument
    # Only a whole name counts: most directions are for all, and begin with an ordinary word.
    if any(re.match(rf"@?{re.escape(a.name)}[\s,:]", argument, re.IGNORECASE) for a in chat.setup.agents):
        named, text = leading_listeners(chat, argument)
        agents = [chat.agent(speaker.name) for speaker in named]
    if not text.strip():
        raise InputError("Add the direction, as in: /direct Be brief.")
    await chat.call(chat.conversation.editor.direct, text.strip(), [agent.id for agent in agents], standing)
    whose = listed([agent.name for agent in agents]) or "every agent"
    chat.transcript.to_end()
    chat.show_notice(f"For {whose}, {'until /direct --clear' if standing else 'in the next turn only'}.")


async def direct(chat: ChatScreen, argument: str) -> None:
    await _direct(chat, argument, standing=False)


async def direct_always(chat: ChatScreen, argument: str) -> None:
    await _direct(chat, argument, standing=True)


async def undirect(chat: ChatScreen, name: str) -> None:
    from chatlab_tui.core.prompts.cues import directions_for

    path = chat.conversation.reader.path()
    agents = [chat.agent(name)] if name else chat.setup.agents
    found = set()
    for agent in agents:
        for direction in directions_for(path, path.kept(), agent.id):
            if direction.directs or not name:  # a direction for all is not withdrawn by naming one agent
                found.add(direction.id)
    if not found:
        whose = f" for {agents[0].name} alone" if name else ""
        raise InputError(f"There is no direction{whose} to withdraw.")
    await chat.call(chat.conversation.editor.withdraw, sorted(found))
    chat.show_notice(f"Withdrew {plural(len(found), 'direction')}.")


async def continue_(chat: ChatScreen) -> None:
    message = editable(chat)
    if not (message.generation and message.text):
        raise InputError("Only a reply that has begun can be continued.")
    later_messages = chat.conversation.reader.scan(message.id)
    if any(later.kind not in ("note", "chat", "direction", "summary", "persona") for later in later_messages):
        raise InputError(
            f"Only the last reply can be continued. {chat.keymap.name_of('branch')} makes this one the last."
        )
    if message.game:
        raise InputError(f"In a game, {chat.keymap.name_of('regenerate')} asks for the answer again.")
    lead = (
        "Your last message needs more." if message.status == "complete" else "Your last message was cut off."
    )
    await chat.call(chat.conversation.editor.direct, f"{lead} {_CONTINUE}", [message.speaker])
    await chat.send(Ask((message.speaker,), message.audience))
    chat.transcript.to_end()


async def narrate(chat: ChatScreen, text: str) -> None:
    await chat.call(chat.conversation.editor.narrate, text)
    chat.transcript.to_end()


def _is_long_name(words: list[str]) -> bool:
    if not 1 < len(words) <= _LONGEST_NAME or words[1].casefold() in _DESCRIPTION_STARTS:
        return False
    return words[0][0].isupper() and words[-1][0].isupper()


def name_and_description(argument: str) -> tuple[str, str]:
    """Split what follows /me. A name of several words is in quotes, or is capitalised and ends a clause."""
    lead = re.split(r"[,:\n]", argument, maxsplit=1)[0]
    words = lead.split()
    if _is_long_name(words):
        return " ".join(words), argument[len(lead) + 1 :].strip()
    match = _NAME_AND_DESCRIPTION.fullmatch(argument)
    if match is None:
        raise InputError("Begin with the name, as in: /me Mara, the innkeeper's daughter")
    return match["quoted"] or match["word"], match["description"].strip()


async def me(chat: ChatScreen, argument: str) -> None:
    editor = chat.conversation.editor
    own_name = chat.setup.speaker(editor.id).name
    if argument:
        name, description = name_and_description(argument.strip())
    elif chat.conversation.reader.path().personas().introduces(editor.id):
        name = own_name
        description = ""
    else:
        raise InputError(f"You are {own_name}. To be someone else, type: /me Mara, the innkeeper's daughter")
    persona = await chat.call(editor.take_persona, name, description)
    chat.transcript.to_end()
    if persona.speaker == editor.id:
        chat.show_notice(f"You write as {own_name}.")
    else:
        chat.show_notice(f"You write as {name}, until you type /me again.")


def _agents_named(chat: ChatScreen, names: str, command: str) -> tuple[str, ...]:
    if not names:
        return ()
    named, rest = leading_listeners(chat, f"{names.rstrip(':')}:")
    if rest.strip():
        raise InputError(f"Put commas between the names, as in: /{command} Ann, Bob")
    return tuple(dict.fromkeys(chat.agent(speaker.name).id for speaker in named))


async def _change_presence(chat: ChatScreen, presence: Presence) -> None:
    await chat.call(chat.conversation.change_presence, presence)
    away = chat.conversation.reader.away()
    present = [agent.id for agent in chat.setup.agents if agent.id not in away]
    if present and chat.agent().id in away:
        chat.choose(present[0])
    chat.transcript.to_end()


async def away(chat: ChatScreen, names: str) -> None:
    await _change_presence(chat, Presence("away", _agents_named(chat, names, "away")))


async def back(chat: ChatScreen, names: str) -> None:
    if not chat.conversation.reader.away():
        raise InputError("Nobody is away.")
    await _change_presence(chat, Presence("back", _agents_named(chat, names, "back")))


async def private(chat: ChatScreen, names: str) -> None:
    if not names:
        await _change_presence(chat, Presence("public"))
        return
    await _change_presence(chat, Presence("private", _agents_named(chat, names, "private")))
    chat.show_notice("The others hear nothing of what follows, until you type /private again.")


async def lore(chat: ChatScreen, argument: str) -> None:
    if not argument:
        from chatlab_tui.ui.screens.lore import LoreScreen

        await chat.open(LoreScreen(chat.setup))
        return
    listed_keys, colon, text = argument.partition(":")
    keys = tuple(key.strip() for key in listed_keys.split(",") if key.strip())
    if not colon or not keys:
        raise InputError("Write it like this: /lore mill, miller: The mill burned down last winter.")
    facts = [fact for fact in chat.setup.lore if fact.keys != keys]
    if text.strip():
        facts.append(Fact(keys=keys, text=text.strip()))
        notice = "Agents are told that when it comes up."
    else:
        notice = f"Removed {plural(len(chat.setup.lore) - len(facts), 'fact')}."
    await chat.call(chat.conversation.editor.change_setup, lore=plain(facts))
    chat.show_notice(notice)


def chosen_model(chat: ChatScreen) -> str:
    model = chat.agent().model
    if not model:
        raise InputError(f"{chat.agent().name} has no model. Choose one with /model.")
    return model


async def summary(chat: ChatScreen) -> None:
    from chatlab_tui.app.recap import write_recap

    agent = chat.agent()
    model = chat.setup.rules.memory_model or chosen_model(chat)

    async def work() -> None:
        await chat.call(write_recap, chat.lab, chat.conversation, agent, model)
        chat.transcript.to_end()

    chat.start_task(f"{model} is writing a summary", work)
