"""A review's books. The referee keeps them as answers come, and the result does the same from the record."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.prompts.trimming import estimate_tokens
from chatlab_tui.core.review import questions
from chatlab_tui.core.review.code import Code
from chatlab_tui.core.review.parts import split_change
from chatlab_tui.core.review.pooling import Pooled, pool, with_ids, without_repeats
from chatlab_tui.core.review.records import (
    SEVERITIES,
    Check,
    Claim,
    Finding,
    Report,
    Subject,
    with_dismissal,
)
from chatlab_tui.text import listed, one_line, plural

Answers = Mapping[str, Mapping[str, Any] | None]  # by the name of each reviewer who was asked
_SMALL_PART = 4000  # tokens
_MOST_IN_BATCH = 40
_TOKENS_PER_CHECK = 250  # a small window has a small reply too, which must hold a check for each finding
_NAMED_PATHS = 3


class Batch(Struct):
    """The findings that one question has checked, each by its label, such as "F1"."""

    findings: dict[str, Pooled] = {}
    texts: dict[str, str] = {}
    tokens: int = 0

    def checkers(self, reviewers: Sequence[str]) -> list[str]:
        """Return those who have something to check in it."""
        needed = {name for pooled in self.findings.values() for name in _checkers(pooled, reviewers)}
        return [name for name in reviewers if name in needed]


def _checkers(pooled: Pooled, reviewers: Sequence[str]) -> list[str]:
    """Nobody checks their own finding, unless there is no one else."""
    return [name for name in reviewers if name not in pooled.finders] or list(reviewers)


def _label(written: object) -> str:
    """Return the label that a checker means. Models write "F1" as "f1", "1" or "Finding 1" too."""
    numbers = re.findall(r"[1-9][0-9]*", str(written))
    if len(numbers) != 1:
        return ""
    return f"F{numbers[0]}"


def _checks_about(batch: Batch, checks: Sequence[Mapping[str, Any]]) -> Sequence[Mapping[str, Any]]:
    """A checker who names a finding that is not there may count in its own way: trust only exact labels."""
    if all(_label(check["id"]) in batch.findings for check in checks):
        return checks
    return [check for check in checks if check["id"].strip().upper() in batch.findings]


class Ledger:
    def __init__(self, subject: Subject, reviewers: Sequence[str]) -> None:
        self.subject = subject
        self.parts, self._problems = split_change(subject)
        self._reviewers = tuple(reviewers)
        self._code = Code(subject)
        self._claims: list[Claim] = []
        self._reviewed_by: dict[int, list[str]] = {}  # by the number of a part
        self._checks: dict[str, list[Check]] = {}  # by label
        self._twins: list[tuple[str, str]] = []  # labels that a check calls the same
        self._batches_done = 0

    def take_findings(self, number: int, answers: Answers, tries: Mapping[str, Sequence[str]]) -> None:
        """Take the answers about one part. Parts are numbered from 1."""
        self._reviewed_by[number] = [name for name, answer in answers.items() if answer is not None]
        for name in self._reviewers:
            claims = questions.claims_of(name, answers.get(name), tries.get(name, ()))
            self._claims += map(self._code.locate, claims)

    @cached_property
    def _pool(self) -> list[Pooled]:
        """Ask for this only once all findings are in."""
        return pool(self._claims, self._code, self.subject)

    @cached_property
    def _labelled(self) -> dict[str, Pooled]:
        to_check = [pooled for pooled in self._pool if pooled.needs_check]
        return {f"F{number}": pooled for number, pooled in enumerate(to_check, 1)}

    @cached_property
    def batches(self) -> list[Batch]:
        """The findings to check. Neighbours go together, because they may be the same."""
        room = self.subject.part_tokens
        most = min(max(room // _TOKENS_PER_CHECK, 2), _MOST_IN_BATCH)
        margin = 4 if room < _SMALL_PART else 12
        batches: list[Batch] = []
        for label, pooled in sorted(self._labelled.items(), key=lambda pair: _position(pair[1].finding)):
            excerpt = self._code.excerpt(pooled.finding.main, margin)
            text = questions.finding_to_check(label, pooled.finding, excerpt, longest=min(room, 4000))
            size = estimate_tokens(text)
            if not batches or len(batches[-1].texts) >= most or batches[-1].tokens + size > room:
                batches.append(Batch())
            batch = batches[-1]
            batch.findings[label] = pooled
            batch.texts[label] = text
            batch.tokens += size
        for batch in batches:
            batch.texts = dict(sorted(batch.texts.items(), key=lambda pair: int(pair[0][1:])))
        return batches

    def take_checks(self, batch: Batch, answers: Answers) -> None:
        self._batches_done += 1
        asked = [name for name in self._reviewers if name in answers]
        for name in asked:
            answer = answers[name]
            if answer is None:
                self._problems.append(f"{name} did not check the findings.")
                continue
            checks = _checks_about(batch, answer["checks"])
            for label, pooled in batch.findings.items():
                given = [check for check in checks if _label(check["id"]) == label]
                if len({check["verdict"] for check in given}) != 1:
                    continue  # it was left out, or the checker contradicts itself
                check = given[0]
                if name in _checkers(pooled, asked):
                    reason = check.get("reason", "").strip()
                    self._checks.setdefault(label, []).append(Check(name, check["verdict"], reason))
                twin = _label(check.get("same_as"))
                if twin in batch.findings:
                    self._twins.append((label, twin))

    def _checked(self, label: str) -> Finding:
        """Return a finding with this review's checks. With none, it keeps those that it had."""
        pooled = self._labelled[label]
        if label not in self._checks:
            return pooled.finding
        finding = replace(pooled.finding, checks=tuple(self._checks[label]))
        is_denied = finding.has_verdict("wrong") and not finding.has_verdict("real")
        if is_denied and not pooled.finders and not self.subject.is_unchanged:
            return replace(finding, seen="fixed")
        return finding

    def _merged(self) -> list[Finding]:
        """Return the checked findings, with those merged that a check calls the same."""
        findings = {label: self._checked(label) for label in self._labelled}
        merged_into: dict[str, str] = {}
        for pair in self._twins:
            labels = set()
            for label in pair:
                while label in merged_into:
                    label = merged_into[label]
                labels.add(label)
            if len(labels) == 1:
                continue
            kept, other = sorted(labels, key=lambda label: _seniority(label, findings[label]))
            if _may_merge(findings[kept], findings[other]):
                findings[kept] = _joined(findings[kept], findings.pop(other))
                merged_into[other] = kept
        return list(findings.values())

    def _gaps(self) -> list[str]:
        """Return a sentence for each thing that should have been reviewed or checked, and was not."""
        gaps = self.subject.problems
        for name in self._reviewers:
            numbers = range(1, len(self.parts) + 1)
            missed = [self.parts[n - 1] for n in numbers if name not in self._reviewed_by.get(n, ())]
            if len(missed) == len(self.parts):
                gaps.append(f"{name} did not review the change.")
            elif missed:
                paths = _some([path for part in missed for path in part.paths])
                gaps.append(f"{name} did not review {len(missed)} of {len(self.parts)} parts, in {paths}.")
        if self._batches_done < len(self.batches):
            gaps.append("Not all findings were checked.")
        return list(dict.fromkeys(gaps + self._problems))

    def report(self, later_dismissals: Mapping[str, str] | None = None) -> Report:
        dismissed = self.subject.dismissed | dict(later_dismissals or {})
        findings = self._merged() + [pooled.finding for pooled in self._pool if not pooled.needs_check]
        findings = [with_dismissal(finding, dismissed) for finding in with_ids(findings, self.subject)]
        gaps = self._gaps()
        return Report(
            subject=self.subject,
            reviewers=self._reviewers,
            findings=tuple(sorted(findings, key=_report_order)),
            complete=not gaps,
            problems=tuple(gaps),
        )


