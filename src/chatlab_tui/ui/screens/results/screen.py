"""The results of experiments: their runs by condition, with the verdicts and a preview."""

import asyncio
from collections.abc import Iterable

from textual import events
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.experiment_types import Judge
from chatlab_tui.experiments.reports.results import Listed, Results, stored_experiments
from chatlab_tui.experiments.running.judging import JUDGED
from chatlab_tui.text import plural
from chatlab_tui.ui.screens.results.filtering import run_filter, unknown_name
from chatlab_tui.ui.screens.results.outline import Row, details, label_keys, line, outline
from chatlab_tui.ui.transcript import FixedSource, Transcript
from chatlab_tui.ui.widgets.dialog import Page
from chatlab_tui.ui.widgets.form import Line
from chatlab_tui.ui.widgets.rows import Rows

_SIDE_BY_SIDE = 130  # columns
_RELOAD_SECONDS = 2
_MOST_HITS = 100_000
_NOTHING = (
    "No experiments yet.\n\n"
    "/experiment saves the open conversation as one. Or try the example: chatlab sweep haggle"
)


class Outline(Rows):
    def __init__(self) -> None:
        super().__init__(0, lambda index: line(self, self.rows[index]))
        self.rows: list[Row] = []

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, rows: list[Row]) -> None:
        """The cursor stays on its run, or else goes to that run's experiment."""
        place = self.row.place if self.row else (None,)
        indexes = {row.place: index for index, row in enumerate(rows)}
        self.cursor = indexes.get(place, indexes.get((place[0], None, None), 0))
        self.rows, self._count = rows, len(rows)
        self.on_resize()


