"""A review as SARIF 2.1.0, which code scanning services take."""

import json
import os
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from chatlab_tui.core.review import wording
from chatlab_tui.core.review.records import Claim, Finding, Report
from chatlab_tui.files.reading import name_on_disk
from chatlab_tui.formats.review.jsonl import finding_fields, left_out_fields
from chatlab_tui.text import visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RULE = {"id": "review", "name": "Review", "shortDescription": {"text": "A defect that a reviewer reported"}}
_LEVELS = {"high": "error", "medium": "warning", "low": "note"}


def _message(text: str) -> dict[str, str]:
    """Even in SARIF's plain text, brackets make a link and braces a placeholder."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text))
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}


def _location(claim: Claim) -> dict[str, Any]:
    # The file of a quote that was not found is a model's word, and must not lead out of the repository.
    parts = [part for part in name_on_disk(claim.file).split("/") if part not in ("", ".", "..")]
    uri = quote(os.fsencode("/".join(parts))) or "."
    place: dict[str, Any] = {"artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"}}
    if claim.line is not None and claim.removed:
        place["region"] = {"startLine": claim.line}
    elif claim.line is not None:
        last = claim.line + claim.code.count("\n")
        place["region"] = {"startLine": claim.line, "endLine": last, "snippet": {"text": claim.code}}
    return {"physicalLocation": place}


def _result(finding: Finding) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": _RULE["id"],
        "level": "note" if finding.state == "disputed" else _LEVELS[finding.severity],
        "message": _message("\n".join([finding.main.text, *wording.remarks(finding)])),
        "locations": [_location(finding.main)],
        "partialFingerprints": {"chatlab/v1": finding.id},
        "baselineState": "new" if finding.seen == "new" else "unchanged",
        "properties": {
            "id": finding.id,
            "severity": finding.severity,
            "state": finding.state,
            "seen": finding.seen,
        },
    }
    if finding.seen == "dismissed":
        justification = visible(finding.reason) or "Dismissed in chatlab."
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": justification}]
    return result


def as_sarif(report: Report) -> str:
    """A fixed finding is no result, because a service closes an alert when its result is missing."""
    notifications = [{"level": "error", "message": _message(problem)} for problem in report.problems]
    run = {
        "tool": {"driver": {"name": "chatlab", "version": version("chatlab-tui"), "rules": [_RULE]}},
        "invocations": [
            {"executionSuccessful": report.complete, "toolExecutionNotifications": notifications}
        ],
        "results": [_result(finding) for finding in report.findings if finding.seen != "fixed"],
        "properties": {
            "fixed": [finding_fields(finding) for finding in report.findings if finding.seen == "fixed"],
            "leftOut": left_out_fields(report),
        },
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
