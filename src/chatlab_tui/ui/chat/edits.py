"""The texts that the input bar can edit. A `Draft` names each, so that an unsaved edit can be resumed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.core.history.store import Draft
from chatlab_tui.core.labels import kind_label


class Edit(NamedTuple):
    title: str
    text: str
    save: Callable[[str], object]  # on the room's thread
    done: str = ""  # the notice that is shown once it is saved


def edit_of(lab: Lab, conversation: OpenConversation, what: Draft) -> Edit:
    setup = conversation.reader.setup
    editor = conversation.editor
    if what.subject == "premise":
        title = "The premise, for every agent"
        notice = "Changed the premise."
        return Edit(title, setup.premise, lambda new: editor.change_setup(premise=new.strip()), notice)
    if what.subject == "cast":
        from chatlab_tui.app.cast_drafts import accept_cast

        notice = "This is the cast now. /undo brings the old one back, and /save NAME keeps this one."
        return Edit("A draft of the cast", "", partial(accept_cast, lab, conversation), notice)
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
    kind = kind_label(message) or "message"
    whose = f"{setup.speaker(message.speaker).name}'s {kind}"
    if what.subject == "fork":
        return Edit(
            f"{whose}, in a new branch", message.text, lambda new: editor.edit_into_branch(message.id, new)
        )
    return Edit(f"Editing {whose}", message.text, lambda new: editor.edit(message.id, new, message.text))
