"""The one reader of a model's answer to a closed question. It gives the right value, or none."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple, cast

from chatlab_tui.core.free_answers import COUNTING, NUMBER, bare, quantity, unescaped
from chatlab_tui.core.game_types import Field, FieldValue
from chatlab_tui.text import fold
from chatlab_tui.text.patterns import lazy_pattern

Answer = str | float
_Weight = Literal["final", "asked for", "other", "aside"]

_KEYS = ["answer", "verdict", "score", "rating", "choice", "vote", "next speaker", "next_speaker"]
_KEYS += ["overall", "total", "decision", "conclusion"]
_FINAL = lazy_pattern(r"\b(final|revised|correct|corrected|updated|actual)\b", re.I)
_COLON = r"[*_]{0,3}[ \t]{0,9}[:：](?:[*_]{1,3}(?=\s))?\s{0,9}"
_LABEL = lazy_pattern(
    r"(?:^[ \t#>*_-]{0,9}|(?:(?<=[.!?] )|(?<=[.!?][\"”'’)] ))[*_]{0,3})(?:my )?((?:[\w'’]{1,20} ){0,2}?)"
    rf"({'|'.join(_KEYS)}){_COLON}(?=(.{{1,400}}))",
    re.I | re.M,
)
_QUOTING = lazy_pattern(r"\b(wrote|said|says|writes|replied|reads):\s*\Z", re.I)
_MARKED = lazy_pattern(
    r"\$?\\boxed\{((?:[^{}]|\{[^{}]{0,200}\}){1,200})\}\$?|<answer>\s*([^<]{1,400}?)\s*</answer>", re.I
)
_STATED = lazy_pattern(
    r"(?P<opens>(?:^|(?<=[.!?] ))(?:(?:so|thus|therefore|hence),? )?)?"
    rf"\b(?:the|my) (?:final |correct |right )?(?:{'|'.join(_KEYS)}) "
    rf"(?:is|should be|would be):? (?=(.{{1,400}}))",
    re.I | re.M,
)
_RETRACTION = lazy_pattern(
    r"(?:^|[.!?,;:(—–-] ?)(?:(?:but|no|oh|well),? )?"
    r"(?:wait\b(?! for| until)|actually\b|hmm|oops|sorry\b|correction|edit:|update:)"
    r"|on (?:second thought|reflection)|scratch that|make that|take (?:that|it) back|\bI meant?\b"
    r"|\b(?:change|changing|revise|revising) (?:my|that|it to)\b|\bI (?:was wrong|misread)|let me reconsider"
    r"|\blooking again|\brevised to\b",
    re.I | re.M,
)
_REASON = lazy_pattern(rf"^[ \t#>*_-]{{0,9}}(?:reason(?:ing)?|explanation){_COLON}", re.I | re.M)
_REASON_LINE = lazy_pattern(_REASON.pattern + r".*", re.I | re.M)
_ANSWER_LINE = lazy_pattern(rf"^[ \t#*_-]{{0,9}}answer{_COLON}(.+)", re.I | re.M)
_DRESSING = " \t*_`\"'“”‘’«»[]<>.!。"
_CLAUSE_END = r"[*_`\"'”’\]]*(?:[.,;:!](?:\s|$)|[。，]| [-–—(]|—| because\b)"
_CLAUSE_BREAK = lazy_pattern(r"[.,;:!?](?:\s|$)|[。，()\n—–]| - | (?=(?:or|and|but)\b)")
_CONCLUDES = lazy_pattern(
    r"^(?:or|and|but|maybe|perhaps|possibly|probably|rather|so|thus|hence)\b|\b(?:i|it['’]?s|is)\b"
)
_ANY_NUMBER = (-math.inf, math.inf)
_SCORE = lazy_pattern(
    rf"[$€£¥]? ?({NUMBER})[*_]*(?: ?(%)| ?[$€£]| (?:points?|dollars|euros|usd|eur))?"
    rf"(?: ?(?:/|out of) ?(?:{NUMBER}))?(?:$|{_CLAUSE_END}(?!\s*\d+\W*$))"
)
_TOP = lazy_pattern(rf"(?:/|\bout of|\(of|\bmax\w*:?(?: of)?|\(\d+ ?(?:to|[-–])) ?({NUMBER})")
_NAMED_SCALE = lazy_pattern(
    rf"scale (?:of |from )?(?:[\d.]+ ?)?(?:to|[-–]) ?({NUMBER})|(?<![\d.])(\d+)(?:[- ](?:point|star))? scale"
    r"|\([01] ?(?:to|[-–]) ?(\d+)\)|(?<!\d )out of (\d+)"
)
_AGAINST = lazy_pattern(
    r"\b(?:not|never|except|but|besides|than|already|just|enough|no|nobody|else)\b|n['’]t\b"
)


_TURNS = lazy_pattern(r"\b(?:but|however|at first|initially|although)\b", re.I)
_WHY = lazy_pattern(r"\W*(?:because|since|as|who)\b|[*_]* ?[-–—(]")
_IS_CHOSEN = r"(?=\W*$|\W* (?:should|must|is next|next|goes|speaks|to speak|has the floor)\b)"


class _Candidate(NamedTuple):
    """A place where the answer may stand."""

    weight: _Weight  # an aside can only cast doubt
    said: str
    rest: str  # of the text
    after: str = ""


def comparable(text: str) -> str:
    """Without case, accents, or the dress of Markdown and LaTeX."""
    return " ".join(fold(unescaped(text)).strip(_DRESSING).split())


def read_answer(
    text: str, choices: Sequence[str] = (), scale: Sequence[float] = (), names: bool = False
) -> tuple[Answer | None, str]:
    """One of `choices`, or a number within `scale`, and the reason. Without a value, that is the whole text.

    `names` says that the choices are people, whom a short sentence may just mention.
    """
    text = text.strip()
    found = _candidates(text)
    read = [(c, _score(c.said, scale, text) if scale else _choice(c.said, choices)) for c in found]
    values = {value for _, value in read if value is not None}
    if names and not values and all(c.weight in ("other", "aside") for c in found):
        return _only_one_named(text, choices), text
    given = [(c, value) for c, value in read if value is not None and c.weight != "aside"]
    unreadable = any(value is None and c.weight in ("final", "asked for") for c, value in read)
    if len(values) != 1 or not given or unreadable:
        return None, text
    last, value = min(given, key=lambda pair: len(pair[0].after))
    sequel = f"{last.said}\n{_REASON_LINE.sub('', last.after)}"[:4000]
    if _RETRACTION.search(sequel) or _gives_another(sequel, value, choices, scale):
        return None, text
    if text.startswith(last.said) and _opens_only(last.said, str(value), choices if names else ()):
        return None, text
    alone = _SCORE.fullmatch(_in_digits(last.said)) or comparable(last.said) == comparable(str(value))
    return value, _REASON.sub("", last.rest if alone else text).strip()


def read_field(text: str, field: Field, others: Sequence[str] = ()) -> FieldValue | None:
    """The value on the line `name: …`. `others` name the answer's other fields. Prose is never a value."""
    found = _field_candidates(text.strip(), field, others)
    values = {_field_value(candidate.said, field) for candidate in found}
    if len(values) != 1 or (value := values.pop()) is None:
        return None
    sequel = f"{found[-1].said}\n{found[-1].after}"[:4000]
    for other in ("reason", *others):
        sequel = _field_line(other).sub("", sequel)
    scale, choices = _ANY_NUMBER if field.kind == "number" else (), [*map(str, field.choices)]
    closed = field.kind in ("choice", "number") and not isinstance(value, tuple)
    if _RETRACTION.search(sequel) or (closed and _gives_another(sequel, cast(Answer, value), choices, scale)):
        return None
    return value


