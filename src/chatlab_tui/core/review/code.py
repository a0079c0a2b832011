"""The code under review, and finding a quote in it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.review.records import ChangedFile, Claim, Hunk, Subject

_TOKEN = re.compile(r"[A-Za-z0-9_]+|\S")
_FENCE = re.compile(r"^\s*```.*$", re.MULTILINE)
# What a model may copy from in front of the code: a line's number, the sign of a diff, or both.
_MARGIN = re.compile(r"^[ \t]*(?:\d+[ \t:|]+[+-]?|[+-])", re.MULTILINE)
_REMOVED_LINE = re.compile(r"^[ \t]*(?:\d+ )?-.*$", re.MULTILINE)


class Row(Struct, frozen=True, gc=False):
    """A line of a file. A removed line has the number of the line that now stands in its place."""

    number: int
    sign: str  # "+", "-" or a space
    text: str

    def __str__(self) -> str:
        if self is GAP:
            return self.text
        return f"{self.number} {self.sign} {self.text}"


GAP = Row(0, " ", "⋮")  # between two hunks


def tokens_of(text: str) -> str:
    """Return the form in which code is compared: its spacing does not count, and a word is never split."""
    return "".join([token + "\0" for token in _TOKEN.findall(text)])


def rows_of(hunk: Hunk, is_deleted: bool = False) -> list[Row]:
    """The lines of a deleted file keep their old numbers."""
    rows = []
    number = hunk.old_start if is_deleted else hunk.start
    for line in hunk.lines:
        rows.append(Row(number, line[:1], line[1:]))
        if is_deleted or not line.startswith("-"):
            number += 1
    return rows


def changed_rows(file: ChangedFile) -> list[Row]:
    """Return the rows of all the file's hunks."""
    rows: list[Row] = []
    for hunk in file.hunks:
        if rows:
            rows.append(GAP)
        rows += rows_of(hunk, file.status == "deleted")
    return rows


class _Side:
    """A file before or after the change, ready to be searched."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = list(rows)
        # The search is made without spaces, since splitting every line into tokens would be slow.
        pieces = ["".join(row.text.split()) for row in self._rows]
        self._ends = list(accumulate(map(len, pieces)))
        self._text = "".join(pieces)

    def find(self, tokens: str) -> list[list[Row]]:
        """Return the rows of each place that holds these tokens."""
        wanted = tokens.replace("\0", "")
        places = []
        at = self._text.find(wanted) if wanted else -1
        while at >= 0:
            first = bisect_right(self._ends, at)
            last = bisect_right(self._ends, at + len(wanted) - 1)
            rows = self._rows[first : last + 1]
            if _holds("\n".join(row.text for row in rows), tokens):
                places.append(rows)
            at = self._text.find(wanted, self._ends[first])  # one place for each line is enough
        return places


def _holds(text: str, tokens: str) -> bool:
    return "\0" + tokens in "\0" + tokens_of(text)


class _File:
    def __init__(self, change: ChangedFile | None, text: str | None) -> None:
        """Without its `text`, only the lines in the diff are known."""
        self._change = change
        self._text = text

    @cached_property
    def rows(self) -> list[Row]:
        """The whole file, with the removed lines where they stood."""
        if not self._text:
            return changed_rows(self._change) if self._change else []
        lines = self._text.removesuffix("\n").split("\n")
        rows: list[Row] = []
        done = 0  # lines of the new file
        for hunk in self._change.hunks if self._change else ():
            rows += _unchanged(lines, done, hunk.start - 1)
            rows += rows_of(hunk)
            done = hunk.start - 1 + len([line for line in hunk.lines if not line.startswith("-")])
        return rows + _unchanged(lines, done, len(lines))

    @cached_property
    def after(self) -> _Side:
        return _Side(row for row in self.rows if row.sign != "-")

    @cached_property
    def before(self) -> _Side:
        return _Side(row for row in self.rows if row.sign != "+")


def _unchanged(lines: Sequence[str], start: int, end: int) -> list[Row]:
    return [Row(number, " ", text) for number, text in enumerate(lines[start : max(end, 0)], start + 1)]


def _readings(quote: str) -> list[str]:
    """Return the tokens of a quote as it is, and then without what a model may have put around the code."""
    bare = _FENCE.sub("", quote).strip().strip("`")
    texts = [quote, bare, _MARGIN.sub("", bare), _MARGIN.sub("", _REMOVED_LINE.sub("", bare))]
    readings = [tokens_of(text) for text in texts]
    return [tokens for tokens in dict.fromkeys(readings) if tokens]


def _best_place(places: list[list[Row]], hint: int | None) -> list[Row]:
    """Choose between repeats: the nearest to the model's number, or else one that the change touches."""

    def remoteness(rows: list[Row]) -> tuple[int, bool]:
        distance = 0 if hint is None else abs(rows[0].number - hint)
        return distance, all(row.sign == " " for row in rows)

    return min(places, key=remoteness)


