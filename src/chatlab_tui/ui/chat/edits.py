"""The texts that the input bar can edit. One that is left unsaved comes back as what it was."""

from collections.abc import Callable
from typing import NamedTuple

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.core.history.store import Draft


class Edit(NamedTuple):
    title: str
    text: str
    save: Callable[[str], object]  # on the room's thread
    done: str = ""  # a notice


def edit_of(conversation: OpenConversation, what: Draft) -> Edit:
    setup, editor = conversation.reader.setup, conversation.editor
    if what.subject == "premise":
        title, done = "The premise, for every agent", "Changed the premise."
        return Edit(title, setup.premise, lambda new: editor.change_setup(premise=new.strip()), done)
    if what.subject == "system":
        agent = setup.speaker(what.edited_agent)
        title = f"{agent.name}'s system prompt"
        return Edit(
            title,
            agent.system,
            lambda new: editor.change_speaker(agent.id, system=new.strip()),
            f"Changed {title}.",
        )
    message = conversation.reader.message(what.editing)
    kind = "message" if message.audience is None else "whisper" if message.audience else "note"
    whose = f"{setup.speaker(message.speaker).name}'s {kind}"
    if what.subject == "fork":
        return Edit(
            f"{whose}, in a new branch", message.text, lambda new: editor.edit_into_branch(message.id, new)
        )
    return Edit(f"Editing {whose}", message.text, lambda new: editor.edit(message.id, new, message.text))
