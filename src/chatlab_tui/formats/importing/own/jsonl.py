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
    return node.has("speaker", "reason") and node.value.get("type") in ("message", "stop")


def read(lines: Iterable[Node], context: ImportContext) -> Iterator[Archive]:
    context.remark("The jsonl format holds no prompts, models or branches. Export as json to keep those.")
    builders: dict[str, ConversationBuilder] = {}
    people, last_lines = dict[str, bool](), dict[str, int]()
    for number, line in _messages(lines):
        people[line.get("speaker").text()] = _has_no_model(line)
        people |= {listener.text(): True for listener in line.get("human_audience").items()}
        last_lines[line.get("conversation").text()] = number
    for number, line in _messages(lines):
        if not line.has("speaker") or not line.has("text"):
            raise line.error('this message needs a "speaker" and a "text".')
        if (name := line.get("conversation").text()) not in builders:
            builders[name] = ConversationBuilder(context)
        builder, to = builders[name], line.get("audience")
        context.skip_fields(line, {"attachments": "attachment"})
        names = [node.text() for node in (line.get("speaker"), *to.items())]
        speaker = builder.speaker(names[0], _has_no_model(line))
        audience = [
            builder.speaker(name, people.get(name, name == context.config.user.name)) for name in names[1:]
        ]
        builder.add(
            speaker,
            line.get("text").text(),
            line,
            read_date(line.get("created"), context),
            audience=None if to.value is None else tuple(audience),
            hidden=line.get("hidden").flag(),
            presence=_presence(line.get("presence"), builder),
        )
        if number == last_lines[name]:
            yield builders.pop(name).archive()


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
