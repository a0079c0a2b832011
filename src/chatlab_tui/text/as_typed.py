"""Which text is not Markdown. People paste diffs, logs and source, whose signs Markdown would eat."""

import re
from collections.abc import Iterator

_DIFF = re.compile(r"^(?:diff --git |@@ -\d+(?:,\d+)? \+\d)", re.MULTILINE)
FENCE = re.compile(r"(`{3,})[^`\n]*$")  # only at the very start of a line: in a diff, a sign comes first


def is_as_typed(text: str, by_human: bool) -> bool:
    """Whether the text is shown as it was typed, with no markup but its fenced code."""
    return by_human or ("```" not in text and has_diff(text))


def has_diff(text: str) -> bool:
    return ("@@ -" in text or "diff --git" in text) and bool(_DIFF.search(text))


def parts(text: str) -> Iterator[tuple[str | None, str]]:
    """Yields the prose and the code of such a text in turn. Code has a language, and prose has None."""
    lines: list[str] = []
    open_fence = ""  # the backticks that opened the present block of code
    language = None
    for line in text.split("\n"):
        if open_fence and _closes(line, open_fence):
            yield language, "\n".join(lines)
            lines = []
            open_fence = ""
            language = None
        elif not open_fence and (fence := FENCE.match(line)):
            yield None, "\n".join(lines).strip("\n")
            lines = []
            open_fence = fence[1]
            language = line.lstrip("`").strip()
        else:
            lines.append(line)
    yield language, "\n".join(lines).strip("\n")


def _closes(line: str, fence: str) -> bool:
    marks = line.rstrip()
    return marks.startswith(fence) and not marks.strip("`")
