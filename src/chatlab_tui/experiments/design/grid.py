"""An experiment's file: a scenario and a `[sweep]` table, checked whole and spread into conditions."""

import math
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from chatlab_tui.config import scenarios
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import files_in, opening_of
from chatlab_tui.config.protocols import RunTable
from chatlab_tui.config.sharing import check_leave, check_shared_extra, check_shared_model
from chatlab_tui.config.toml_files import find_file, located, read_toml, typed
from chatlab_tui.core.answers import comparable
from chatlab_tui.core.cast import Amount, check_extra
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.experiment_types import Condition, Design, Judge, Value, as_text, fingerprint
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.prompts import views
from chatlab_tui.core.replies.budget import lowest_limit
from chatlab_tui.experiments.design import placeholders
from chatlab_tui.experiments.judge import PROMPT_VERSION
from chatlab_tui.text import one_line

MAX_CONDITIONS = 5_000
MAX_RUNS = 100_000


class SweepTable(Struct, frozen=True, kw_only=True):
    repeats: Annotated[int, Meta(ge=1)] = 1
    concurrency: Annotated[int, Meta(ge=1, le=1000)] = 8
    max_cost: Amount | None = None
    vary: dict[str, Any] = {}
    judges: tuple[dict[str, Any], ...] = ()  # typed for each condition, once filled in


class _File(scenarios.Scenario, frozen=True, kw_only=True):
    """So that a message names a key as sweep.repeats, and can say where a stray one belongs."""

    sweep: SweepTable


def bundled() -> dict[str, Path]:
    return scenarios.bundled_experiments()


def load_grid(name: str, config: Config, model: str = "") -> "Grid":
    """From a file or a bundled name. `model` replaces every agent's and every judge's."""
    if model:
        with located("--model"):
            config.check_model(model)
    path = find_file(name, bundled(), "experiment")
    data = read_toml(path)
    with located(path):
        return Grid(data, path.stem, config, model, path.parent)


