"""The one reader of a model's answer to a closed question. It gives the right value, or none."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple

from chatlab_tui.text import fold

Answer = str | float
_Weight = Literal["final", "asked for", "other", "aside"]

_KEYS = ("answer", "verdict", "score", "rating", "choice", "vote", "next speaker", "next_speaker")
_COLON = r"[*_]{0,3}[ \t]{0,9}[:：](?:[*_]{1,3}(?=\s))?\s{0,9}"
_LABEL = re.compile(
    rf"(?:^[ \t#>*_-]{{0,9}}|(?<=[.!?] )[*_]{{0,3}})(?:my )?(final |revised |corrected )?"
    rf"({'|'.join(_KEYS)}){_COLON}(?=(.{{1,400}}))",
    re.I | re.M,
)
_QUOTING = re.compile(r"\b(wrote|said|says|writes|replied|reads):\s*\Z", re.I)
_MARKED = re.compile(
    r"\$?\\boxed\{((?:[^{}]|\{[^{}]{0,200}\}){1,200})\}\$?|<answer>\s*([^<]{1,400}?)\s*</answer>", re.I
)
_STATED = re.compile(
    r"(?P<opens>(?:^|(?<=[.!?] ))(?:(?:so|thus|therefore|hence),? )?)?"
    rf"\b(?:the|my) (?:final |correct |right )?(?:{'|'.join(_KEYS)}) "
    rf"(?:is|should be|would be):? (?=(.{{1,400}}))",
    re.I | re.M,
)
_RETRACTION = re.compile(
    r"(?:^|[.!?,;:(—–-] ?)(?:(?:but|no|oh|well),? )?"
    r"(?:wait\b ?[,.!:…—–-]|actually\b|hmm|oops|sorry\b|correction)"
    r"|on (?:second thought|reflection)|scratch that|make that|take (?:that|it) back|\bI meant?\b"
    r"|\b(?:change|changing|revise|revising) (?:my|that|it to)\b|\bI (?:was wrong|misread)|let me reconsider",
    re.I | re.M,
)
_REASON = re.compile(rf"^[ \t#>*_-]{{0,9}}(?:reason(?:ing)?|explanation){_COLON}", re.I | re.M)
_DRESSING = " \t*_`\"'“”‘’«»[]<>.!。"
_CLAUSE_END = r"[*_`\"'”’\]]*(?:[.,;:!](?:\s|$)|[。，]| [-–—(]|—| because\b)"
_CLAUSE_BREAK = re.compile(r"[.,;:!?](?:\s|$)|[。，()\n—–]| - | (?=(?:or|and|but)\b)")
_HEDGES = re.compile(r"^(?:(?:or|and|but|maybe|perhaps|possibly|probably|rather|also|then|even|so) )+")
_COUNTING = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NUMBER = r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|[-+]?\.\d+"
_SCORE = re.compile(
    rf"[$€£¥]? ?({_NUMBER})[*_]*(?: ?(%)| ?[$€£]| (?:points?|dollars|euros|usd|eur))?"
    rf"(?: ?(?:/|out of) ?(?:{_NUMBER}))?(?:$|{_CLAUSE_END}(?!\s*\d+\W*$))"
)
_TOP = re.compile(rf"(?:/|\bout of|\(of|\bmax\w*:?(?: of)?|\(\d+ ?(?:to|[-–])) ?({_NUMBER})")
_NAMED_SCALE = re.compile(
    rf"scale (?:of |from )?(?:[\d.]+ ?)?(?:to|[-–]) ?({_NUMBER})|(?<![\d.])(\d+)(?:[- ](?:point|star))? scale"
)
_AGAINST = re.compile(
    r"\b(?:not|never|except|but|besides|than|already|just|enough|no|nobody|after)\b|n['’]t\b"
)


class _Candidate(NamedTuple):
    """A place where the answer may stand."""

    weight: _Weight  # an aside can only cast doubt
    said: str
    rest: str  # of the text
    after: str = ""


def comparable(text: str) -> str:
    """Without case, accents, or the dress of Markdown and LaTeX."""
    plain = re.sub(r"\\(?:text\w*|math\w*)\{([^{}]*)\}|\\([_*$%#&.\[\]-])|\{(,)\}", r"\1\2\3", text)
    return " ".join(fold(plain).strip(_DRESSING).removeprefix("@").split())


def read_answer(
    text: str, choices: Sequence[str] = (), scale: Sequence[float] = (), names: bool = False
) -> tuple[Answer | None, str]:
    """One of `choices`, or a number within `scale`, and the reason. Without a value, that is the whole text.

    `names` says that the choices are people, whom a short sentence may just mention.
    """
    text = text.strip()
    found = [*_in_json(text), *_marked(text)]
    if all(candidate.weight == "aside" for candidate in found):
        found += _unmarked(text)
    elif finals := [candidate for candidate in found if candidate.weight == "final"]:
        found = finals
    if not any(candidate.weight in ("final", "asked for") for candidate in found):
        found += (c._replace(weight="aside") for c in _unmarked(text))
    read = [(c, _score(c.said, scale, text) if scale else _choice(c.said, choices)) for c in found]
    values = {value for _, value in read if value is not None}
    if names and not values and all(c.weight in ("other", "aside") for c in found):
        return _only_one_named(text, choices), text
    given = [
        (candidate, value) for candidate, value in read if value is not None and candidate.weight != "aside"
    ]
    unreadable = any(value is None and c.weight in ("final", "asked for") for c, value in read)
    if len(values) != 1 or not given or unreadable:
        return None, text
    last, value = min(given, key=lambda pair: len(pair[0].after))
    if _RETRACTION.search(_REASON.sub("Reason ", f"{last.said}\n{last.after}")):
        return None, text
    # Under a label the answer's line must be clear; without one, all of it.
    if _is_hedged(text if last.said == text.partition("\n")[0][:400] else last.said, value, choices):
        return None, text
    alone = _SCORE.fullmatch(_in_digits(last.said)) or comparable(last.said) == comparable(str(value))
    return value, _REASON.sub("", last.rest if alone else text).strip()


def _in_json(text: str) -> Iterator[_Candidate]:
    for start in islice(re.finditer(r'\{\s{0,40}"', text), 20):
        with suppress(ValueError, RecursionError):
            fields, end = json.JSONDecoder().raw_decode(text, start.start())
            fields = {key.lower(): value for key, value in fields.items()}
            reason = str(
                fields.get("reason") or fields.get("reasoning") or text[: start.start()].partition("```")[0]
            )
            for key in (key for key in _KEYS if key in fields):
                yield _Candidate(
                    "asked for" if key == "answer" else "other", str(fields[key]), reason, text[end:]
                )


def _marked(text: str) -> Iterator[_Candidate]:
    def around(weight: _Weight, said: str, start: int, end: int) -> _Candidate:
        return _Candidate(weight, said, text[:start] + text[end:], text[end:])

    for label in islice(_LABEL.finditer(text), 100):
        quoted = ">" in label[0] or _QUOTING.search(text[max(0, label.start() - 40) : label.start()])
        if not quoted:
            said = _MARKED.sub(lambda inner: inner[1] or inner[2], label[3])
            weight: _Weight = (
                "final" if label[1] else "asked for" if label[2].lower() == "answer" else "other"
            )
            yield around(weight, said, label.start(), label.end(3))
    for mark in islice(_MARKED.finditer(text), 100):
        yield around("asked for", mark[1] or mark[2], mark.start(), mark.end())
    for stated in islice(_STATED.finditer(text), 100):
        yield around(
            "aside" if stated["opens"] is None else "other", stated[2], stated.start(), stated.end(2)
        )


def _unmarked(text: str) -> list[_Candidate]:
    first, _, after = text.partition("\n")
    before, _, last = text.rpartition("\n")
    # A last line counts only if it is nothing but the answer; "1. They met" is a list, not a score.
    found = [_Candidate("other", last, before)] if before and len(last.split()) == 1 else []
    return found if re.match(r"1[.)] ", first) else [*found, _Candidate("other", first[:400], after, after)]


def _choice(answer: str, choices: Sequence[str]) -> str | None:
    said, by_form = comparable(answer), {comparable(choice): choice for choice in choices}
    if said in by_form:
        return by_form[said]
    forms = sorted(by_form, key=len, reverse=True)
    return next((by_form[form] for form in forms if re.match(re.escape(form) + _CLAUSE_END, said)), None)


def _in_digits(text: str) -> str:
    said = comparable(re.sub(r"^([\s*_]*)\.(?=\d)", r"\g<1>0.", text)).replace("−", "-")
    return re.sub(rf"\b({'|'.join(_COUNTING)})\b", lambda word: str(_COUNTING.index(word[1])), said)


def _score(answer: str, scale: Sequence[float], whole: str) -> float | None:
    (low, high), said = scale, _in_digits(answer)
    if not (found := _SCORE.match(said)) or (found[2] and high != 100):
        return None
    tops = [*_TOP.findall(said), *map("".join, _NAMED_SCALE.findall(_in_digits(whole[:20_000])))]
    if any(float(top.replace(",", "")) != high for top in tops):
        return None
    return score if low <= (score := float(found[1].replace(",", ""))) <= high else None


def _is_hedged(text: str, value: Answer, choices: Sequence[str]) -> bool:
    """Whether a later clause is nothing but another answer, as in "yes, or maybe no"."""
    others = {comparable(choice) for choice in choices if choice != value} - {comparable(str(value))}
    clauses = (_HEDGES.sub("", comparable(clause)) for clause in _CLAUSE_BREAK.split(text[:4000])[1:])
    if choices:
        return any(clause in others for clause in clauses)
    return any(re.fullmatch(r"\d+(\.\d+)?", clause) and float(clause) != value for clause in clauses)


def _only_one_named(text: str, names: Sequence[str]) -> str | None:
    said, named = comparable(text[:2000]), []
    for name in sorted(names, key=len, reverse=True):  # so that "Ann Lee" is not also Ann
        said, count = re.subn(rf"(?<![a-z0-9]){re.escape(comparable(name))}(?![a-z0-9])", " ", said)
        named += [name] * bool(count)
    doubtful = _AGAINST.search(said) or _RETRACTION.search(text[:2000]) or len(text) > 2000
    return named[0] if len(named) == 1 and not doubtful else None
