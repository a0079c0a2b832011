"""An experiment's file: a scenario and a `[sweep]` table, checked whole and spread into conditions."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli_w
from msgspec import Meta, Struct
from msgspec.structs import replace

from chatlab_tui import paths
from chatlab_tui.config import scenarios
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import files_in, opening_of
from chatlab_tui.config.sharing import check_leave, check_shared_extra, check_shared_model
from chatlab_tui.config.toml_files import find_file, located, read_toml, typed
from chatlab_tui.core.cast import Amount, Setup, check_extra, folder_readers
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.experiment_types import (
    NO_ROW,
    PLACEHOLDER,
    Condition,
    Design,
    Judge,
    Row,
    Value,
    fingerprint,
)
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.changes import plain
from chatlab_tui.core.history.editing import MAX_MESSAGE
from chatlab_tui.core.prompts import views
from chatlab_tui.core.tool_types import FILES, Access
from chatlab_tui.experiments.design import placeholders, scores
from chatlab_tui.experiments.design.dataset import Dataset, dataset_of, read_dataset
from chatlab_tui.experiments.design.placeholders import names_in
from chatlab_tui.experiments.design.scores import ScoreTable
from chatlab_tui.experiments.design.variants import FACTOR, Variant, variants_of
from chatlab_tui.experiments.judge import PROMPT_VERSION
from chatlab_tui.text import one_line

MAX_CONDITIONS = 5_000
MAX_RUNS = 100_000
_PROSE = ("title", "premise", "system", "text", "prompt")  # keys that take any text
_CAST = ("name", "model", "moderator", "protocol", "referee")  # keys that are the same in all of a condition
_SHORT = MAX_MESSAGE // 100  # characters; a cell of this length cannot make a message too long


class SweepTable(Struct, frozen=True, kw_only=True):
    repeats: Annotated[int, Meta(ge=1)] = 1
    concurrency: Annotated[int, Meta(ge=1, le=1000)] = 8
    max_cost: Amount | None = None
    dataset: str | tuple[dict[str, Any], ...] = ""  # a file's name, or the rows themselves
    by: tuple[str, ...] = ()
    vary: dict[str, Any] = {}
    conditions: tuple[dict[str, Any], ...] = ()  # these and the judges are typed once they are filled in
    judges: tuple[dict[str, Any], ...] = ()
    scores: tuple[ScoreTable, ...] = ()


class _File(scenarios.Scenario, frozen=True, kw_only=True):
    """So that a message names a key as sweep.repeats, and can say where a stray one belongs."""

    sweep: SweepTable


def bundled() -> dict[str, Path]:
    return scenarios.bundled_experiments()


def load_grid(
    source: str | dict[str, Any],
    config: Config,
    model: str = "",
    dataset: str | Sequence[object] = "",
    readable: str = "",
) -> "Grid":
    """From a file, a bundled name or a file's data. `model` and `dataset` replace the file's own.

    `readable` is a folder that the user opens to the agents.
    """
    if model:
        with located("--model"):
            config.check_model(model)
    if isinstance(dataset, str):
        with located(dataset):
            given = read_dataset(paths.expanded(dataset)) if dataset else None
    else:
        with located("dataset"):
            given = dataset_of(dataset, "the rows that were passed")
    if isinstance(source, dict):
        return Grid(source, "Experiment", config, model, dataset=given, readable=readable)
    path = find_file(source, bundled(), "experiment")
    data = read_toml(path)
    with located(path):
        return Grid(data, path.stem, config, model, path.parent, given, readable)


def grouped_by(design: Design, factors: Sequence[str]) -> Design:
    known = [*design.factors, *design.columns]
    for name in (name for name in factors if name not in known):
        raise InputError(f'"{name}" is no factor and no column. {did_you_mean(name, known)}'.strip())
    return replace(design, by=tuple(dict.fromkeys(factors)))


class Grid:
    """Every kind of run is staged here once, so that no mistake waits until money has been spent."""

    def __init__(
        self,
        data: dict[str, Any],
        name: str,
        config: Config,
        model: str = "",
        folder: Path = Path(),
        dataset: Dataset | None = None,
        readable: str = "",
    ) -> None:
        if "sweep" not in data:
            raise InputError("there is no [sweep] table. Add one, with a line such as: repeats = 10")
        self.table = table = typed({"sweep": data["sweep"]}, _File).sweep
        self.warnings: list[str] = []
        self.lacks_leave = ""  # why nothing may be sent; results that are stored can still be shown
        self.models: set[str] = set()
        self.referees: set[str] = set()
        self._config, self._model, self._spare = config, model, config.reachable_models()
        self._borrows_models = False
        self._folder, self._read_files, self._readable = folder, files_in(folder), readable
        self._default_judge = ""  # one for all conditions, or their verdicts could not be compared
        self._protocols: dict[str, str] = {}  # the phases of those that are named, as TOML
        self._lacks: dict[str, list[str]] = {score.name: [] for score in table.scores}  # for each condition
        self._dataset = dataset = dataset or self._own_dataset()
        self._columns = set(dataset.columns if dataset else ())
        self._measures = [list(table.judges), [score.equals for score in table.scores]]
        scenario = {key: value for key, value in data.items() if key not in ("sweep", "description")}
        variants = variants_of(
            scenario, table.conditions, table.vary, self._measures, dataset.columns if dataset else ()
        )
        self._variants = {variant.name: variant for variant in variants}
        self._rows = self._rows_of(dataset) if dataset else (NO_ROW,)
        self._check_size(sum(variant.size for variant in variants))
        conditions = tuple(condition for variant in variants for condition in self._conditions(variant))
        self._check_scores()
        title = scenario.get("title", "")
        design = Design(
            id=fingerprint(
                self._content(scenario, None if table.conditions else conditions[0].values),
                *(model, self._borrows_models and self._spare, config.user.name),
                *filter(None, [readable]),
            ),
            title=PLACEHOLDER.sub(r"‹\1›", title) if title and isinstance(title, str) else name,
            repeats=table.repeats,
            conditions=conditions,
            model=model,
            replaced=self._model_factors() if model else (),
            prompts=(views.WORDING, PROMPT_VERSION),
            rows=self._rows,
            dataset=dataset.name if dataset else "",
            sources={"The experiment": _as_toml(data)} | self._protocols,
        )
        with located("sweep.by"):
            self.design = grouped_by(design, table.by)
        self.warnings += design.replacement_notes

    def _own_dataset(self) -> Dataset | None:
        if (given := self.table.dataset) == "":
            return None
        with located("sweep.dataset"):
            if not isinstance(given, str):
                return dataset_of(given, "the experiment's own rows")
            from chatlab_tui.files.finding import path_within

            path = path_within(given, self._folder)
        with located(given):
            return read_dataset(path)

    def _rows_of(self, dataset: Dataset) -> tuple[Row, ...]:
        played = [variant.scenario for variant in self._variants.values()]
        sent = self._columns.intersection(names_in(played, without=["title"]))
        fixed = set(_names_under(played, _CAST)) | set(names_in(list(self.table.judges), ["question"]))
        for column in sorted(fixed & self._columns):
            raise InputError(
                f"the column {{{{{column}}}}} cannot choose a name, a model, a protocol or a judge. "
                "List such values under [sweep.vary]."
            )
        if not sent:
            example = f"{{{{{one_line(dataset.columns[0], 40)}}}}}"
            raise InputError(
                f"no agent is sent any column of the dataset. Put one in a message, as {example}."
            )
        with located(dataset.name):
            rows = dataset.rows(sorted(self._columns.intersection(names_in([played, self._measures]))), sent)
            for score in self.table.scores:
                if isinstance(score.equals, str) and (alone := PLACEHOLDER.fullmatch(score.equals)):
                    for place, _ in (r for r in dataset.records if not str(r.values[alone[1]]).strip()):
                        raise InputError(f'{place}: "{alone[1]}" is empty, and "{score.name}" needs it.')
        return rows

    def _check_size(self, conditions: int) -> None:
        runs = conditions * len(self._rows) * self.table.repeats
        if conditions > MAX_CONDITIONS or runs > MAX_RUNS:
            raise InputError(
                f"that makes {conditions:,} conditions and {runs:,} runs. "
                f"The limits are {MAX_CONDITIONS:,} and {MAX_RUNS:,}."
            )

    def _check_scores(self) -> None:
        """A score may be left out of some conditions, but not of all."""
        for number, lacks in enumerate(self._lacks.values(), 1):
            if all(lacks):
                raise InputError(f"sweep.scores #{number}: {lacks[0]}")

    def _content(self, scenario: dict[str, Any], values: dict[str, Value] | None) -> dict[str, Any]:
        """All that decides what the agents are sent. `values` are those of any condition that plays it."""
        content = {key: value for key, value in scenario.items() if key != "title"}  # no model sees that
        if values is None:
            return content
        # Not files whose names vary: more values must leave the earlier results in place.
        names = (name for message in scenario.get("messages", ()) for name in message.get("files", ()))
        fixed = (name for name in names if not PLACEHOLDER.search(name))
        if digests := [file.attachment.digest for name in fixed for file in self._read_files(name)]:
            content["files"] = digests
        named = content.get("run", {}).get("protocol")
        if named and not PLACEHOLDER.search(named):  # its file may change too
            protocol = self._staged(values, self._rows[0]).setup.protocol
            content["phases"] = protocol and protocol.phases
        return content

    def _unlike_rows(self, variant: Variant) -> list[Row]:
        """One of each kind that could be refused: in prose, only text that is empty or huge can be."""
        exact = self._columns.intersection(names_in(variant.scenario, without=_PROSE))
        prose = self._columns.intersection(names_in(variant.scenario)) - exact
        kinds: dict[object, Row] = {}
        for row in self._rows:
            sizes = (len(str(row.values[column])) for column in prose)
            kind = (*(repr(row.values[c]) for c in exact), *(0 < size < _SHORT or -size for size in sizes))
            kinds.setdefault(kind, row)
        return list(kinds.values())

    def _located(self, values: dict[str, Value], row: Row) -> AbstractContextManager[None]:
        places = [one_line(Condition(values).label, 80)] * bool(values)
        if self._dataset and row.number:
            places.append(f"{self._dataset.records[row.number - 1].place} of {self._dataset.name}")
        return located(f"with {' and '.join(places)}") if places else nullcontext()

    def _conditions(self, variant: Variant) -> Iterator[Condition]:
        rows, digest = self._unlike_rows(variant), ""
        for values in variant.combinations():
            for row in rows:
                # A mistake that the first row shows is most likely the file's own.
                is_suspect = row.number > 1 or len(rows) > 1
                with self._located(values, row if is_suspect else NO_ROW):
                    self._check_cast(setup := self._staged(values, row).setup)
            if variant.name and not digest:
                digest = fingerprint(self._content(variant.scenario, values))
            with self._located(values, NO_ROW):
                yield replace(self._condition(values, setup), variant=digest)

    def _check_cast(self, setup: Setup) -> None:
        if not setup.unmuted:
            raise InputError("nobody can speak: every agent is muted.")
        for agent in setup.unmuted:
            self._check_leave(agent.name, agent.extra)
            if not agent.model:
                raise InputError(f"{agent.name} has no model. Name one in the file, or give --model.")
            self.models.add(agent.model)
        if protocol := setup.protocol:
            self.referees |= {protocol.referee} - {""}
            if protocol.name and (heading := f"The protocol {protocol.name}") not in self._protocols:
                self._protocols[heading] = tomli_w.dumps({"phases": plain(protocol.phases)})
        if setup.rules.human_seat:
            self._warn("human_seat is ignored: a sweep waits for nobody.")
        if setup.rules.order == "moderator" and setup.rules.moderator:
            self.models.add(setup.rules.moderator)

    def _condition(self, values: dict[str, Value], setup: Setup) -> Condition:
        self._default_judge = self._default_judge or setup.unmuted[0].model
        judges, by_row, tables = dict[str, Judge](), list[str](), self.table.scores
        for number, table in enumerate(self.table.judges, 1):
            with located(f"sweep.judges #{number}"):
                judge = self._judge(table, values)
                self._check_leave(f'the judge "{judge.name}"', judge.extra)
                if judge.name in judges:
                    raise InputError(f'another judge is called "{judge.name}". Choose another name.')
            if self._columns.intersection(names_in(table["question"])):
                judge = replace(judge, question=table["question"])
                by_row.append(judge.name)
            judges[judge.name] = judge
            self.models.add(judge.model)
        scores.check_scores(tables, list(judges.values()))
        for score in tables:
            self._lacks[score.name].append(scores.lack(score, setup))
        judged = list(scores.judged_scores(list(judges.values()), tables))
        # An experiment with nothing but judges is reported by their tallies alone.
        scored = self._dataset or tables or any(s.equals or s.require is not None for s in judged)
        return Condition(
            values,
            tuple(judges.values()),
            tuple(by_row),
            (*scores.scores_of(tables, setup), *judged) if scored else (),
            models={agent.name: agent.model for agent in setup.unmuted},
        )

    def _judge(self, table: dict[str, Any], values: dict[str, Value]) -> Judge:
        judge = typed(placeholders.filled(table, self._rows[0].values | values, Judge), Judge, _File)
        scores.check_judge(judge)
        if judge.name != table["name"]:
            raise InputError("a judge's name cannot vary. Remove the placeholder from it.")
        if (named := judge.model.strip()) and not self._model:
            with located("model"):
                check_shared_model(named, self._config)
        if not (named or self._model):
            self._warn(
                f'The judge "{judge.name}" names no model, so it is {self._default_judge}, which also '
                "takes part. Models tend to favour their own words: give it another."
            )
        with located("extra"):
            check_shared_extra(judge.extra)
            check_extra(judge.extra)
        extra = msgspec.json.decode(msgspec.json.encode(judge.extra))  # TOML's dates could not be stored
        return replace(judge, model=self._model or named or self._default_judge, extra=extra)

    def _warn(self, text: str) -> None:
        self.warnings += [text] * (text not in self.warnings)

    def _check_leave(self, whose: str, extra: dict[str, Any]) -> None:
        try:
            with located(f"The extra of {whose}"):
                check_leave(extra, self._config)
        except InputError as error:
            self.lacks_leave = str(error)

    def _filled(self, values: dict[str, Value], row: Row) -> dict[str, Any]:
        variant = self._variants[str(values[FACTOR]) if self.table.conditions else ""]
        filled: dict[str, Any] = placeholders.filled(variant.scenario, row.values | values)
        return filled

    def _staged(self, values: dict[str, Value], row: Row) -> Archive:
        data = self._filled(values, row)
        scenario = scenarios.parse_scenario(data, _File)
        if "stop_on_loop" not in data.get("run", {}):  # in a game, moves that repeat are a result
            scenario = replace(scenario, run=replace(scenario.run, stop_on_loop=False))
        self._borrows_models |= not self._model and not all(a.model.strip() for a in scenario.agents)
        return opening_of(
            scenario,
            self._config,
            self._model,
            self._spare,
            ask_leave=False,
            read_files=self._read_files,
            folder=self._folder,
        )

    def opening(self, condition: Condition, repeat: int, row: Row | None = None) -> Archive:
        """The conversation that one run starts from; by default, with the first row."""
        row = row or self._rows[0]
        archive = self._staged(condition.values, row)
        rules = archive.setup.rules
        # Each row and repeat gets a random order of its own, and the same one in every condition.
        seed = None if rules.seed is None else zlib.crc32(f"{rules.seed}:{row.key}{repeat}".encode())
        rules = replace(rules, seed=seed, human_seat=False, pause_seconds=0)
        setup = replace(archive.setup, rules=rules)
        if self._readable:
            readers = {agent.id for agent in folder_readers(setup.agents)}
            speakers = (replace(s, tools=(*s.tools, FILES)) if s.id in readers else s for s in setup.speakers)
            setup = replace(setup, access=Access(folder=self._readable), speakers=tuple(speakers))
        return replace(archive, setup=setup)

    def _model_factors(self) -> tuple[str, ...]:
        """Those whose values do nothing but name a model."""
        played = [variant.scenario for variant in self._variants.values()]
        still_used = set(names_in([played, self._measures], without=("model", "moderator")))
        return tuple(name for name in self.table.vary if name not in still_used)


def _names_under(scenarios: Sequence[dict[str, Any]], keys: Sequence[str]) -> Iterator[str]:
    """The placeholders in these keys of an agent or of `[run]`."""
    for scenario in scenarios:
        agents = scenario.get("agents")
        for table in (scenario.get("run"), *(agents if isinstance(agents, list) else ())):
            if isinstance(table, dict):
                yield from names_in([table.get(key) for key in keys])


def _as_toml(data: dict[str, Any]) -> str:
    """Without rows, which a design holds apart."""
    sweep = {key: value for key, value in data["sweep"].items() if key != "dataset" or isinstance(value, str)}
    return tomli_w.dumps(data | {"sweep": sweep}, multiline_strings=True)