def _field_line(name: str) -> re.Pattern[str]:
    """A label, its line, and any list under it."""
    spelled = "[ _]".join(map(re.escape, re.split("[ _]", name)))
    return re.compile(
        rf"(?:^[ \t#*_`-]{{0,9}}|(?<=[.!?;,] )[*_`]{{0,3}})(?:my )?(?P<final>final )?{spelled}`?{_COLON}"
        r"(?P<said>.{0,1000}(?:\n{1,2}[ \t]{0,9}\d{1,3}[.)] .{1,400}){0,100})",
        re.I | re.M,
    )


def _field_candidates(text: str, field: Field, others: Sequence[str]) -> list[_Candidate]:
    found, finals = list(_in_json(text, [field.name.lower()])), list[_Candidate]()
    for line in islice(_field_line(field.name).finditer(text), 100):
        said = line["said"] if field.kind == "ranking" else line["said"].partition("\n")[0]
        after = text[line.start("said") + len(said) :]
        for other in others:  # as in "price: 47, accept: no"
            said = _field_line(other).sub("", said)
        said = _MARKED.sub(lambda inner: inner[1] or inner[2], said).strip().rstrip(",;")
        if not _QUOTING.search(text[max(0, line.start() - 40) : line.start()]):
            found.append(candidate := _Candidate("asked for", said, "", after))
            finals += [candidate] * bool(finals or line["final"])
    if found or others:
        return finals or found
    if marked := [candidate for candidate in _marked(text) if candidate.weight in ("final", "asked for")]:
        return [candidate for candidate in marked if candidate.weight == "final"] or marked
    said = comparable(text).removeprefix("response ")
    is_alone = {
        "choice": said in {comparable(str(choice)) for choice in field.choices},
        "ranking": "\n" not in text and len(text) <= sum(len(str(choice)) + 12 for choice in field.choices),
    }.get(field.kind, _SCORE.fullmatch(_in_digits(text[:100])) and len(text) <= 100)
    return [_Candidate("other", text, "")] if is_alone else []