class ResultsScreen(Page[tuple[str, int | None]]):
    """Ends with the conversation to open."""

    DEFAULT_CSS = """
    ResultsScreen {
        Line { display: none; margin: 0 1; }
        #panes { height: 1fr; }
        Rows { height: auto; max-height: 45%; }
        #preview { height: 1fr; border-top: solid $edge; }
        #details { height: 1fr; padding: 0 1; }
        Transcript { height: 1fr; display: none; }
        &.on-run #details { height: auto; max-height: 50%; }
        &.on-run Transcript { display: block; }
        &.wide #panes { layout: horizontal; }
        &.wide Rows { width: 1fr; height: 1fr; max-height: 100%; }
        &.wide #preview { width: 1fr; border-top: none; border-left: solid $edge; }
    }
    """
    BINDINGS = [
        ("left,h", "fold(True)"),
        ("right,l", "fold(False)"),
        ("shift+up,b", "scroll_preview(-1)"),
        ("shift+down,space", "scroll_preview(1)"),
        ("slash", "filter"),
        *((key, f"label('{key}')") for key in "0123456789"),
        ("minus", "label('-')"),
        ("x", "label('')"),
        ("n", "next_judge"),
    ]
    heading = "Results"
    hints = (
        ("enter", "open"),
        ("/", "filter"),
        ("1-9 x", "label"),
        ("n", "next judge"),
        ("← →", "fold"),
        ("space b", "scroll"),
        ("esc", "close"),
    )

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self.outline, self._details = Outline(), Static()
        self._details_pane = VerticalScroll(self._details, id="details", can_focus=False)
        self.preview = Transcript(FixedSource(Setup()))
        self.preview.can_focus = False
        self._unfolded: set[str] | None = None  # at first, the newest
        self._filter = Line(
            placeholder="words, or tone=kind  deal!=yes  state=failed  label=none  label=differs"
        )
        self._experiments: list[Listed] = []
        self._results: dict[str, Results] = {}  # of the unfolded ones
        self._judge_number = 0
        self._previewed: object = None
        self._loading, self._previewing = asyncio.Lock(), asyncio.Lock()

    def body(self) -> Iterable[Widget]:
        yield self._filter
        yield Container(self.outline, Container(self._details_pane, self.preview, id="preview"), id="panes")

    def on_mount(self) -> None:
        self.outline.focus()
        self.start(self._load)
        self.set_interval(_RELOAD_SECONDS, self._follow)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _SIDE_BY_SIDE, "wide")

    def _follow(self) -> None:
        if not self._loading.locked() and any(row.listed.running for row in self.outline.rows):
            self.start(self._load)

    def _read(self) -> None:
        self._experiments = experiments = stored_experiments(self._lab)
        if self._unfolded is None:
            self._unfolded = {listed.design.id for listed in experiments[:1]}
        designs = [listed.design for listed in experiments if listed.design.id in self._unfolded]
        self._results = {design.id: Results(self._lab, design) for design in designs}

    def _rows(self, query: str) -> list[Row]:
        def holding(word: str) -> set[str]:
            return {hit.conversation for hit in self._lab.library.search(word, _MOST_HITS, experiments=True)}

        for results in self._results.values():
            _ = results.findings  # worked out here, off the screen's thread
        titles = (
            {info.id: info.title for info in self._lab.library.listing()} if JUDGED in self._results else {}
        )
        keeps = run_filter(query, holding) if query else None
        return list(outline(self._experiments, self._results, keeps, titles))

    async def _load(self, again: bool = True) -> None:
        async with self._loading:
            if again:
                await asyncio.to_thread(self._read)
            query = self._filter.value.strip()
            self.outline.show(rows := await asyncio.to_thread(self._rows, query))
            found = [plural(sum(row.run is not None for row in rows), "run matches", "runs match")] * bool(
                query
            )
            self.title_bar.show(self.heading, *found, plural(len(self._experiments), "experiment"))
            firsts = (
                run for results in self._results.values() for g in results.groups for run in g.runs[-1:]
            )
            if query and (problem := unknown_name(query, firsts)):
                self.inform(problem)

    def action_filter(self) -> None:
        self._filter.display = True
        self._filter.focus()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._filter.display = bool(self._filter.value.strip())
        self.outline.focus()
        self.start(lambda: self._load(again=False))

    def action_cancel(self) -> None:
        """Esc first takes the filter away."""
        if not self._filter.display:
            super().action_cancel()
            return
        self._filter.value, self._filter.display = "", False
        self.outline.focus()
        self.start(lambda: self._load(again=False))

    def _judge(self, row: Row) -> Judge | None:
        judges = row.run.condition.judges_of(row.run.row) if row.run and row.run.trial.finished else ()
        return judges[self._judge_number % len(judges)] if judges else None

    def action_next_judge(self) -> None:
        self._judge_number += 1
        self.start(self._show_row)

    def action_label(self, key: str) -> None:
        """With no key, takes the label back. The cursor goes on, so that each run takes one key."""
        row = self.outline.row
        if not (row and row.results and row.run and (judge := self._judge(row))):
            self.inform("A label answers a judge's question about a finished run. Choose one.")
        elif not key or key in label_keys(judge):
            try:
                row.results.label(row.run, judge, label_keys(judge).get(key))
            except ChatlabError as error:
                self.complain(error)
                return
            later = enumerate(self.outline.rows[self.outline.cursor + 1 : self.outline.cursor + 3], 1)
            self.outline.action_step(next((step for step, after in later if after.run and key), 0))

    def on_rows_moved(self) -> None:
        self.start(self._show_row)

    async def _show_row(self) -> None:
        async with self._previewing:
            if (row := self.outline.row) is None:
                self._details.update(Content("" if self._unfolded is None else _NOTHING))
                return
            self._details.update(details(self, row, self._judge(row), self._details_pane.size.width - 2))
            self.set_class(row.trial is not None, "on-run")
            if self._previewed == (row.place, row.trial and row.trial.result):
                return
            self._previewed = (row.place, row.trial and row.trial.result)
            self._details_pane.scroll_home(animate=False)
            self.preview.set_source(FixedSource(Setup()))
            if row.results and row.trial:
                self.preview.set_source(
                    FixedSource(*await asyncio.to_thread(row.results.transcript, row.trial))
                )

    def on_rows_picked(self) -> None:
        if (row := self.outline.row) and row.trial:
            self.finish((row.trial.conversation, None))
        elif row and row.group:
            self.outline.action_step(1)
        elif row:
            self.action_fold(row.results is not None)

    def action_fold(self, folded: bool) -> None:
        if (row := self.outline.row) and self._unfolded is not None:
            (self._unfolded.discard if folded else self._unfolded.add)(row.listed.design.id)
            self.start(self._load)

    def action_scroll_preview(self, direction: int) -> None:
        if self.has_class("on-run"):
            self.preview.page(direction)
        else:
            self._details_pane.scroll_relative(y=direction * self._details_pane.size.height, animate=False)
