"""ShareGPT records."""

from chatlab_tui.core.changes import Archive
from chatlab_tui.formats.json_text import dumps
from chatlab_tui.formats.training import examples

_SENDERS = {"user": "human", "assistant": "gpt"}


def write(archive: Archive, agent: str | None) -> str:
    lines = []
    for example in examples(archive, agent):
        turns = [{"from": "system", "value": example.system}] if example.system else []
        turns += [{"from": _SENDERS[turn.role], "value": turn.content} for turn in example.turns]
        lines.append(dumps({"conversations": turns}) + "\n")
    return "".join(lines)
