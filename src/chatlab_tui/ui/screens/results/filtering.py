"""Choosing runs by what is typed: words, and terms such as `tone=kind`, `deal!=yes` or `label=differs`."""

import re
from collections.abc import Callable, Collection, Iterable

from chatlab_tui.core.errors import did_you_mean
from chatlab_tui.core.experiment_types import as_text
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.scoring.runs import Run
from chatlab_tui.text import fold

_TERM = re.compile(r'(?:([^\s=!"]+)(!?=))?(?:"([^"]*)"?|(\S+))')


def _facts(run: Run) -> dict[str, set[str]]:
    """The values that each name may be matched by."""
    facts = {name: {as_text(value)} for name, value in (run.row.values | run.condition.values).items()}
    facts |= {"state": {run.trial.result.state}, "label": set()}
    for name, scored in run.scores.items():
        answers = {"missing", scored.problem} if scored.answer is None else {as_text(scored.answer)}
        facts[name] = answers | {"" if scored.value is None else f"{scored.value:.10g}"}
    for judge in run.condition.judges:
        verdict, label = run.verdicts.get(judge.name), run.label(judge)
        facts.setdefault(judge.name, set()).add(wording.answer(verdict))
        if label is not None:
            agrees = verdict and verdict.value == label
            facts["label"] |= {as_text(label).removesuffix(".0"), "agrees" if agrees else "differs"}
    facts["label"] = facts["label"] or {"none"}
    return {fold(name): set(map(fold, values)) for name, values in facts.items()}


def run_filter(query: str, holding: Callable[[str], Collection[str]]) -> Callable[[Run], bool]:
    """A run must meet every term. `holding` gives the conversations whose messages hold a word."""
    terms = [(fold(name), sign, fold(quoted or bare)) for name, sign, quoted, bare in _TERM.findall(query)]
    said_in = {value: holding(value) for name, _, value in terms if not name and value.strip()}

    def keeps(run: Run) -> bool:
        facts = _facts(run) if terms else {}
        reasons = (fold(verdict.reason) for verdict in run.verdicts.values())
        words = (
            " ".join([*(value for values in facts.values() for value in values), *reasons]) if said_in else ""
        )
        return all(
            (value in facts.get(name, ())) == (sign == "=")
            if name
            else value in words or run.trial.conversation in said_in.get(value, ())
            for name, sign, value in terms
        )

    return keeps


def unknown_name(query: str, runs: Iterable[Run]) -> str:
    """What to say of the first term whose name none of these runs has."""
    known = {name for run in runs for name in (*_facts(run), *(fold(s.name) for s in run.condition.scores))}
    for name in (name for name, *_ in _TERM.findall(query) if name and known and fold(name) not in known):
        return f'Nothing here is called "{name}". {did_you_mean(name, known)}'.strip()
    return ""