def _position(finding: Finding) -> tuple[str, int]:
    return finding.main.file, finding.main.line or 0


def _report_order(finding: Finding) -> tuple[object, ...]:
    return finding.is_closed, -SEVERITIES.index(finding.severity), not finding.counts, _position(finding)


def _seniority(label: str, finding: Finding) -> tuple[bool, bool, int]:
    """Of two twins, the one that has an id is kept, or else the one that has a line, or else the first."""
    return not finding.id, finding.main.line is None, int(label[1:])


def _may_merge(one: Finding, other: Finding) -> bool:
    """A merge must not let the dispute over one finding take another out of the count."""
    if one.is_closed or other.is_closed:
        return False
    return one.has_verdict("wrong") == other.has_verdict("wrong")


def _joined(kept: Finding, other: Finding) -> Finding:
    claims = without_repeats(kept.claims + other.claims)
    claims.sort(key=lambda claim: claim.line is None)
    return replace(kept, claims=tuple(claims), checks=tuple(dict.fromkeys(kept.checks + other.checks)))


def _some(paths: Sequence[str]) -> str:
    names = [one_line(path) for path in dict.fromkeys(paths)]
    if len(names) > _NAMED_PATHS:
        names = [*names[:_NAMED_PATHS], plural(len(names) - _NAMED_PATHS, "other file")]
    return listed(names)
