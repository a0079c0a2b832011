"""A review's findings as a list, with the chosen one's code below it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList

from chatlab_tui.core.review import wording
from chatlab_tui.core.review.code import Code
from chatlab_tui.core.review.markdown import as_markdown
from chatlab_tui.core.review.records import Finding, Report
from chatlab_tui.text import one_line
from chatlab_tui.ui.screens.sections import Section, Sections
from chatlab_tui.ui.widgets.bars import muted
from chatlab_tui.ui.widgets.dialog import Page

_COLORS = {"high": "$error", "medium": "$warning", "low": "$primary"}
_CODE_MARGIN = 4  # lines


class Choice(NamedTuple):
    action: Literal["argue", "dismiss"]
    finding: Finding


class FindingsScreen(Page[Choice]):
    DEFAULT_CSS = "FindingsScreen OptionList { height: auto; max-height: 35%; margin: 1 1 0 1; }"
    BINDINGS = [
        ("up,k", "step(-1)"),
        ("down,j", "step(1)"),
        ("a", "choose('argue')"),
        ("d", "choose('dismiss')"),
        ("y", "copy"),
        ("q", "cancel"),
    ]
    heading = "Findings"
    hints = (
        ("↑↓", "choose"),
        ("a", "argue"),
        ("d", "dismiss"),
        ("y", "copy"),
        ("pgdn", "scroll"),
        ("esc", "conversation"),
    )

    def __init__(self, report: Report, first: int = 0) -> None:
        """The report has at least one finding. `first` is the place of the one to choose."""
        super().__init__()
        self._report = report
        self._first = min(first, len(report.findings) - 1)
        self._code = Code(report.subject)
        self._list = OptionList()
        self._list.can_focus = False
        self._details = _Details()

    def body(self) -> Iterable[Widget]:
        return self._list, self._details

    def on_mount(self) -> None:
        self.title_bar.show(self.heading, wording.summary(self._report))
        self._list.set_options([self._row(finding) for finding in self._report.findings])
        self._list.highlighted = self._first

    def _row(self, finding: Finding) -> Content:
        place = one_line(finding.main.place, 60)
        text = one_line(finding.main.text, 200)
        if finding.is_closed:
            return muted(self, f"{finding.seen:<17}{place}  {text}")
        severity = Content.styled(f"{finding.severity:<7}", f"bold {_COLORS[finding.severity]}")
        return severity + muted(self, f"{finding.state:<10}") + Content(f"{place}  {text}")

    @property
    def _chosen(self) -> Finding:
        return self._report.findings[self._list.highlighted or 0]

    def _code_of(self, finding: Finding) -> str:
        claim = finding.main
        rows = [] if finding.seen == "fixed" else self._code.excerpt(claim, _CODE_MARGIN)
        if not rows or claim.line is None:
            return claim.code or claim.quote
        last = claim.line + claim.code.count("\n")
        digits = len(str(max(row.number for row in rows)))
        lines = []
        for row in rows:
            is_quoted = claim.line <= row.number <= last and (row.sign == "-") == claim.removed
            mark = "▸" if is_quoted else " "
            lines.append(f"{mark} {row.number or '':>{digits}} {row.sign} {row.text}")
        return "\n".join(lines)

    def on_option_list_option_highlighted(self) -> None:
        finding = self._chosen
        facts = " · ".join([*wording.labels(finding), finding.id])
        remarks = "\n".join(one_line(remark) for remark in wording.remarks(finding))
        sections = [
            Section(finding.severity.capitalize(), facts, f"{finding.main.text}\n{remarks}"),
            Section(one_line(finding.main.place), "", self._code_of(finding)),
        ]
        if self._report.problems:
            sections.append(Section("Problems with this review", "", "\n".join(self._report.problems)))
        self._details.show(sections)

    def action_step(self, offset: int) -> None:
        self._list.highlighted = ((self._list.highlighted or 0) + offset) % len(self._report.findings)

    def action_choose(self, action: Literal["argue", "dismiss"]) -> None:
        finding = self._chosen
        if action == "dismiss" and finding.is_closed:
            self.complain(f"That finding is already {finding.seen}.")
        else:
            self.finish(Choice(action, finding))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(as_markdown(self._report))
        self.inform("Sent the report to the terminal's clipboard. Some terminals drop that.")


class _Details(Sections, inherit_bindings=False):
    """It leaves the arrows to the list."""

    BINDINGS = [("pageup", "page_up"), ("pagedown,space", "page_down")]
