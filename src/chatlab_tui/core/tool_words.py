"""A reply's tools in words, the same on the screen, in the shell and in exports."""

import msgspec

from chatlab_tui.core.tool_types import Source, ToolCall, ToolUse
from chatlab_tui.text import one_line, plural


def outcome(call: ToolCall) -> str:
    """Say how a call stands, or how long its result is."""
    if call.state_words:
        return call.state_words
    if not call.result:
        return "done"
    return plural(call.result.count("\n") + 1, "line")


def gist(call: ToolCall) -> tuple[str, str]:
    """Return the tool's name and what it is given, for a call that is shown on one line."""
    if call.kind:
        return _split_title(call)
    arguments = _arguments(call)
    if len(arguments) == 1:
        _, value = arguments[0]
        return call.name, value
    return call.name, ", ".join(f"{name}: {value}" for name, value in arguments)


def _split_title(call: ToolCall) -> tuple[str, str]:
    """Split the title of a program's own call, such as "Edit a.py", into an action and its object."""
    first_word, _, rest = call.name.partition(" ")
    if call.action in (first_word.lower(), "other"):
        return first_word, rest
    return call.action, call.name


def argument_text(call: ToolCall) -> str:
    """Return one argument a line. Code and other long values keep their own lines, indented."""
    rows = []
    for name, value in _arguments(call):
        if not name:
            rows.append(value)
        elif "\n" in value:
            indented = value.replace("\n", "\n  ")
            rows.append(f"{one_line(name)}:\n  {indented}")
        else:
            rows.append(f"{one_line(name)}: {value}")
    return "\n".join(rows)


def _arguments(call: ToolCall) -> list[tuple[str, str]]:
    """Return each argument's name and text. What is no JSON object comes as it is, without a name."""
    try:
        given = msgspec.json.decode(call.arguments, type=dict[str, object])
        return [(name, _as_text(value)) for name, value in given.items()]
    except (msgspec.DecodeError, RecursionError):
        return [("", call.arguments)]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def call_line(call: ToolCall) -> str:
    name, given = gist(call)
    heading = f"{one_line(name, 80)} {one_line(given, 100)}".rstrip()
    return f"{heading} · {outcome(call)}"


def source_line(number: int, source: Source) -> str:
    return one_line(f"[{number}] {one_line(source.title, 120)} {source.url}")


def footnotes(use: ToolUse) -> list[str]:
    """Return the lines that go below a reply's text: its sources, and the tools that it lacked."""
    sources = [source_line(number, source) for number, source in enumerate(use.sources, 1)]
    return sources + missing_tool_lines(use)


def missing_tool_lines(use: ToolUse) -> list[str]:
    return [one_line(f"Without the tool {problem}") for problem in use.missing]