def _field_value(said: str, field: Field) -> FieldValue | None:
    by_text = {str(choice): choice for choice in field.choices}
    if field.means:
        said = re.sub(r"\bresponse ", "", said, flags=re.I)
    if field.kind == "choice":
        return by_text.get(_choice(said, list(by_text)) or "")
    if field.kind == "ranking":
        return _ranking(said, list(by_text))
    if field.kind == "text":
        return _free_value(said)
    number = _score(said, _ANY_NUMBER, "")
    if number is None or abs(number) > 1e15:
        return None
    return int(number) if number.is_integer() else number


def _free_value(said: str) -> FieldValue | None:
    """A number, if it has no unit and a float can hold it."""
    found = quantity(said)
    if (
        not found
        or found.unit
        or len(found.number.as_tuple().digits) > 15
        or abs(found.number.adjusted()) > 14
    ):
        return bare(said)[:200] if said.strip(" \t*_`\"'.") else None
    return found.value


def _ranking(said: str, choices: Sequence[str]) -> tuple[str, ...] | None:
    """Every choice once. A list has one on each line, perhaps with a reason."""
    if "\n" in said:
        places = [line for line in said.split("\n") if line.strip()]
    else:
        places = re.split(r"[,;>→]| then | (?=\d{1,3}[.)] )", re.sub(r"\([^()]*\)|(?<=,) then\b", "", said))
    ranked = [_choice(re.sub(r"^\s*\d{1,3}[.)] ", "", place), choices) for place in places if place.strip()]
    complete = len(ranked) == len(choices) and set(ranked) == set(choices)
    return tuple(map(str, ranked)) if complete else None


def _candidates(text: str) -> list[_Candidate]:
    found = [*_in_json(text), *_marked(text)]
    if (
        _REASON.match(text)
        and len(lines := list(_ANSWER_LINE.finditer(text))) == 1
        and lines[0].end() == len(text)
    ):
        # The very form that was asked for. Any other mark is quoted in the reason.
        said = _MARKED.sub(lambda inner: inner[1] or inner[2], lines[0][1])
        return [_Candidate("asked for", said[:400], text[: lines[0].start()])]
    if finals := [candidate for candidate in found if candidate.weight == "final"]:
        return finals + [c for c in found if len(c.after) < len(finals[-1].after)]
    if all(candidate.weight == "aside" for candidate in found):
        return found + _unmarked(text)
    if not any(candidate.weight == "asked for" for candidate in found):
        found += (candidate._replace(weight="aside") for candidate in _unmarked(text))
    return found


def _in_json(text: str, keys: Sequence[str] = _KEYS) -> Iterator[_Candidate]:
    for start in islice(re.finditer(r'\{\s{0,40}"', text), 20):
        with suppress(ValueError, RecursionError):
            fields, end = json.JSONDecoder().raw_decode(text, start.start())
            fields = {key.lower(): value for key, value in fields.items()}
            reason = str(
                fields.get("reason") or fields.get("reasoning") or text[: start.start()].partition("```")[0]
            )
            for key in (key for key in keys if key in fields):
                said = ", ".join(map(str, fields[key])) if isinstance(fields[key], list) else str(fields[key])
                yield _Candidate("asked for" if key == "answer" else "other", said, reason, text[end:])