class Code:
    """The files that are stored with a review."""

    def __init__(self, subject: Subject) -> None:
        changes = {file.path: file for file in subject.files}
        self._texts = subject.texts
        self._changed = list(changes)
        self._renamed = {file.old_path: file.path for file in subject.files if file.old_path}
        self._files = {
            path: _File(changes.get(path), self._texts.get(path)) for path in changes | self._texts
        }

    def _path_for(self, name: str) -> str:
        """Return the file that a model means. It may write "b/x.py", a whole path, or the name alone."""
        if name in self._files:
            return name
        if name in self._renamed:
            return self._renamed[name]
        holders = [path for path in self._files if name.endswith(f"/{path}")]
        if holders:
            return max(holders, key=len)
        endings = [path for path in self._files if path.endswith(f"/{name}")]
        return endings[0] if len(endings) == 1 else name

    def _placed(self, claim: Claim, path: str, may_be_removed: bool) -> Claim | None:
        file = self._files.get(path)
        if file is None:
            return None
        for tokens in _readings(claim.quote):
            places = file.after.find(tokens)
            is_removed = may_be_removed and not places
            if is_removed:
                places = file.before.find(tokens)
            if places:
                rows = _best_place(places, claim.line)
                code = "\n".join(row.text for row in rows)
                return replace(claim, file=path, line=max(rows[0].number, 1), code=code, removed=is_removed)
        return None

    def locate(self, claim: Claim) -> Claim:
        """Give a reviewer's claim its true line. Its own number only chooses between repeats."""
        path = self._path_for(claim.file)
        return self._placed(claim, path, may_be_removed=True) or replace(claim, file=path, line=None)

    def follow(self, claim: Claim) -> Claim | None:
        """Return an earlier claim where its code is now, or None if that code is surely gone."""
        path = self._renamed.get(claim.file, claim.file)
        was_there = claim.line is not None and not claim.removed
        if placed := self._placed(claim, path, may_be_removed=not was_there):
            return placed
        if not was_there or path not in self._texts:
            return replace(claim, file=path)
        if not self._texts[path]:  # the file may have been moved without git's knowing
            for other in self._changed:
                if placed := self._placed(claim, other, may_be_removed=False):
                    return placed
        return None

    def excerpt(self, claim: Claim, margin: int) -> list[Row]:
        """Return a claim's code, with this many rows on each side. It is empty if that is not known."""
        file = self._files.get(claim.file)
        if file is None or claim.line is None:
            return []
        last = claim.line + claim.code.count("\n")
        inside = [index for index, row in enumerate(file.rows) if claim.line <= row.number <= last]
        if not inside:
            return []
        return file.rows[max(inside[0] - margin, 0) : inside[-1] + margin + 1]


def holds_quote(text: str, quote: str) -> bool:
    return any(_holds(text, tokens) for tokens in _readings(quote))
