"""OpenAI's chat messages."""

from chatlab_tui.core.changes import Archive
from chatlab_tui.formats.json_text import dumps
from chatlab_tui.formats.training import examples


def write(archive: Archive, agent: str | None) -> str:
    lines = []
    for example in examples(archive, agent):
        system = [{"role": "system", "content": example.system}] if example.system else []
        lines.append(dumps({"messages": [*system, *example.turns]}) + "\n")
    return "".join(lines)
