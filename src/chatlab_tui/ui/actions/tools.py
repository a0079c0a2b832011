"""Giving agents tools and a folder, and answering for their calls."""

from chatlab_tui.config.programs import checked_folder
from chatlab_tui.core.tool_types import FILES, WEB
from chatlab_tui.paths import typed_path
from chatlab_tui.text import listed
from chatlab_tui.ui.chat.screen import ChatScreen


async def tools(chat: ChatScreen, names: str) -> None:
    agent = chat.agent()
    config = chat.lab.config
    wanted = tuple(dict.fromkeys(names.replace(",", " ").split()))
    if wanted:
        if wanted == ("none",):
            wanted = ()
        config.check_tools(wanted)
        await chat.call(chat.conversation.editor.change_speaker, agent.id, tools=wanted)
    given = chat.agent().tools
    notice = f"{agent.name} has {listed(given) or 'no tools'}."
    if others := [name for name in (FILES, WEB, *config.tools) if name not in given]:
        notice += f" Not given: {', '.join(others)}."
    if FILES in given and not chat.setup.access.folder:
        notice += " /folder DIR names the folder to read."
    chat.show_notice(notice)


async def folder(chat: ChatScreen, name: str) -> None:
    if name.strip():
        chosen = "" if name.strip() == "none" else checked_folder(typed_path(name))
        await chat.call(chat.conversation.open_folder, chosen)
    if opened := chat.setup.access.folder:
        readers = listed([agent.name for agent in chat.setup.agents if FILES in agent.tools])
        chat.show_notice(f"{readers or 'Nobody'} can read {opened}. /folder none closes it.")
    else:
        chat.show_notice("No folder is open. /folder DIR lets agents read one.")


async def consent(chat: ChatScreen) -> None:
    chat.follower.consent.ask_again(chat.conversation)


async def revoke(chat: ChatScreen) -> None:
    consented = chat.setup.access.consented
    await chat.call(chat.conversation.revoke_consents)
    chat.show_notice(
        f"{listed(consented)} will ask again." if consented else "You have allowed no tool here."
    )
