"""The conditions of an experiment: its `[[sweep.conditions]]`, each crossed with the values that it uses."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from chatlab_tui.config.toml_files import located
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.experiment_types import PLACEHOLDER, Value, as_text
from chatlab_tui.experiments.design.placeholders import names_in, placeholder
from chatlab_tui.experiments.design.sweep_table import SweepTable
from chatlab_tui.text import one_line

FACTOR = "condition"  # whose values are the tables' names
_PROTOCOL_KEYS = ("protocol", "referee", "rounds", "options", "drop_failed", "output")


class Variant(NamedTuple):
    """A scenario whose placeholders are not yet filled in."""

    name: str  # empty in a file without [[sweep.conditions]]
    scenario: dict[str, Any]
    vary: dict[str, list[Value]]

    @property
    def size(self) -> int:
        """The number of its conditions."""
        return math.prod(map(len, self.vary.values()))

    def combinations(self) -> Iterator[dict[str, Value]]:
        """The values of each of its conditions."""
        own: dict[str, Value] = {FACTOR: self.name} if self.name else {}
        for values in product(*self.vary.values()):
            yield own | dict(zip(self.vary, values, strict=True))


def variants_of(scenario: dict[str, Any], table: SweepTable, columns: Sequence[str]) -> list[Variant]:
    """The placeholders of the judges and scores count for every variant."""
    variants = []
    all_used: list[str] = []
    for name, own in _scenarios(scenario, table.conditions).items():
        used = list(dict.fromkeys(names_in([own, table.measures])))
        vary = {factor: values for factor, values in table.vary.items() if factor in used}
        variants.append(Variant(name, own, vary))
        all_used += used
    _check_names(all_used, table, columns)
    return variants


def _scenarios(scenario: dict[str, Any], tables: Sequence[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    if not tables:
        return {"": scenario}
    scenarios: dict[str, dict[str, Any]] = {}
    for number, table in enumerate(tables, 1):
        with located(f"sweep.conditions #{number}"):
            name = table.get("name")
            if not isinstance(name, str) or not name.strip() or name in scenarios or PLACEHOLDER.search(name):
                raise InputError('it needs a name of its own, with no placeholder, such as: name = "council"')
            scenarios[name] = _merged(scenario, table)
    return scenarios


def _merged(scenario: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Each key of the table replaces the scenario's, except that `run` is replaced key by key."""
    merged = scenario | {key: value for key, value in table.items() if key != "name"}
    usual_run = scenario.get("run", {})
    own_run = table.get("run", {})
    if not isinstance(usual_run, dict) or not isinstance(own_run, dict):
        raise InputError("run must be a table, such as: run = { turns = 4 }")
    has_own_protocol = "phases" in table or "protocol" in own_run or "referee" in own_run
    if has_own_protocol:  # which replaces the whole of the scenario's
        usual_run = {key: value for key, value in usual_run.items() if key not in _PROTOCOL_KEYS}
        merged["phases"] = table.get("phases", [])
    merged["run"] = usual_run | own_run
    return merged


def _check_names(used: Sequence[str], table: SweepTable, columns: Sequence[str]) -> None:
    given = [*table.vary, *columns]
    unused = [one_line(name, 40) for name in given if name not in used]
    if table.conditions:
        given.append(FACTOR)
    for name in given:
        if given.count(name) > 1:
            raise InputError(
                f'"{name}" is more than one of: a column, a name under [sweep.vary], and the factor of '
                "[[sweep.conditions]]. Rename one."
            )
    for name in used:
        if name in given:
            continue
        if columns:
            advice = "The dataset has no such column; its first line must name them."
        else:
            advice = f'Under [sweep.vary], add: {name} = ["…"].'
        raise InputError(f"{placeholder(name)} has no values. {advice} {did_you_mean(name, unused)}".strip())
    for name, values in table.vary.items():
        with located(f"sweep.vary.{name}"):
            if name not in used:
                raise InputError(
                    f"no string holds {placeholder(name)}. Use it in one, or remove these values."
                )
            _check_values(values)


def _check_values(values: object) -> None:
    if not isinstance(values, list) or not values:
        raise InputError('give a list of one or more values, such as ["kind", "blunt"].')
    seen = set()
    for value in values:
        if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
            raise InputError("each value must be text in quotes, a number, true or false.")
        text = as_text(value)
        if text in seen:
            raise InputError(f'"{one_line(text, 40)}" is there twice. For more runs, raise repeats.')
        seen.add(text)
