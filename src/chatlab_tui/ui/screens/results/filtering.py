"""Choosing runs by what is typed: words, and terms such as `tone=kind`, `deal!=yes` or `label=differs`."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from chatlab_tui.core.errors import did_you_mean
from chatlab_tui.core.experiment_types import as_text
from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.scoring.runs import ScoredRun, ScoreValue
from chatlab_tui.text import fold

_TERM = re.compile(
    r"""
    (?: (?P<name>[^\s=!"]+) (?P<sign>!?=) )?
    (?: " (?P<quoted>[^"]*) "? | (?P<bare>\S+) )
    """,
    re.VERBOSE,
)


class _Term(NamedTuple):
    name: str  # as it was typed; empty for a plain word
    value: str  # folded
    is_negated: bool


def _terms(query: str) -> list[_Term]:
    return [
        _Term(found["name"] or "", fold(found["quoted"] or found["bare"] or ""), found["sign"] == "!=")
        for found in _TERM.finditer(query)
    ]


def run_filter(query: str, search: Callable[[str], Collection[str]]) -> Callable[[ScoredRun], bool]:
    """A test that a run meets every term. `search` gives the conversations whose messages hold a word."""
    terms = _terms(query)
    named = [term for term in terms if term.name]
    words = {term.value: search(term.value) for term in terms if not term.name and term.value.strip()}

    def matches(run: ScoredRun) -> bool:
        facts = _facts(run)
        for term in named:
            has_value = term.value in facts.get(fold(term.name), ())
            if has_value == term.is_negated:
                return False
        if not words:
            return True
        text = _searchable_text(run, facts)
        return all(word in text or run.trial.conversation in hits for word, hits in words.items())

    return matches


def _facts(run: ScoredRun) -> dict[str, set[str]]:
    """The values that each name may be matched by, all folded."""
    facts = {name: {as_text(value)} for name, value in (run.row.values | run.condition.values).items()}
    facts["state"] = {run.trial.result.state}
    for name, scored in run.scores.items():
        facts[name] = _score_facts(scored)
    labels = set()
    for judge in run.condition.judges:
        verdict = run.verdicts.get(judge.name)
        facts.setdefault(judge.name, set()).add(wording.verdict_text(verdict))
        label = run.label(judge)
        if label is not None:
            labels.add(wording.value_text(label))
            labels.add("agrees" if verdict and verdict.value == label else "differs")
    facts["label"] = labels or {"none"}
    return {fold(name): {fold(value) for value in values} for name, values in facts.items()}


def _score_facts(scored: ScoreValue) -> set[str]:
    facts = {"" if scored.value is None else f"{scored.value:.10g}"}
    if scored.answer is not None:
        facts.add(as_text(scored.answer))
    else:
        facts.add("tie" if scored.is_tie else "missing")
        facts.add(scored.problem)
    return facts


def _searchable_text(run: ScoredRun, facts: dict[str, set[str]]) -> str:
    pieces = [value for values in facts.values() for value in values]
    pieces += [fold(verdict.reason) for verdict in run.verdicts.values()]
    return " ".join(pieces)


def unknown_name(query: str, runs: Iterable[ScoredRun]) -> str:
    """A message about the first term whose name none of these runs has. Empty if there is none."""
    known: set[str] = set()
    for run in runs:
        known.update(_facts(run))
        known.update(fold(score.name) for score in run.condition.scores)
    for term in _terms(query):
        if known and term.name and fold(term.name) not in known:
            return f'Nothing here is called "{term.name}". {did_you_mean(term.name, known)}'.strip()
    return ""
