"""Which text is not Markdown. People paste diffs, logs and source, whose signs Markdown would eat."""

import re
from collections.abc import Iterator

_DIFF = re.compile(r"^(?:diff --git |@@ -\d+(?:,\d+)? \+\d)", re.MULTILINE)
FENCE = re.compile(r"(`{3,})[^`\n]*$")  # only at the very start of a line: in a diff, a sign comes first


def is_as_typed(text: str, by_human: bool) -> bool:
    """Such a text keeps its fenced code, and has no other markup."""
    return by_human or ("```" not in text and has_diff(text))


def has_diff(text: str) -> bool:
    return ("@@ -" in text or "diff --git" in text) and bool(_DIFF.search(text))


def parts(text: str) -> Iterator[tuple[str | None, str]]:
    """Each stretch of such a text, with the language of its fence, or None if it has no fence."""
    lines, marks, language = list[str](), "", None
    for line in text.split("\n"):
        if marks and line.rstrip().startswith(marks) and not line.rstrip().strip("`"):
            yield language, "\n".join(lines)
            lines, marks, language = [], "", None
        elif not marks and (fence := FENCE.match(line)):
            yield None, "\n".join(lines).strip("\n")
            lines, marks, language = [], fence[1], line.lstrip("`").strip()
        else:
            lines.append(line)
    yield language, "\n".join(lines).strip("\n")
