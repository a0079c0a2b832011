"""A list of turns with roles, which OpenAI's format and ShareGPT spell differently, as a conversation."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Generation
from chatlab_tui.formats.importing.builder import ConversationBuilder, ImportContext, plain_lines
from chatlab_tui.formats.importing.json_nodes import Node

Role = Literal["system", "user", "assistant"]


class ChatMessage(Struct, frozen=True):
    source: Node
    role: Role
    text: str
    name: str = ""
    reasoning: str = ""


def conversation(turns: Iterable[ChatMessage], context: ImportContext, title: str = "") -> Archive | None:
    """None if nothing is said in it."""
    builder, prompts = ConversationBuilder(context, title), []
    for turn in turns:
        if turn.role == "system" and not builder.head:
            prompts.append(plain_lines(turn.text).strip())
            continue
        name = "System" if turn.role == "system" else turn.name
        reply = Generation(model="", reasoning=turn.reasoning) if turn.reasoning else None
        builder.add(builder.speaker(name, turn.role != "assistant"), turn.text, turn.source, generation=reply)
    if not (builder.head or any(prompts)):
        context.skip("empty conversation")
        return None
    if not builder.setup.agents:
        builder.speaker("", human=False)
    prompt, (agent, *others) = "\n\n".join(filter(None, prompts)), builder.setup.agents
    if others:
        builder.setup = replace(builder.setup, premise=prompt)
    else:
        # One to one, the agent is sent just what the file holds.
        builder.change(agent, system=prompt, view="direct" if len(builder.setup.speakers) <= 2 else None)
    return builder.archive()
