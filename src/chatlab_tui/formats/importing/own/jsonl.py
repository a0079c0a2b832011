"""Reading the lines that `chatlab run` and the jsonl export write."""

from collections.abc import Iterable, Iterator

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.changes import patched
from chatlab_tui.core.messages import Presence
from chatlab_tui.formats.importing.building.builder import ConversationBuilder
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.building.dates import read_date
from chatlab_tui.formats.importing.containers.json_nodes import Node


def is_line(node: Node) -> bool:
    return node.has("speaker", "reason") and node.get("type").value in ("message", "stop")


def read(lines: Iterable[Node], context: ImportContext) -> Iterator[Archive]:
    context.remark("The jsonl format holds no prompts, models or branches. Export as json to keep those.")
    # A first reading learns who is a person, and on which line each conversation ends.
    is_human: dict[str, bool] = {}
    last_lines: dict[str, int] = {}
    for number, line in _messages(lines):
        is_human[line.get("speaker").text()] = _has_no_model(line)
        for listener in line.get("human_audience").items():
            is_human[listener.text()] = True
        last_lines[line.get("conversation").text()] = number

    builders: dict[str, ConversationBuilder] = {}
    for number, line in _messages(lines):
        conversation = line.get("conversation").text()
        if conversation not in builders:
            builders[conversation] = ConversationBuilder(context)
        _add_line(builders[conversation], line, is_human, context)
        if number == last_lines[conversation]:
            yield builders.pop(conversation).archive()


def _add_line(
    builder: ConversationBuilder, line: Node, is_human: dict[str, bool], context: ImportContext
) -> None:
    if not line.has("speaker") or not line.has("text"):
        raise line.error('this message needs a "speaker" and a "text".')
    context.skip_fields(line, {"attachments": "attachment"})
    speaker = builder.speaker(line.get("speaker").text(), _has_no_model(line))
    listeners = []
    for listener in line.get("audience").items():
        name = listener.text()
        listeners.append(builder.speaker(name, is_human.get(name, name == context.config.user.name)))
    person = line.get("played_by").text()
    builder.add(
        speaker,
        line.get("text").text(),
        line,
        read_date(line.get("created"), context),
        audience=None if line.get("audience").value is None else tuple(listeners),
        hidden=line.get("hidden").flag(),
        presence=_presence(line.get("presence"), builder),
        narration=line.get("narration").flag(),
        chat=line.get("aside").value == "chat",
        played_by=builder.speaker(person, True) if person else "",
    )


def _presence(node: Node, builder: ConversationBuilder) -> Presence | None:
    if node.value is None:
        return None
    agents = [builder.speaker(name.text(), False) for name in node.get("agents").items()]
    with node.locating_errors():
        return patched(Presence("away"), {"change": node.get("change").text(), "agents": agents})


def _has_no_model(line: Node) -> bool:
    """A game's referee comes in as a narrator, since the game itself does not."""
    return line.get("human").flag() or line.get("referee").value is not None


def _messages(lines: Iterable[Node]) -> Iterator[tuple[int, Node]]:
    return enumerate(line for line in lines if line.get("type").value != "stop")
