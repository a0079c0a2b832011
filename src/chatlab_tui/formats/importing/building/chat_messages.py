"""A list of turns with roles, which OpenAI's format and ShareGPT spell differently, as a conversation."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Generation
from chatlab_tui.formats.importing.building.builder import ConversationBuilder, ImportContext, plain_lines
from chatlab_tui.formats.importing.building.content import Content, joined
from chatlab_tui.formats.importing.building.enclosures import Enclosure, attach
from chatlab_tui.formats.importing.containers.json_nodes import Node

Role = Literal["system", "user", "assistant"]


class ChatMessage(Struct, frozen=True):
    source: Node
    role: Role
    text: str
    name: str = ""
    reasoning: str = ""
    files: tuple[Enclosure, ...] = ()
    model: str = ""
    created: float | None = None
    hidden: bool = False


def turn_of(
    source: Node, role: Role, content: Content, name: str = "", model: str = "", created: float | None = None
) -> ChatMessage:
    reasoning, files = "\n".join(content.thoughts), tuple(content.files)
    return ChatMessage(source, role, content.text, name, reasoning, files, model, created)


def add(builder: ConversationBuilder, turn: ChatMessage, context: ImportContext) -> None:
    with turn.source.blamed():
        speaker = builder.speaker("System" if turn.role == "system" else turn.name, turn.role != "assistant")
    model = turn.model if turn.role == "assistant" else ""
    reply = Generation(model=model, reasoning=turn.reasoning) if model or turn.reasoning else None
    text, files = attach(turn.text, turn.files, context)
    builder.add(speaker, text, turn.source, turn.created, files, generation=reply, hidden=turn.hidden)


def conversation(turns: Iterable[ChatMessage], context: ImportContext, title: str = "") -> Archive | None:
    """None if nothing is said in it."""
    builder, prompts = ConversationBuilder(context, title), []
    for turn in turns:
        if turn.role == "system" and not builder.head and not turn.files:
            prompts.append(plain_lines(turn.text).strip())
        else:
            add(builder, turn, context)
    if not (builder.head or any(prompts)):
        context.skip("empty conversation")
        return None
    if not builder.setup.agents:
        builder.speaker("", human=False)
    prompt, (agent, *others) = joined(*prompts), builder.setup.agents
    if others:
        builder.setup = replace(builder.setup, premise=prompt)
    else:
        # One to one, the agent is sent just what the file holds.
        builder.change(agent, system=prompt, view="direct" if len(builder.setup.speakers) <= 2 else None)
    return builder.archive()
