"""A conversation from each agent's side, as the training formats need it."""

from msgspec import Struct

from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.hearing import listener_on
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import views
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.requests import RequestMessage
from chatlab_tui.formats.json_text import dumps


class Example(Struct, frozen=True):
    """Roles alternate, from `user` to `assistant`, and no turn is blank."""

    system: str
    messages: tuple[RequestMessage, ...]


def _learnable(path: list[Message], agent: Speaker) -> list[Message]:
    """Leaves out the agent's own replies that did not end well, unless a person has edited them."""
    return [m for m in path if m.speaker != agent.id or m.status == "complete" or m.edited]


def examples(archive: Archive, name: str | None) -> list[Example]:
    """One for each agent who has spoken, or for the one called `name`."""
    setup, path = archive.setup, archive.path()
    agents = setup.agents if name is None else [setup.named(name)]
    found, read = [], reader_of(archive.contents)
    for agent in agents:
        if agent.human:
            raise InputError(f'"{agent.name}" is a person. Training examples are from an agent\'s side.')
        # The script view has no assistant turns to learn from.
        view = agent.view if agent.view == "direct" else None
        recipe = Recipe(position=0, base=archive.head, version=views.VERSION, view=view or "group", model="")
        listener = listener_on(path, agent.id)
        request = views.Rendering(_learnable(path, agent), listener, agent, setup, recipe, read).request()
        # A request ends with what the agent has yet to answer.
        if answered := request.messages[:-1]:
            found.append(Example(request.system, answered))
    if not found:
        who = "No agent has spoken" if name is None else f"{agents[0].name} has not spoken"
        raise InputError(f"{who} in this transcript, so there is nothing to train on.")
    return found


def write_openai(archive: Archive, agent: str | None) -> str:
    lines = []
    for example in examples(archive, agent):
        system = [{"role": "system", "content": example.system}] if example.system else []
        lines.append(
            dumps({"messages": system + [{"role": m.role, "content": m.content} for m in example.messages]})
            + "\n"
        )
    return "".join(lines)


_SENDERS = {"user": "human", "assistant": "gpt"}


def write_sharegpt(archive: Archive, agent: str | None) -> str:
    lines = []
    for example in examples(archive, agent):
        turns = [{"from": "system", "value": example.system}] if example.system else []
        turns += [{"from": _SENDERS[turn.role], "value": turn.content} for turn in example.messages]
        lines.append(dumps({"conversations": turns}) + "\n")
    return "".join(lines)
