"""A report as Markdown, for a pull request. A model's text never becomes a link, a tag or a mention."""

import re
import textwrap

from chatlab_tui.core.review import wording
from chatlab_tui.core.review.records import Finding, Report
from chatlab_tui.text import fenced, listed, one_line, visible

# A forge turns an address, a @name or a #12 into a link even where it is escaped, but not in code.
_AS_CODE = re.compile(
    r"`(?P<code>[^`]+)`|(?<!\S)(?P<word>[^\s`]*?(?:://|www\.|@\w|#\d)[^\s`]*)", re.IGNORECASE
)
_LINKED = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=@)(?=\w)|(?<=#)(?=\d)", re.IGNORECASE)
_SPECIAL = re.compile(
    r"""
      [\\`*\[\]<>&~|#$]
    | (?<![A-Za-z0-9]) _ | _ (?![A-Za-z0-9])   # inside a word it is no emphasis
    """,
    re.VERBOSE,
)
_LIST_MARK = re.compile(r"^(?:\d+(?=[.)])|(?=[-+=]))")


def _escaped(text: str) -> str:
    # An address that touches a backtick cannot be made code, so a joiner of no width breaks it.
    return _SPECIAL.sub(r"\\\g<0>", _LINKED.sub("\u2060", text))


def _text(text: str) -> str:
    """Return Markdown that shows this text, on one line."""
    line = one_line(text)
    pieces = []
    at = 0
    for match in _AS_CODE.finditer(line):
        pieces.append(_escaped(line[at : match.start()]))
        pieces.append(f"`{match['code'] or match['word']}`")
        at = match.end()
    pieces.append(_escaped(line[at:]))
    return _LIST_MARK.sub(r"\g<0>\\", "".join(pieces))


def _code(text: str) -> str:
    line = one_line(text) or "?"
    if "`" not in line:
        return f"`{line}`"
    ticks = "`" * (max(map(len, re.findall("`+", line))) + 1)
    return f"{ticks} {line} {ticks}"


def finding_as_markdown(finding: Finding) -> str:
    claim = finding.main
    facts = [finding.severity.capitalize(), _code(claim.place), *wording.labels(finding), _code(finding.id)]
    paragraphs = [f"### {' · '.join(facts)}", _text(claim.text)]
    if code := textwrap.dedent(visible(claim.code or claim.quote)):
        paragraphs.append(fenced(code))
    paragraphs.append("\n".join(f"- {_text(remark)}" for remark in wording.remarks(finding)))
    return "\n\n".join(paragraphs)


def _closed_line(finding: Finding) -> str:
    line = f"- {_code(finding.main.place)} · {_code(finding.id)} · {_text(finding.main.text)}"
    return f"{line} (Reason: {_text(finding.reason)})" if finding.reason else line


def as_markdown(report: Report) -> str:
    subject = report.subject
    paragraphs = [wording.summary(report)]
    if report.problems:
        paragraphs.append("\n".join(f"- {_text(problem)}" for problem in report.problems))
    paragraphs += [finding_as_markdown(finding) for finding in report.findings if not finding.is_closed]
    for seen in ("fixed", "dismissed"):
        if closed := [_closed_line(finding) for finding in report.findings if finding.seen == seen]:
            paragraphs += [f"### {seen.capitalize()}", "\n".join(closed)]
    if subject.left_out:
        names = [f"{_code(path)} ({_text(why)})" for path, why in subject.left_out.items()]
        paragraphs.append(f"Left out: {', '.join(names)}.")
    if report.reviewers:
        paragraphs.append(_text(f"A review of {subject.title}, by {listed(report.reviewers)}."))
    return "\n\n".join(paragraphs)
