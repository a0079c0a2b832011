"""Reading a judge's answer. Whatever could be read two ways is unusable: it is never guessed at."""

import re
from contextlib import suppress

import msgspec

from chatlab_tui.core.experiment_types import Judge
from chatlab_tui.text import fold

_ANSWER_KEYS = ("answer", "verdict", "score", "rating", "choice")
_KEYS = f"(?:final )?(?:{'|'.join(_ANSWER_KEYS)})"
_COLON = r"[*_]*[ \t]*[:：](?:[*_]+(?=\s))?\s*"
_ANSWER = re.compile(rf"(?:^[ \t#>*_-]*|(?<=[.!?] )[*_]*){_KEYS}{_COLON}(.+)$", re.I | re.M)
_REASON = re.compile(rf"^[ \t#>*_-]*(?:reason(?:ing)?|explanation){_COLON}", re.I | re.M)
_DRESSING = " \t*_`\"'“”‘’«»[]<>.!。"
_CLAUSE_END = r"[*_`\"'”’\]]*(?:[.,;:!](?:\s|$)|[。，]| [-–—(]|—| because\b)"
_SCORE = re.compile(rf"([-+]?\d+(?:\.\d+)?)[*_]*(?: ?(?:/|out of) ?(\d+))?(?:$|{_CLAUSE_END}(?!\s*\d))")


def comparable(text: str) -> str:
    return " ".join(fold(text).strip(_DRESSING).split())


def read_answer(judge: Judge, text: str) -> tuple[str | float | None, str]:
    """The value, and the reason. Without a value, the reason is the whole answer."""
    text = text.strip()
    readings = {}
    for answer, rest in _candidates(text):
        value = _score(judge, answer) if judge.scale else _choice(judge, answer)
        if value is not None:
            alone = _SCORE.fullmatch(comparable(answer)) or comparable(answer) == comparable(str(value))
            readings[value] = _REASON.sub("", rest if alone else text).strip()
    return readings.popitem() if len(readings) == 1 else (None, text)


def _candidates(text: str) -> list[tuple[str, str]]:
    """Where the answer may stand, each with the rest of the text."""
    with suppress(msgspec.DecodeError, RecursionError):
        fields = msgspec.json.decode(text.strip("`").removeprefix("json"), type=dict[str, object])
        fields = {key.lower(): value for key, value in fields.items()}
        reason = str(fields.get("reason") or fields.get("reasoning") or "")
        return [(str(fields[key]), reason) for key in _ANSWER_KEYS if key in fields][:1]
    if labelled := list(_ANSWER.finditer(text)):
        last = labelled[-1]  # an earlier one may be quoted from the transcript
        return [(last[1], text[: last.start()] + text[last.end() :])]
    first, _, after = text.partition("\n")
    before, _, last_line = text.rpartition("\n")
    # A last line counts only if it is nothing but the answer; "1. They met" is a list, not a score.
    found = [(last_line, before)] if len(last_line.split()) == 1 else []
    return found if re.match(r"1[.)] ", first) else [*found, (first, after)]


def _choice(judge: Judge, answer: str) -> str | None:
    said = comparable(answer)
    by_form = {comparable(choice): choice for choice in judge.choices}
    if said in by_form:
        return by_form[said]
    for form in sorted(by_form, key=len, reverse=True):
        if opening := re.match(re.escape(form) + _CLAUSE_END, said):
            # "yes, no" only repeats the choices.
            rest = comparable(said[opening.end() :]).removeprefix("or ").removeprefix("and ")
            listed = comparable(rest.partition(",")[0]) in by_form.keys() - {form}
            return None if listed else by_form[form]
    return None


def _score(judge: Judge, answer: str) -> float | None:
    low, high = judge.scale
    found = _SCORE.match(comparable(answer).replace("−", "-"))
    if not found or (found[2] and float(found[2]) != high):
        return None
    return score if low <= (score := float(found[1])) <= high else None
