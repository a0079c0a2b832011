"""A list of turns with roles, which OpenAI's format and ShareGPT spell differently, as a conversation."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.errors import did_you_mean
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Generation
from chatlab_tui.formats.importing.building.builder import ConversationBuilder, plain_lines
from chatlab_tui.formats.importing.building.content import Content, joined
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.uploads import Upload, attach
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.text import one_line

Role = Literal["system", "user", "assistant"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
}


class ChatMessage(Struct, frozen=True):
    """One turn of another program's conversation."""

    source: Node  # where an error about it points
    role: Role
    text: str
    name: str = ""
    reasoning: str = ""
    files: tuple[Upload, ...] = ()
    model: str = ""
    created: float | None = None
    hidden: bool = False


def read_role(node: Node, key: str = "role") -> Role:
    role = node.get(key).text().strip().lower()
    if role not in _ROLES:
        problem = f'the {key} "{one_line(role, 40)}" is not known' if role else f'this message has no "{key}"'
        raise node.get(key).error(f"{problem}. {did_you_mean(role, ['system', 'user', 'assistant', 'tool'])}")
    return _ROLES[role]


def turn_of(
    source: Node, role: Role, content: Content, name: str = "", model: str = "", created: float | None = None
) -> ChatMessage:
    reasoning = "\n".join(content.thoughts)
    return ChatMessage(source, role, content.text, name, reasoning, tuple(content.files), model, created)


def add_turn(builder: ConversationBuilder, turn: ChatMessage, context: ImportContext) -> None:
    """Adds a turn after the builder's head. A system turn becomes the words of a person called System."""
    name = "System" if turn.role == "system" else turn.name
    with turn.source.locating_errors():
        speaker = builder.speaker(name, human=turn.role != "assistant")
    model = turn.model if turn.role == "assistant" else ""
    reply = Generation(model=model, reasoning=turn.reasoning) if model or turn.reasoning else None
    text, files = attach(turn.text, turn.files, context)
    builder.add(speaker, text, turn.source, turn.created, files, generation=reply, hidden=turn.hidden)


def conversation_of(turns: Iterable[ChatMessage], context: ImportContext, title: str = "") -> Archive | None:
    """Returns the conversation, or None if nothing is said in it. Opening system turns become its prompt."""
    builder = ConversationBuilder(context, title)
    prompts: list[str] = []
    for turn in turns:
        if turn.role == "system" and not builder.head and not turn.files:
            prompts.append(plain_lines(turn.text).strip())
        else:
            add_turn(builder, turn, context)
    if not (builder.head or any(prompts)):
        context.skip("empty conversation")
        return None

    builder.ensure_agent()
    prompt = joined(*prompts)
    agents = builder.setup.agents
    if len(agents) > 1:
        builder.setup = replace(builder.setup, premise=prompt)
    else:
        # One to one, the agent is sent just what the file holds.
        one_to_one = len(builder.setup.speakers) <= 2
        builder.change(agents[0], system=prompt, view="direct" if one_to_one else None)
    return builder.archive()
