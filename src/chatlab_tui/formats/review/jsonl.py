"""A review's findings as JSON objects. Every key is always there."""

from typing import Any

from msgspec.structs import asdict

from chatlab_tui.core.review.records import Claim, Finding, Report


def _claim_fields(claim: Claim) -> dict[str, Any]:
    return {
        "file": claim.file,
        "line": claim.line,
        "quote": claim.quote,
        "code": claim.code or None,
        "removed": claim.removed,
        "severity": claim.severity,
        "text": claim.text,
        "found_by": list(claim.found_by),
    }


def finding_fields(finding: Finding) -> dict[str, Any]:
    return {
        "type": "finding",
        "id": finding.id,
        **_claim_fields(finding.main),
        "severity": finding.severity,
        "found_by": finding.found_by,
        "checks": [asdict(check) for check in finding.checks],
        "state": finding.state,
        "seen": finding.seen,
        "also": [_claim_fields(claim) for claim in finding.claims[1:]],
        "dismissed_because": finding.reason or None,
    }


def left_out_fields(report: Report) -> list[dict[str, str]]:
    return [{"file": path, "reason": why} for path, why in report.subject.left_out.items()]
