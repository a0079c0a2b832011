"""How a protocol's result is set off: a double rule above it, and what went wrong below."""

from chatlab_tui.core.messages import Message
from chatlab_tui.core.results.parts import Result
from chatlab_tui.text import looks, one_line, plural
from chatlab_tui.text.lines import Line, clipped, printable, span_cells, wrapped

_MOST_PROBLEMS = 5


def carries_output(message: Message, result: Result) -> bool:
    """Whether this card shows the output. A game's end does, unless the output is the reply just above it."""
    if message.kind == "move":
        return True
    return [shown.id for shown in result.messages] != [message.parent]


def text_with_output(end: Message, result: Result) -> str:
    """The text of a card that carries the output."""
    is_own_text = [shown.id for shown in result.messages] == [end.id]
    if result.output is None or is_own_text:
        return end.text
    return result.output


def result_rule(result: Result, width: int) -> list[Line]:
    if result.complete:
        title = "Result"
        ink = looks.SPEAKER
    else:
        title = "No result" if result.output is None else "Incomplete result"
        ink = looks.WARNING
    spans = clipped((("══", ink), (f" {title} ", ink | looks.BOLD | looks.REVERSE)), width)
    return [Line((*spans, ("═" * (width - span_cells(spans)), ink)))]


def problem_lines(result: Result, width: int) -> list[Line]:
    problems = list(result.problems[-_MOST_PROBLEMS:])
    if earlier := len(result.problems) - len(problems):
        problems.insert(0, f"After {plural(earlier, 'earlier problem')}:")
    lines = []
    for problem in problems:
        text = printable(one_line(problem, 500))
        lines += wrapped(
            ((text, looks.WARNING | looks.ITALIC),), width, (("! ", looks.WARNING | looks.BOLD),)
        )
    return lines
