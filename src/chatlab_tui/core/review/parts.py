"""Cutting a change into parts that each fit a request."""

from msgspec import Struct

from chatlab_tui.core.prompts.trimming import estimate_tokens
from chatlab_tui.core.review.code import changed_rows
from chatlab_tui.core.review.records import ChangedFile, Subject
from chatlab_tui.text import fenced, one_line

_FRAME_TOKENS = 8  # of the fence around a file's lines


class Part(Struct):
    paths: list[str] = []
    blocks: list[str] = []
    tokens: int = 0

    @property
    def text(self) -> str:
        return "\n\n".join(self.blocks)


def _heading(file: ChangedFile) -> str:
    heading = f"File: {file.path}"
    if file.status == "renamed":
        heading += f" (renamed from {file.old_path})"
    elif file.status != "changed":
        heading += f" ({file.status})"
    return one_line(heading)


def _blocks(file: ChangedFile, most_tokens: int, problems: list[str]) -> list[str]:
    """Return the file's diff under its name, in as few pieces as fit."""
    heading = _heading(file)
    room = most_tokens - estimate_tokens(heading) - _FRAME_TOKENS
    rows = changed_rows(file)
    if not rows:
        return [f"{heading}\nNone of its lines have changed."]
    whole = "\n".join(map(str, rows))
    if estimate_tokens(whole) <= room:
        return [f"{heading}\n{fenced(whole)}"]

    pieces: list[list[str]] = [[]]
    used = 0
    for row in rows:
        line = str(row)
        size = estimate_tokens(line)
        if size > room:
            if row.sign != " ":
                problems.append(f"Line {row.number} of {one_line(file.path)} is too long to be reviewed.")
            line = f"{row.number} {row.sign} (This line is too long to show.)"
            size = estimate_tokens(line)
        if used + size > room and pieces[-1]:
            pieces.append([])
            used = 0
        pieces[-1].append(line)
        used += size
    return [heading + "\n" + fenced("\n".join(lines)) for lines in pieces]


def split_change(subject: Subject) -> tuple[list[Part], list[str]]:
    """Return the parts, and a sentence for each line that fits in none. A file is cut only if it must be."""
    parts: list[Part] = []
    problems: list[str] = []
    for file in subject.files:
        for block in _blocks(file, subject.part_tokens, problems):
            size = estimate_tokens(block)
            if not parts or parts[-1].tokens + size > subject.part_tokens:
                parts.append(Part())
            part = parts[-1]
            part.blocks.append(block)
            part.tokens += size
            if file.path not in part.paths:
                part.paths.append(file.path)
    return parts, problems