class Grid:
    """Every condition is staged here once, so that no mistake waits until money has been spent."""

    def __init__(
        self, data: dict[str, Any], name: str, config: Config, model: str = "", folder: Path = Path()
    ) -> None:
        if "sweep" not in data:
            raise InputError("there is no [sweep] table. Add one, with a line such as: repeats = 10")
        self.table = typed({"sweep": data["sweep"]}, _File).sweep
        self.warnings: list[str] = []
        self.max_cost = lowest_limit(self.table.max_cost, config.cost_ceiling)
        self.lacks_leave = ""  # why nothing may be sent; results that are stored can still be shown
        self.models: set[str] = set()
        self._scenario = {key: value for key, value in data.items() if key not in ("sweep", "description")}
        self._config, self._model, self._spare = config, model, config.reachable_models()
        self._borrows_models = False
        self.referees: set[str] = set()
        self._folder, self._read_files = folder, files_in(folder)
        self._default_judge = ""  # one for all conditions, or their verdicts could not be compared
        self._check_vary()
        conditions = tuple(map(self._condition, self._combinations()))
        content = dict(self._scenario)
        title = content.pop("title", "")  # no model sees it
        if digests := self._digests_of_files():  # so that a changed file is another experiment
            content["files"] = digests
        named = content.get("run", {}).get("protocol")
        if named and not placeholders.PLACEHOLDER.search(named):  # its file may change too
            protocol = self._staged(conditions[0].values).setup.protocol
            content["phases"] = protocol and protocol.phases
        self.design = Design(
            id=fingerprint(content, model, self._borrows_models and self._spare, config.user.name),
            title=placeholders.PLACEHOLDER.sub(r"‹\1›", title) or name,
            repeats=self.table.repeats,
            conditions=conditions,
            model=model,
            prompts=(views.WORDING, PROMPT_VERSION),
        )
        if model:
            self._warn_of_replaced_values()

    def _digests_of_files(self) -> list[str]:
        """Not of those whose names vary: more values must leave the earlier results in place."""
        names = (name for message in self._scenario.get("messages", ()) for name in message.get("files", ()))
        fixed = (name for name in names if not placeholders.PLACEHOLDER.search(name))
        return [file.attachment.digest for name in fixed for file in self._read_files(name)]

    def _check_vary(self) -> None:
        vary = self.table.vary
        used = dict.fromkeys(placeholders.names_in([self._scenario, list(self.table.judges)]))
        for name in used:
            if name not in vary:
                hint = did_you_mean(name, vary.keys() - used)
                raise InputError(
                    f'{{{{{name}}}}} has no values. Under [sweep.vary], add: {name} = ["…"]. {hint}'.strip()
                )
        for name, values in vary.items():
            with located(f"sweep.vary.{name}"):
                if name not in used:
                    raise InputError(
                        f"no string holds {{{{{name}}}}}. Use it in one, or remove these values."
                    )
                _check_values(values)
        size = math.prod(map(len, vary.values()))
        if size > MAX_CONDITIONS or size * self.table.repeats > MAX_RUNS:
            raise InputError(
                f"that makes {size:,} conditions and {size * self.table.repeats:,} runs. "
                f"The limits are {MAX_CONDITIONS:,} and {MAX_RUNS:,}."
            )

    def _combinations(self) -> Iterator[dict[str, Value]]:
        vary = self.table.vary
        return (dict(zip(vary, values, strict=True)) for values in product(*vary.values()))

    def _condition(self, values: dict[str, Value]) -> Condition:
        with located(f"with {one_line(Condition(values).label, 80)}") if values else nullcontext():
            setup = self._staged(values).setup
            if not setup.unmuted:
                raise InputError("nobody can speak: every agent is muted.")
            for agent in setup.unmuted:
                self._check_leave(agent.name, agent.extra)
                if not agent.model:
                    raise InputError(f"{agent.name} has no model. Name one in the file, or give --model.")
            if protocol := setup.protocol:
                self.referees |= {protocol.referee} - {""}
            if setup.rules.human_seat:
                self._warn("human_seat is ignored: a sweep waits for nobody.")
            self._default_judge = self._default_judge or setup.unmuted[0].model
            judges: dict[str, Judge] = {}
            for number, table in enumerate(self.table.judges, 1):
                with located(f"sweep.judges #{number}"):
                    judge = self._judge(table, values)
                    self._check_leave(f'the judge "{judge.name}"', judge.extra)
                    if judges.setdefault(judge.name, judge) is not judge:
                        raise InputError(f'another judge is called "{judge.name}". Choose another name.')
        self.models |= {speaker.model for speaker in setup.unmuted} | {j.model for j in judges.values()}
        if setup.rules.order == "moderator" and setup.rules.moderator:
            self.models.add(setup.rules.moderator)
        return Condition(values, tuple(judges.values()))

    def _judge(self, table: dict[str, Any], values: dict[str, Value]) -> Judge:
        judge = typed(placeholders.filled(table, values, Judge), Judge, _File)
        _check_judge(judge)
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

    def stops_on_loop(self, condition: Condition) -> bool:
        """Only where the file asks: in a game, moves that repeat are a result."""
        return (
            placeholders.filled(self._scenario.get("run", {}), condition.values, RunTable).get("stop_on_loop")
            is True
        )

    def _staged(self, values: dict[str, Value]) -> Archive:
        scenario = scenarios.parse_scenario(placeholders.filled(self._scenario, values), _File)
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

    def opening(self, condition: Condition, repeat: int) -> Archive:
        """The conversation that one run starts from."""
        archive = self._staged(condition.values)
        rules = archive.setup.rules
        # Each repeat gets a random order of its own, and the same one in every condition.
        seed = None if rules.seed is None else zlib.crc32(f"{rules.seed}:{repeat}".encode())
        rules = replace(
            rules, seed=seed, human_seat=False, pause_seconds=0, stop_on_loop=self.stops_on_loop(condition)
        )
        return replace(archive, setup=replace(archive.setup, rules=rules))

    def _warn_of_replaced_values(self) -> None:
        still_used = set(placeholders.names_in(_without_models([self._scenario, list(self.table.judges)])))
        self.warnings += [
            f'Every model is {self._model}, so the values of "{name}" make no difference.'
            for name in self.table.vary
            if name not in still_used
        ]


def _without_models(data: object) -> object:
    if isinstance(data, dict):
        return [_without_models(item) for key, item in data.items() if key not in ("model", "moderator")]
    return list(map(_without_models, data)) if isinstance(data, list) else data


def _check_values(values: object) -> None:
    if not isinstance(values, list) or not values:
        raise InputError('give a list of one or more values, such as ["kind", "blunt"].')
    seen = set()
    for value in values:
        if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
            raise InputError("each value must be text in quotes, a number, true or false.")
        if (text := as_text(value)) in seen:
            raise InputError(f'"{one_line(text, 40)}" is there twice. For more runs, raise repeats.')
        seen.add(text)


def _check_judge(judge: Judge) -> None:
    if not judge.name.strip() or not judge.question.strip():
        raise InputError("a judge needs a name and a question.")
    if bool(judge.choices) == bool(judge.scale):
        raise InputError('give either choices = ["yes", "no"] or scale = [1, 10].')
    if judge.scale and (len(judge.scale) != 2 or judge.scale[0] >= judge.scale[1]):
        raise InputError("a scale is its lowest and then its highest score, such as [1, 10].")
    distinct = {comparable(choice) for choice in judge.choices if "\n" not in choice} - {""}
    if judge.choices and len(distinct) < max(len(judge.choices), 2):
        raise InputError("choices must be two or more different answers, each on one line.")
