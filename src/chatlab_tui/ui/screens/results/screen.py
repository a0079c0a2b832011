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
from chatlab_tui.experiments.reports.results import Results, StoredExperiment, stored_experiments
from chatlab_tui.experiments.running.judging import JUDGED
from chatlab_tui.text import plural
from chatlab_tui.ui.screens.results.details import details_of, label_keys
from chatlab_tui.ui.screens.results.filtering import run_filter, unknown_name
from chatlab_tui.ui.screens.results.outline import OutlineItem, line_of, outline
from chatlab_tui.ui.transcript import FixedSource, Transcript
from chatlab_tui.ui.widgets.dialog import Page
from chatlab_tui.ui.widgets.form import Line
from chatlab_tui.ui.widgets.rows import Rows

_COLUMNS_FOR_SIDE_BY_SIDE = 130
_RELOAD_SECONDS = 2
_MOST_HITS = 100_000
_NOTHING = (
    "No experiments yet.\n\n"
    "/save --experiment saves the open conversation as one. Or try the example: chatlab sweep haggle"
)


class Outline(Rows):
    def __init__(self) -> None:
        super().__init__(0, lambda index: line_of(self, self.items[index]))
        self.items: list[OutlineItem] = []

    @property
    def item(self) -> OutlineItem | None:
        """The one under the cursor."""
        return self.items[self.cursor] if self.items else None

    def show(self, items: list[OutlineItem]) -> None:
        """The cursor stays on its item, or else goes to that item's experiment."""
        if self.item:
            place = self.item.place
            indexes = {item.place: index for index, item in enumerate(items)}
            experiment_index = indexes.get(place[:1], 0)
            self.cursor = indexes.get(place, experiment_index)
        else:
            self.cursor = 0
        self.items = items
        self._count = len(items)
        self.on_resize()

    def steps_to_next_run(self) -> int:
        """The next run may lie past a condition's heading. 0 at the last run of an experiment."""
        for steps, item in enumerate(self.items[self.cursor + 1 : self.cursor + 3], 1):
            if item.run:
                return steps
        return 0


