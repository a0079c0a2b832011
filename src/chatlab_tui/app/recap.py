"""A summary of the conversation so far, for the person who asks for it."""

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.reader import ConversationReader
from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.hearing import heard, is_part_of_talk
from chatlab_tui.core.history.changes import UndoStep
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Message, Summary
from chatlab_tui.core.prompts.summaries import as_line
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.replies.summary_requests import cost_of, summarise
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import plural

_TOKENS = 500
_CHARACTERS = 400_000  # of the end of a conversation


def _latest(reader: ConversationReader) -> tuple[list[Message], bool]:
    """The end of what this person can see, oldest first, and whether that is all of it."""
    messages: list[Message] = []
    size = 0
    for message in reader.scan(backwards=True):
        size += len(message.text)
        if messages and size > _CHARACTERS:
            return messages[::-1], False
        messages.append(message)
    return messages[::-1], True


async def write_recap(lab: Lab, opened: OpenConversation, agent: Speaker, model: str) -> None:
    """Add a note that sums up what `agent` has heard. Its model writes it, so it may be sent no more."""
    reader = opened.reader
    latest, is_all = _latest(reader)
    messages = heard(latest, reader.path().listener(agent.id))
    if not messages:
        raise InputError("Nothing has been said yet.")

    store = lab.library.open(opened.id)
    spends: list[Spend] = []

    def count(spend: Spend) -> None:
        spends.append(spend)
        store.add_spend("", spend)

    caller = Caller(lab.models, Budget(lab.cost_limit))
    caller.conversation_id = opened.id
    lines = [as_line(message, reader.setup) for message in messages]
    text = ""
    while lines:
        text, taken = await summarise(caller, model, text, lines, _TOKENS, count)
        lines = lines[taken:]
    if not is_all:
        text += f"\n\n(This covers only the last {plural(len(messages), 'message')}.)"
    heard_ids = {message.id for message in messages}
    if any(message.id not in heard_ids and is_part_of_talk(message) for message in latest):
        text += f"\n\n(This leaves out what {agent.name} did not hear.)"

    conversation = Conversation(store)
    with conversation.writing(UndoStep(opened.editor.id, "summary")):
        if any(store.message(message.id).purged for message in messages):
            raise InputError("A message was purged meanwhile, so the summary is not kept.")
        summary = Summary(until=messages[-1].id + 1, model=model, cost=cost_of(spends))
        conversation.add(opened.editor.id, text, audience=(), summary=summary)
