"""The conditions of an experiment: its `[[sweep.conditions]]`, each crossed with the values that it uses."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from chatlab_tui.config.toml_files import located
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.experiment_types import PLACEHOLDER, Value, as_text
from chatlab_tui.experiments.design.placeholders import names_in
from chatlab_tui.text import one_line

FACTOR = "condition"  # whose values are the tables' names
_PROTOCOL_KEYS = ("protocol", "referee", "rounds", "options", "drop_failed")


class Variant(NamedTuple):
    """A scenario whose placeholders are not yet filled in."""

    name: str  # empty in a file without [[sweep.conditions]]
    scenario: dict[str, Any]
    vary: dict[str, list[Value]]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.vary.values()))

    def combinations(self) -> Iterator[dict[str, Value]]:
        own: dict[str, Value] = {FACTOR: self.name} if self.name else {}
        return (own | dict(zip(self.vary, values, strict=True)) for values in product(*self.vary.values()))


def variants_of(
    scenario: dict[str, Any],
    tables: Sequence[dict[str, Any]],
    vary: dict[str, Any],
    measures: object,
    columns: Collection[str],
) -> list[Variant]:
    """`measures` are the judges and scores, whose placeholders count for every condition."""
    scenarios = {} if tables else {"": scenario}
    for number, table in enumerate(tables, 1):
        with located(f"sweep.conditions #{number}"):
            name = table.get("name")
            if not isinstance(name, str) or not name.strip() or name in scenarios or PLACEHOLDER.search(name):
                raise InputError('it needs a name of its own, with no placeholder, such as: name = "council"')
            scenarios[name] = _merged(scenario, table)
    uses = {name: dict.fromkeys(names_in([own, measures])) for name, own in scenarios.items()}
    _check_names([name for used in uses.values() for name in used], vary, columns, bool(tables))
    return [
        Variant(name, own, {factor: values for factor, values in vary.items() if factor in uses[name]})
        for name, own in scenarios.items()
    ]


def _merged(scenario: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Each key replaces the scenario's, except that `run` is replaced key by key."""
    merged = scenario | {key: value for key, value in table.items() if key != "name"}
    usual, own = scenario.get("run", {}), table.get("run", {})
    if not (isinstance(usual, dict) and isinstance(own, dict)):
        raise InputError("run must be a table, such as: run = { turns = 4 }")
    if "phases" in table or own.keys() & {
        "protocol",
        "referee",
    }:  # another protocol replaces the whole of one
        usual = {key: value for key, value in usual.items() if key not in _PROTOCOL_KEYS}
        merged["phases"] = table.get("phases", [])
    return merged | {"run": usual | own}


def _check_names(used: Sequence[str], vary: dict[str, Any], columns: Collection[str], named: bool) -> None:
    given = [*vary, *columns, *[FACTOR] * named]
    for name in (name for name in given if given.count(name) > 1):
        raise InputError(
            f'"{name}" is more than one of: a column, a name under [sweep.vary], and the factor of '
            "[[sweep.conditions]]. Rename one."
        )
    for name in (name for name in used if name not in given):
        hint = did_you_mean(name, (one_line(other, 40) for other in (*vary, *columns) if other not in used))
        fix = f'Under [sweep.vary], add: {name} = ["…"].'
        fix = "The dataset has no such column; its first line must name them." if columns else fix
        raise InputError(f"{{{{{name}}}}} has no values. {fix} {hint}".strip())
    for name, values in vary.items():
        with located(f"sweep.vary.{name}"):
            if name not in used:
                raise InputError(f"no string holds {{{{{name}}}}}. Use it in one, or remove these values.")
            _check_values(values)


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
