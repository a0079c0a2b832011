"""A reply's tool calls as rows, folded or not, and what goes below its text."""

from collections.abc import Iterator
from functools import lru_cache

from chatlab_tui.core.messages import Generation
from chatlab_tui.core.tool_types import ToolCall
from chatlab_tui.core.tool_words import argument_text, footnotes, gist, outcome
from chatlab_tui.text import looks, one_line
from chatlab_tui.text.lines import Line, cells, clipped, printable, wrapped

_SHOWN = 2000  # characters of each text; the inspector has the rest
_INKS = {"waiting": looks.WARNING | looks.BOLD, "refused": looks.WARNING, "failed": looks.ERROR}


def _block(text: str, width: int, bar: str) -> Iterator[Line]:
    if not text:
        return
    rows = text[:_SHOWN].strip("\n").split("\n")
    if len(text) > _SHOWN:
        rows.append("… the inspector shows the rest")
    for row in rows:
        yield from wrapped(((printable(row.expandtabs(4)), looks.MUTED),), width, ((bar, looks.EDGE),))


@lru_cache(maxsize=256)  # a streaming reply is laid out again at each frame
def _call_lines(call: ToolCall, width: int, unfolded: bool) -> list[Line]:
    tool, arguments = gist(call)
    arrow = "▾" if unfolded else "▸"
    name = f"{arrow} {printable(one_line(tool, 80))}"
    ending = f" · {outcome(call)}"
    brief = ""
    if call.kind or not unfolded:
        brief = f" {printable(one_line(arguments, width))}".rstrip()
    start = clipped(((name, looks.LINK), (brief, looks.MUTED)), max(width - cells(ending), 8))
    lines = [Line(clipped((*start, (ending, _INKS.get(call.state, looks.MUTED))), width))]
    if unfolded:
        lines += _block(argument_text(call), width, "  ")
        lines += _block(call.result, width, "  │ ")
    return lines


def step_lines(reply: Generation | None, width: int, unfolded: bool) -> list[Line]:
    """The rows for what a reply said and called before its final text."""
    if reply is None or reply.tool_use is None:
        return []
    lines: list[Line] = []
    for step in reply.tool_use.steps:
        if unfolded:
            lines += _block(step.text, width, "")
        elif step.text:
            lines.append(Line(clipped(((printable(one_line(step.text, width)), looks.MUTED),), width)))
        for call in step.calls:
            lines += _call_lines(call, width, unfolded)
    return lines


def footnote_lines(reply: Generation | None, width: int) -> Iterator[Line]:
    """The rows for a reply's sources, and then for the warnings about its tools."""
    if reply is None or reply.tool_use is None:
        return
    for number, note in enumerate(footnotes(reply.tool_use)):
        ink = looks.MUTED if number < len(reply.tool_use.sources) else looks.WARNING
        yield from wrapped(((printable(note[:_SHOWN]), ink),), width)