def _marked(text: str) -> Iterator[_Candidate]:
    def around(weight: _Weight, said: str, start: int, end: int) -> _Candidate:
        return _Candidate(weight, said, text[:start] + text[end:], text[end:])

    for label in islice(_LABEL.finditer(text), 100):
        quoted = ">" in label[0] or _QUOTING.search(text[max(0, label.start() - 40) : label.start()])
        if not quoted:
            said = _MARKED.sub(lambda inner: inner[1] or inner[2], label[3])
            weight: _Weight = (
                "final"
                if _FINAL.search(label[1])
                else "asked for"
                if label[0].strip(" \t#*_-").lower().startswith("answer")
                else "other"
                if label[1].lower() in ("", "overall ", "total ")
                else "aside"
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
    found += (_Candidate("aside", line, "") for line in before.split("\n")[-20:] if len(line.split()) == 1)
    return found if re.match(r"1[.)] ", first) else [*found, _Candidate("other", first[:400], after, after)]


def _choice(answer: str, choices: Sequence[str]) -> str | None:
    said, by_form = comparable(answer), {comparable(choice): choice for choice in choices}
    for whole in (said, said.strip("()"), {"true": "yes", "false": "no"}.get(said)):
        if whole in by_form:
            return by_form[whole]
    said = re.sub(r"^(yes|no) (?=(they|he|she|it|both|there)\b)", r"\1, ", said)
    forms = sorted(by_form, key=len, reverse=True)
    return next((by_form[form] for form in forms if re.match(re.escape(form) + _CLAUSE_END, said)), None)


def _in_digits(text: str) -> str:
    said = comparable(re.sub(r"^([\s*_]*)\.(?=\d)", r"\g<1>0.", text)).replace("−", "-")
    said = re.sub(r"^-([$€£¥])", r"\1-", said)
    return re.sub(rf"\b({'|'.join(COUNTING)})\b", lambda word: str(COUNTING.index(word[1])), said)


def _score(answer: str, scale: Sequence[float], whole: str) -> float | None:
    (low, high), said = scale, _in_digits(answer)
    if not (found := _SCORE.match(said)) or (found[2] and high != 100):
        return None
    if high == math.inf:  # any number, so a fraction is not a score out of something
        return None if _TOP.search(found[0]) else float(found[1].replace(",", ""))
    tops = [*_TOP.findall(said), *map("".join, _NAMED_SCALE.findall(_in_digits(whole[:20_000])))]
    if any(float(top.replace(",", "")) != high for top in tops):
        return None
    return score if low <= (score := float(found[1].replace(",", ""))) <= high else None


def _gives_another(text: str, value: Answer, choices: Sequence[str], scale: Sequence[float]) -> bool:
    """Whether a later clause is, or ends in, another answer: "yes, or maybe no", "so I give it 9"."""
    others = {comparable(choice) for choice in choices} - {comparable(str(value))}
    for clause in map(comparable, _CLAUSE_BREAK.split(text)[1:]):
        if any(f" {clause}".endswith(f" {other}") for other in others) and (
            clause in others or _CONCLUDES.search(clause)
        ):
            return True
        if (
            scale
            and (number := re.search(r"(?:^| )(\d+(?:\.\d+)?)$", clause))
            and float(number[1]) != value
            and not _TOP.search(clause)
        ):
            return True
    return False


def _opens_only(line: str, value: str, names: Sequence[str]) -> bool:
    """Whether a reply merely starts with this word: "Yes, but…", or "Ann, thank you. Now Bob"."""
    rest = comparable(line).removeprefix(comparable(value))
    if names:
        return not _WHY.match(rest) and any(_mention(name).search(rest) for name in names if name != value)
    return comparable(value) in ("yes", "no") and bool(_TURNS.search(rest))


def _mention(name: str, followed_by: str = "") -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9]){re.escape(comparable(name))}(?![a-z0-9]){followed_by}")


def _only_one_named(text: str, names: Sequence[str]) -> str | None:
    said = whole = comparable(text[:2000])
    named = []
    for name in sorted(names, key=len, reverse=True):  # so that "Ann Lee" is not also Ann
        said, count = _mention(name).subn(" ", said)
        named += [name] * bool(count)
    doubtful = _AGAINST.search(said) or _RETRACTION.search(text[:2000]) or len(text) > 2000
    return (
        named[0]
        if len(named) == 1 and not doubtful and _mention(named[0], _IS_CHOSEN).search(whole)
        else None
    )
