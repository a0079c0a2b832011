"""Pooling what the reviewers found with the findings of the last review."""

import hashlib
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.review.code import Code, tokens_of
from chatlab_tui.core.review.records import SEVERITIES, Claim, Finding, Subject, with_dismissal


class Pooled(Struct):
    finding: Finding
    finders: tuple[str, ...] = ()  # those who reported it in this review
    repeated_at: set[object] = set()  # the places at which they did

    @property
    def needs_check(self) -> bool:
        """A disputed finding that nobody has repeated is not argued over again."""
        return not self.finding.is_closed and (bool(self.finders) or self.finding.counts)


def _place(claim: Claim) -> tuple[object, ...]:
    if claim.line is None:
        return claim.file, tokens_of(claim.quote)
    return claim.file, claim.line, claim.removed


def _words(claim: Claim) -> tuple[str, ...]:
    return tuple(claim.text.casefold().split())


def without_repeats(claims: Iterable[Claim]) -> list[Claim]:
    """Merge the claims that have the same place and text."""
    merged: dict[object, Claim] = {}
    for claim in claims:
        key = (_place(claim), _words(claim))
        first = merged.get(key, claim)
        merged[key] = replace(
            first,
            severity=max(first.severity, claim.severity, key=SEVERITIES.index),
            found_by=tuple(dict.fromkeys(first.found_by + claim.found_by)),
        )
    return list(merged.values())


def _followed(finding: Finding, code: Code, subject: Subject) -> Finding:
    """Return an earlier finding as it stands now. It is fixed if all the code that it quotes is gone."""
    claims = [followed for claim in finding.claims if (followed := code.follow(claim))]
    was_located = finding.main.line is not None
    is_gone = was_located and all(claim.line is None for claim in claims)
    if is_gone:
        finding = replace(finding, seen="fixed", reason="")
    else:
        claims.sort(key=lambda claim: claim.line is None)
        finding = replace(finding, claims=tuple(claims), seen="open", reason="")
    return with_dismissal(finding, subject.dismissed)


def _likeness(claim: Claim, finding: Finding) -> float:
    """Return the greatest share of words that the claim has in common with one of the finding's."""
    words = set(_words(claim))
    shares = []
    for other in finding.claims:
        other_words = set(_words(other))
        shares.append(len(words & other_words) / max(len(words | other_words), 1))
    return max(shares)


def _repeated(pooled: Pooled, claim: Claim) -> None:
    """Add a claim to the earlier finding that it repeats. It replaces older rewordings at its place."""
    main, *others = pooled.finding.claims
    if _place(claim) not in pooled.repeated_at:
        others = [other for other in others if _place(other) != _place(claim)]
    claims = without_repeats([main, *others, claim])
    pooled.finding = replace(pooled.finding, claims=tuple(claims))
    pooled.finders += claim.found_by
    pooled.repeated_at.add(_place(claim))


def pool(claims: Sequence[Claim], code: Code, subject: Subject) -> list[Pooled]:
    """Return the new findings in the order of their finders, and then the earlier ones."""
    earlier = [Pooled(_followed(finding, code, subject)) for finding in subject.earlier]
    by_place: dict[object, list[Pooled]] = {}
    for pooled in earlier:
        if pooled.finding.seen != "fixed":
            for claim in pooled.finding.claims:
                by_place.setdefault(_place(claim), []).append(pooled)

    claims = without_repeats(claims)
    matches = []
    for claim in claims:
        for pooled in by_place.get(_place(claim), ()):
            matches.append((_likeness(claim, pooled.finding), claim, pooled))
    matches.sort(key=lambda match: -match[0])

    # Two reviewers may see two defects in one line, so an open finding takes only one new wording there.
    # The rest are new, until a check says otherwise. A dismissal, though, holds however it is reworded.
    matched: set[Claim] = set()
    for likeness, claim, pooled in matches:
        has_room = _place(claim) not in pooled.repeated_at or pooled.finding.seen == "dismissed"
        if claim not in matched and (has_room or likeness == 1):
            _repeated(pooled, claim)
            matched.add(claim)
    new = [Pooled(Finding(claims=(claim,)), claim.found_by) for claim in claims if claim not in matched]
    return new + earlier


def with_ids(findings: Sequence[Finding], subject: Subject) -> list[Finding]:
    """Give each new finding its id, which comes from its file and quote. Twins are numbered."""
    taken = {finding.id for finding in subject.earlier + subject.set_aside}
    named = []
    for finding in sorted(findings, key=lambda f: (f.main.file, f.main.line or 0, f.main.text)):
        if not finding.id:
            claim = finding.main
            stem = hashlib.sha256(f"{claim.file}\0{tokens_of(claim.quote)}".encode()).hexdigest()[:8]
            name = stem
            number = 1
            while name in taken:
                number += 1
                name = f"{stem}-{number}"
            taken.add(name)
            finding = replace(finding, id=name)
        named.append(finding)
    return named
