"""A reply's tools in words, the same on the screen, in the shell and in exports."""

import json

from chatlab_tui.core.tool_types import Source, ToolCall, ToolUse
from chatlab_tui.text import one_line, plural, well_formed


def outcome(call: ToolCall) -> str:
    lines = call.result.count("\n") + 1 if call.result else 0
    return call.state_words or (plural(lines, "line") if lines else "done")


def gist(call: ToolCall) -> tuple[str, str]:
    """For one line: the tool, and what it is given. A program's title says that already."""
    if call.kind:
        first, _, rest = call.name.partition(" ")
        return (first, rest) if call.deed in (first.lower(), "other") else (call.deed, call.name)
    try:
        given = json.loads(call.arguments)
        words = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in given.items()}
    except (ValueError, AttributeError, RecursionError):
        return call.name, call.arguments
    return call.name, well_formed(", ".join(f"{k}: {v}" if len(words) > 1 else v for k, v in words.items()))


def call_line(call: ToolCall) -> str:
    name, given = gist(call)
    return f"{one_line(name, 80)} {one_line(given, 100)}".rstrip() + f" · {outcome(call)}"


def source_line(number: int, source: Source) -> str:
    return one_line(f"[{number}] {one_line(source.title, 120)} {source.url}")


def footnotes(use: ToolUse) -> list[str]:
    """What goes below the reply's text: its sources, and the tools that it lacked."""
    sources = [source_line(number, source) for number, source in enumerate(use.sources, 1)]
    return [*sources, *(one_line(f"Without {problem}") for problem in use.missing)]
