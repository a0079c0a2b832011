"""A reply's tools in words, the same on the screen, in the shell and in exports."""

from chatlab_tui.core.tool_types import Source, ToolCall, ToolUse
from chatlab_tui.text import one_line, plural


def outcome(call: ToolCall) -> str:
    lines = call.result.count("\n") + 1 if call.result else 0
    return call.state_words or (plural(lines, "line") if lines else "done")


def call_line(call: ToolCall) -> str:
    return f"{one_line(call.name, 80)} {one_line(call.arguments, 100)}".rstrip() + f" · {outcome(call)}"


def source_line(number: int, source: Source) -> str:
    return one_line(f"[{number}] {one_line(source.title, 120)} {source.url}")


def footnotes(use: ToolUse) -> list[str]:
    """What goes below the reply's text: its sources, and the tools that it lacked."""
    sources = [source_line(number, source) for number, source in enumerate(use.sources, 1)]
    return [*sources, *(one_line(f"Without {problem}") for problem in use.missing)]
