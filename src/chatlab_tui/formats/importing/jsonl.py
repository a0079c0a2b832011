"""Reading the lines that `chatlab run` and the jsonl export write."""

from chatlab_tui.core.history.archive import Archive
from chatlab_tui.formats.importing.builder import ConversationBuilder, ImportContext
from chatlab_tui.formats.importing.dates import read_date
from chatlab_tui.formats.importing.json_nodes import Node


def is_line(node: Node) -> bool:
    return node.has("speaker", "reason") and node.value.get("type") in ("message", "stop")


def read(lines: list[Node], context: ImportContext) -> list[Archive]:
    context.remark("The jsonl format holds no prompts, models or branches. Export as json to keep those.")
    builders: dict[str, ConversationBuilder] = {}
    messages = [line for line in lines if line.get("type").value != "stop"]
    people = {line.get("speaker").text(): line.get("human").flag() for line in messages}
    for line in messages:
        if not line.has("speaker") or not line.has("text"):
            raise line.error('this message needs a "speaker" and a "text".')
        builder = builders.setdefault(line.get("conversation").text(), ConversationBuilder(context))
        to = line.get("audience")
        names = [node.text() for node in (line.get("speaker"), *to.items())]
        speaker, *audience = (builder.speaker(name, people.get(name, False)) for name in names)
        builder.add(
            speaker,
            line.get("text").text(),
            line,
            read_date(line.get("created"), context),
            audience=None if to.value is None else tuple(audience),
            hidden=line.get("hidden").flag(),
        )
    return [builder.archive() for builder in builders.values()]