class ResultsScreen(Page[tuple[str, int | None]]):
    """Its result is the conversation to open."""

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
        self.outline = Outline()
        self._details = Static()
        self._details_pane = VerticalScroll(self._details, id="details", can_focus=False)
        self.preview = Transcript(FixedSource(Setup()))
        self.preview.can_focus = False
        self._unfolded: set[str] | None = None  # at first, the newest
        self._filter = Line(
            placeholder="words, or tone=kind  deal!=yes  state=failed  label=none  label=differs"
        )
        self._experiments: list[StoredExperiment] = []
        self._results: dict[str, Results] = {}  # of the unfolded ones
        self._judge_number = 0
        self._previewed: object = None
        self._loading = asyncio.Lock()
        self._previewing = asyncio.Lock()

    def body(self) -> Iterable[Widget]:
        yield self._filter
        yield Container(self.outline, Container(self._details_pane, self.preview, id="preview"), id="panes")

    def on_mount(self) -> None:
        self.outline.focus()
        self.start(self._load)
        self.set_interval(_RELOAD_SECONDS, self._reload_if_running)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _COLUMNS_FOR_SIDE_BY_SIDE, "wide")

    def _reload_if_running(self) -> None:
        if not self._loading.locked() and any(experiment.running for experiment in self._experiments):
            self.start(self._load)

    def _read_results(self) -> None:
        """Runs off the screen's thread."""
        experiments = stored_experiments(self._lab)
        if self._unfolded is None:
            self._unfolded = {experiments[0].design.id} if experiments else set()
        designs = [each.design for each in experiments if each.design.id in self._unfolded]
        self._results = {design.id: Results(self._lab, design) for design in designs}
        self._experiments = experiments

    def _items(self, query: str) -> list[OutlineItem]:
        """Runs off the screen's thread."""
        for results in self._results.values():
            _ = results.findings  # so that drawing does not have to work them out
        titles = {}
        if JUDGED in self._results:
            titles = {info.id: info.title for info in self._lab.library.listing()}
        matches = run_filter(query, self._conversations_with) if query else None
        return list(outline(self._experiments, self._results, matches, titles))

    def _conversations_with(self, word: str) -> set[str]:
        return {hit.conversation for hit in self._lab.library.search(word, _MOST_HITS, experiments=True)}

    async def _load(self, reread: bool = True) -> None:
        async with self._loading:
            if reread:
                await asyncio.to_thread(self._read_results)
            query = self._filter.value.strip()
            items = await asyncio.to_thread(self._items, query)
            self.outline.show(items)
            counts = [plural(len(self._experiments), "experiment")]
            if query:
                runs = sum(item.run is not None for item in items)
                counts.insert(0, plural(runs, "run matches", "runs match"))
                self._check_names(query)
            self.title_bar.show(self.heading, *counts)

    def _check_names(self, query: str) -> None:
        groups = [group for results in self._results.values() for group in results.groups]
        one_run_of_each = [group.runs[-1] for group in groups if group.runs]
        if problem := unknown_name(query, one_run_of_each):
            self.inform(problem)

    def action_filter(self) -> None:
        self._filter.display = True
        self._filter.focus()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._filter.display = bool(self._filter.value.strip())
        self.outline.focus()
        self.start(lambda: self._load(reread=False))

    def action_cancel(self) -> None:
        """Esc first takes the filter away."""
        if not self._filter.display:
            super().action_cancel()
            return
        self._filter.value = ""
        self._filter.display = False
        self.outline.focus()
        self.start(lambda: self._load(reread=False))

    def _judge_of(self, item: OutlineItem) -> Judge | None:
        """The judge whose question the keys answer. None unless the item is a finished run with a judge."""
        if item.run is None or not item.run.trial.finished:
            return None
        judges = item.run.condition.judges_of(item.run.row)
        return judges[self._judge_number % len(judges)] if judges else None

    def action_next_judge(self) -> None:
        self._judge_number += 1
        self.start(self._show_item)

    def action_label(self, key: str) -> None:
        """With no key, takes the label back. After a label the cursor goes on, so each run takes one key."""
        item = self.outline.item
        judge = self._judge_of(item) if item else None
        if not (item and item.results and item.run and judge):
            self.inform("A label answers a judge's question about a finished run. Choose one.")
            return
        label = label_keys(judge).get(key)
        if key and label is None:
            return
        try:
            item.results.label(item.run, judge, label)
        except ChatlabError as error:
            self.complain(error)
            return
        self.outline.action_step(self.outline.steps_to_next_run() if key else 0)

    def on_rows_moved(self) -> None:
        self.start(self._show_item)

    async def _show_item(self) -> None:
        async with self._previewing:
            item = self.outline.item
            if item is None:
                is_loaded = self._unfolded is not None
                self._details.update(Content(_NOTHING if is_loaded else ""))
                return
            columns = self._details_pane.size.width - 2
            self._details.update(details_of(self, item, self._judge_of(item), columns))
            self.set_class(item.trial is not None, "on-run")
            await self._show_transcript(item)

    async def _show_transcript(self, item: OutlineItem) -> None:
        """Leaves the preview, and its scrolling, alone if it shows this already."""
        wanted = (item.place, item.trial.result if item.trial else None)
        if self._previewed == wanted:
            return
        self._previewed = wanted
        self._details_pane.scroll_home(animate=False)
        self.preview.set_source(FixedSource(Setup()))
        if item.results and item.trial:
            setup, messages = await asyncio.to_thread(item.results.transcript, item.trial)
            self.preview.set_source(FixedSource(setup, messages))

    def on_rows_picked(self) -> None:
        item = self.outline.item
        if item is None:
            return
        if item.trial:
            self.finish((item.trial.conversation, None))
        elif item.group:
            self.outline.action_step(1)
        else:
            self.action_fold(item.results is not None)

    def action_fold(self, folded: bool) -> None:
        item = self.outline.item
        if item is None or self._unfolded is None:
            return
        if folded:
            self._unfolded.discard(item.experiment.design.id)
        else:
            self._unfolded.add(item.experiment.design.id)
        self.start(self._load)

    def action_scroll_preview(self, direction: int) -> None:
        if self.has_class("on-run"):
            self.preview.page(direction)
        else:
            self._details_pane.scroll_relative(y=direction * self._details_pane.size.height, animate=False)
