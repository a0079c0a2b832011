"""A conversation from each agent's side, as the training formats need it."""

from msgspec import Struct

from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.cast import Speaker, View
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.hearing import listener_on
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.core.personas import Personas
from chatlab_tui.core.prompts import views
from chatlab_tui.core.prompts.excerpts import AS_TEXT
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.requests import RequestMessage
from chatlab_tui.formats.json_text import dumps

_SHAREGPT_SENDERS = {"user": "human", "assistant": "gpt"}


class Example(Struct, frozen=True):
    """Roles alternate, from `user` to `assistant`, and no turn is blank."""

    system: str
    messages: tuple[RequestMessage, ...]


def _learnable(path: list[Message], agent: Speaker) -> list[Message]:
    """Leaves out the agent's own replies that did not end well, unless a person has edited them."""
    return [m for m in path if m.speaker != agent.id or m.status == "complete" or m.edited]


def _example(archive: Archive, path: list[Message], agent: Speaker) -> Example | None:
    """Returns the conversation as the agent is sent it, up to its last turn, or None if it has no turn."""
    view: View = "direct" if agent.view == "direct" else "group"  # the script view has no turns to learn from
    speakers = {message.speaker for message in path if message.kind in ("speech", "whisper", "persona")}
    recipe = Recipe(
        position=0,
        base=archive.head,
        version=views.VERSION,
        view=view,
        model="",
        absent=tuple(
            person.id for person in archive.setup.present if person.human and person.id not in speakers
        ),
        personas=tuple(message.id for message in Personas(path).introductions),
        excerpt=AS_TEXT.excerpt,
    )
    listener = listener_on(path, agent.id)
    read = reader_of(archive.contents)
    request = views.Rendering(_learnable(path, agent), listener, agent, archive.setup, recipe, read).request()
    answered = request.messages[:-1]  # a request ends with what the agent has yet to answer
    return Example(request.system, answered) if answered else None


def examples(archive: Archive, name: str | None) -> list[Example]:
    """Returns an example for each agent who has spoken, or for the one called `name`."""
    agents = archive.setup.agents if name is None else [archive.setup.named(name)]
    path = archive.path()
    found = []
    for agent in agents:
        if agent.human:
            raise InputError(f'"{agent.name}" is a person. Training examples are from an agent\'s side.')
        if example := _example(archive, path, agent):
            found.append(example)
    if not found:
        who = "No agent has spoken" if name is None else f"{agents[0].name} has not spoken"
        raise InputError(f"{who} in this transcript, so there is nothing to train on.")
    return found


def write_openai(archive: Archive, agent: str | None) -> str:
    lines = []
    for example in examples(archive, agent):
        turns = [{"role": "system", "content": example.system}] if example.system else []
        turns += [{"role": turn.role, "content": turn.content} for turn in example.messages]
        lines.append(dumps({"messages": turns}) + "\n")
    return "".join(lines)


def write_sharegpt(archive: Archive, agent: str | None) -> str:
    lines = []
    for example in examples(archive, agent):
        turns = [{"from": "system", "value": example.system}] if example.system else []
        turns += [{"from": _SHAREGPT_SENDERS[turn.role], "value": turn.content} for turn in example.messages]
        lines.append(dumps({"conversations": turns}) + "\n")
    return "".join(lines)
