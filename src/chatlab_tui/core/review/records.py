"""What a review starts from, and what it reports."""

from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.errors import InputError
from chatlab_tui.text import one_line

Severity = Literal["low", "medium", "high"]
Verdict = Literal["real", "wrong", "unsure"]
State = Literal["confirmed", "disputed", "unchecked", "unlocated"]
Seen = Literal["new", "open", "fixed", "dismissed"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")


class Hunk(Struct, frozen=True):
    old_start: int
    start: int  # the number of its first line in the new file
    text: str  # each line begins with "+", "-" or a space. One string is much quicker to load than a list.

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")


class ChangedFile(Struct, frozen=True, omit_defaults=True, kw_only=True):
    path: str  # from the top of the repository
    status: Literal["changed", "new", "deleted", "renamed"] = "changed"
    old_path: str = ""  # if it was renamed
    hunks: tuple[Hunk, ...] = ()


class Claim(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One wording of a finding, and its place."""

    file: str
    line: int | None = None  # None if the quote is not in the file
    quote: str
    code: str = ""  # the file's own lines that hold the quote
    removed: bool = False  # the change deletes those lines
    severity: Severity
    text: str
    found_by: tuple[str, ...]

    @property
    def place(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class Check(Struct, frozen=True):
    by: str
    verdict: Verdict
    reason: str


class Finding(Struct, frozen=True, omit_defaults=True, kw_only=True):
    id: str = ""
    claims: tuple[Claim, ...]  # the main one, and then those that were merged with it
    checks: tuple[Check, ...] = ()
    seen: Seen = "new"
    reason: str = ""  # why it was dismissed

    @property
    def main(self) -> Claim:
        return self.claims[0]

    @property
    def severity(self) -> Severity:
        return max((claim.severity for claim in self.claims), key=SEVERITIES.index)

    @property
    def found_by(self) -> list[str]:
        return list(dict.fromkeys(name for claim in self.claims for name in claim.found_by))

    def has_verdict(self, verdict: Verdict) -> bool:
        return any(check.verdict == verdict for check in self.checks)

    @property
    def state(self) -> State:
        if self.main.line is None:
            return "unlocated"
        if self.has_verdict("wrong"):
            return "disputed"
        return "confirmed" if self.has_verdict("real") else "unchecked"

    @property
    def is_closed(self) -> bool:
        return self.seen in ("fixed", "dismissed")

    @property
    def counts(self) -> bool:
        """Whether it can fail a gate."""
        return not self.is_closed and self.state != "disputed"


class Subject(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """All that a review depends on. It is stored with the game, so a replay never reads the repository."""

    title: str  # such as "the uncommitted changes"
    files: tuple[ChangedFile, ...] = ()
    texts: dict[str, str] = {}  # by path: whole files after the change. One that is gone is empty.
    left_out: dict[str, str] = {}  # by path: why it needs no review, such as "lock file"
    unreviewed: dict[str, str] = {}  # by path: why it cannot be reviewed, though it should be
    guidance: str = ""  # REVIEW.md
    focus: str = ""
    part_tokens: int = 0  # of the change, in one request
    earlier: tuple[Finding, ...] = ()  # of the last review of this branch
    set_aside: tuple[Finding, ...] = ()  # earlier findings in code that this review does not cover
    dismissed: dict[str, str] = {}  # the reasons, by id
    is_unchanged: bool = False  # the last review was of this very change

    @property
    def problems(self) -> list[str]:
        return [f"{one_line(path)} was not reviewed: {why}." for path, why in self.unreviewed.items()]

    def as_options(self) -> dict[str, Any]:
        options: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return options


def subject_in(options: dict[str, Any]) -> Subject:
    """Return the subject that a review's protocol holds."""
    try:
        subject = msgspec.convert(options, Subject)
    except msgspec.ValidationError:
        subject = None
    if subject is None or not all(finding.claims for finding in subject.earlier + subject.set_aside):
        raise InputError("it has no change to review. Start a review with: chatlab review")
    return subject


class Report(Struct, frozen=True, kw_only=True):
    subject: Subject
    reviewers: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()  # the gravest first, and the closed ones last
    complete: bool = True
    problems: tuple[str, ...] = ()

    def fails(self, severity: Severity) -> list[Finding]:
        """Return the findings that fail a gate at this severity."""
        least = SEVERITIES.index(severity)
        return [f for f in self.findings if f.counts and SEVERITIES.index(f.severity) >= least]


def with_dismissal(finding: Finding, dismissed: dict[str, str]) -> Finding:
    if finding.id in dismissed:
        return replace(finding, seen="dismissed", reason=dismissed[finding.id])
    return finding
