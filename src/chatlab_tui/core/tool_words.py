"""A reply's tools in words, the same on the screen, in the shell and in exports."""

import msgspec

from chatlab_tui.core.tool_types import Source, ToolCall, ToolUse
from chatlab_tui.text import one_line, plural


def outcome(call: ToolCall) -> str:
    lines = call.result.count("\n") + 1 if call.result else 0
    return call.state_words or (plural(lines, "line") if lines else "done")


def gist(call: ToolCall) -> tuple[str, str]:
    """For one line: the tool, and what it is given. A program's title says that already."""
    if call.kind:
        first, _, rest = call.name.partition(" ")
        return (first, rest) if call.deed in (first.lower(), "other") else (call.deed, call.name)
    pairs = _arguments(call)
    return call.name, ", ".join(f"{key}: {value}" if len(pairs) > 1 else value for key, value in pairs)


def argument_text(call: ToolCall) -> str:
    """One argument a line. Code and other long values keep their own lines, indented."""
    rows = []
    for key, value in _arguments(call):
        block = f"\n{value}".replace("\n", "\n  ") if "\n" in value else f" {value}"
        rows.append(f"{one_line(key)}:{block}" if key else value)
    return "\n".join(rows)


def _arguments(call: ToolCall) -> list[tuple[str, str]]:
    """What is no JSON object comes as it is, without a name."""
    try:
        given = msgspec.json.decode(call.arguments, type=dict[str, object])
        return [(k, v if isinstance(v, str) else msgspec.json.encode(v).decode()) for k, v in given.items()]
    except (msgspec.DecodeError, RecursionError):
        return [("", call.arguments)]


def call_line(call: ToolCall) -> str:
    name, given = gist(call)
    return f"{one_line(name, 80)} {one_line(given, 100)}".rstrip() + f" · {outcome(call)}"


def source_line(number: int, source: Source) -> str:
    return one_line(f"[{number}] {one_line(source.title, 120)} {source.url}")


def footnotes(use: ToolUse) -> list[str]:
    """What goes below the reply's text: its sources, and the tools that it lacked."""
    sources = [source_line(number, source) for number, source in enumerate(use.sources, 1)]
    return [*sources, *(one_line(f"Without the tool {problem}") for problem in use.missing)]
