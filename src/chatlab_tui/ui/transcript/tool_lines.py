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
    rest = ["… the inspector shows the rest"] * (len(text) > _SHOWN)
    for row in (*text[:_SHOWN].strip("\n").split("\n"), *rest) if text else ():
        yield from wrapped(((printable(row.expandtabs(4)), looks.MUTED),), width, ((bar, looks.EDGE),))


@lru_cache(maxsize=256)  # a streaming reply is laid out again at each frame
def _call(call: ToolCall, width: int, unfolded: bool) -> list[Line]:
    tool, given = gist(call)
    name, ending = f"{'▾' if unfolded else '▸'} {printable(one_line(tool, 80))}", f" · {outcome(call)}"
    asked = "" if unfolded and not call.kind else f" {printable(one_line(given, width))}".rstrip()
    start = clipped(((name, looks.LINK), (asked, looks.MUTED)), max(width - cells(ending), 8))
    line = Line(clipped((*start, (ending, _INKS.get(call.state, looks.MUTED))), width))
    if not unfolded:
        return [line]
    return [line, *_block(argument_text(call), width, "  "), *_block(call.result, width, "  │ ")]


def step_lines(reply: Generation | None, width: int, unfolded: bool) -> list[Line]:
    lines: list[Line] = []
    for step in reply.tool_use.steps if reply and reply.tool_use else ():
        if unfolded:
            lines += _block(step.text, width, "")
        elif step.text:
            lines.append(Line(clipped(((printable(one_line(step.text, width)), looks.MUTED),), width)))
        lines += (line for call in step.calls for line in _call(call, width, unfolded))
    return lines


def footnote_lines(reply: Generation | None, width: int) -> Iterator[Line]:
    use = reply.tool_use if reply else None
    for number, note in enumerate(footnotes(use) if use else ()):
        ink = looks.MUTED if use and number < len(use.sources) else looks.WARNING
        yield from wrapped(((printable(note[:_SHOWN]), ink),), width)
