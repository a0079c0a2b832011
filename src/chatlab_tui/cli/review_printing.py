"""What `chatlab review` prints: the report to standard output, and its progress to standard error."""

import json
import os
import shutil
import sys
import textwrap
from typing import Any

import click
from msgspec.structs import replace

from chatlab_tui.app.reader import ConversationReader
from chatlab_tui.cli.answers import OutputPrinter
from chatlab_tui.cli.output import say
from chatlab_tui.core.events import Run, RunStopped
from chatlab_tui.core.messages import Message
from chatlab_tui.core.results.parts import Result
from chatlab_tui.core.review import wording
from chatlab_tui.core.review.records import Finding, Report
from chatlab_tui.core.usage import Spend
from chatlab_tui.formats.export.jsonl import stop_fields
from chatlab_tui.formats.review.jsonl import finding_fields, left_out_fields
from chatlab_tui.text import one_line, visible

_COLORS = {"high": "red", "medium": "yellow", "low": "cyan"}
_WIDEST = 110


def _wrapped(text: str, width: int | None) -> str:
    """Each of a model's texts stands behind a mark, so that it cannot pass for a line of the report."""
    line = one_line(text)
    if width is None:
        return f"  · {line}"
    return textwrap.fill(line, width, initial_indent="  · ", subsequent_indent="    ", break_on_hyphens=False)


def _code_lines(finding: Finding) -> list[str]:
    claim = finding.main
    lines = textwrap.dedent(visible(claim.code or claim.quote)).split("\n")
    if claim.line is None or claim.removed:
        margin = "-" if claim.removed else "?"
        return [f"  {margin} │ {line}" for line in lines]
    digits = len(str(claim.line + len(lines) - 1))
    return [f"  {number:>{digits}} │ {line}" for number, line in enumerate(lines, claim.line)]


def _finding_text(finding: Finding, width: int | None) -> str:
    place = one_line(finding.main.place)
    facts = f"{', '.join(wording.labels(finding))} · {finding.id}"
    if finding.is_closed:
        lines = [click.style(f"{place}  {facts}", dim=True), _wrapped(finding.main.text, width)]
        if finding.reason:
            lines.append(_wrapped(f"Dismissed: {finding.reason}", width))
        return "\n".join(lines)
    severity = click.style(finding.severity.upper(), fg=_COLORS[finding.severity], bold=True)
    lines = [f"{severity}  {click.style(place, bold=True)}  {facts}", *_code_lines(finding)]
    lines.append(_wrapped(finding.main.text, width))
    lines += [click.style(_wrapped(remark, width), dim=True) for remark in wording.remarks(finding)]
    return "\n".join(lines)


def _print_text(report: Report) -> None:
    on_terminal = sys.stdout.isatty()
    width = min(max(shutil.get_terminal_size().columns, 30), _WIDEST) if on_terminal else None
    paragraphs = [_finding_text(finding, width) for finding in report.findings]
    if left_out := report.subject.left_out:
        paragraphs.append("\n".join(f"Left out: {one_line(path)} ({why})" for path, why in left_out.items()))
    paragraphs.append(wording.summary(report))
    text = "\n\n".join(paragraphs) + "\n"
    if not on_terminal or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        text = click.unstyle(text)
    sys.stdout.buffer.write(text.encode())  # not `say`, which would show the colours' codes as pictures
    sys.stdout.buffer.flush()


def print_report(result: Result, form: str, stop: dict[str, Any] | None = None) -> None:
    """`stop` is the last line of `jsonl`. Without it, nothing was run."""
    report = result.review
    assert report
    if form == "text":
        _print_text(report)
    elif form == "md":
        say(result.output or "")
    elif form == "sarif":
        from chatlab_tui.formats.review.sarif import as_sarif

        say(as_sarif(report))
    else:
        if stop is None:
            stop = stop_fields(
                RunStopped("done", wording.summary(report), Run(turns=0)), result, None, Spend()
            )
        for finding in report.findings:
            say(json.dumps(finding_fields(finding)))
        say(json.dumps(stop | {"left_out": left_out_fields(report)}))


class ReviewPrinter(OutputPrinter):
    def __init__(self, reader: ConversationReader, form: str) -> None:
        super().__init__(reader, question=0)
        self.report: Report | None = None  # once the review has ended
        self._form = form

    def _print_text(self, message: Message, ended: bool) -> None:
        if message.game and message.game.kind == "prompt":
            names = ", ".join(self._reader.setup.labels[speaker] for speaker in message.addressees)
            doing = "Checking the findings" if message.game.phase == "check" else "Reviewing"
            part = f", part {message.game.round}" if message.game.round > 1 else ""
            self.aside(f"{doing}{part}: {one_line(names)}")

    def _print_output(self, output: str) -> None:
        """The report is printed in its own format."""

    def print_stop(self, stop: RunStopped, result: Result) -> None:
        self.report = result.review
        if result.review:
            spend = sum(self._reader.spend().values(), Spend())
            print_report(result, self._form, stop_fields(stop, result, self._reader.id, spend))
        if stop.reason == "done" and self._form == "text":
            stop = replace(stop, detail="")  # it is the report's last line
        super().print_stop(stop, result)
