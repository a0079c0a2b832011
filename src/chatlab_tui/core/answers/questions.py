"""Reading the reply to one closed question, as a judge or a moderator gives it."""

import re
from collections.abc import Sequence

from chatlab_tui.core.answers.candidates import REASON_LABEL, Candidate, find_candidates
from chatlab_tui.core.answers.doubts import SEARCHED_FOR_DOUBT, gives_another, retracts
from chatlab_tui.core.answers.values import Answer, comparable, is_only_a_score, read_choice, read_score
from chatlab_tui.text.invisible import without_stray_invisible
from chatlab_tui.text.patterns import lazy_pattern

_REASON_LINE = lazy_pattern(REASON_LABEL.pattern + r".*", re.IGNORECASE | re.MULTILINE)
_CONTRAST = lazy_pattern(r"\b(?:but|however|at first|initially|although)\b", re.IGNORECASE)
_OPENS_A_REASON = lazy_pattern(r"\W*(?:because|since|as|who)\b|[*_]* ?[-–—(]")
_AGAINST = lazy_pattern(
    r"\b(?:not|never|except|but|besides|than|already|just|enough|no|nobody|else)\b|n['’]t\b"
)
_IS_CHOSEN = r"(?=\W*$|\W* (?:should|must|is next|next|goes|speaks|to speak|has the floor)\b)"
_LONGEST_MENTION = 2000  # characters of a reply that chooses someone just by naming them


def read_answer(
    text: str, choices: Sequence[str] = (), scale: Sequence[float] = (), names: bool = False
) -> tuple[Answer | None, str]:
    """Returns one of `choices`, or a number within `scale`, and the reason.

    If there is no clear answer, the value is None and the reason is the whole text. `names` says that the
    choices are people, whom a short sentence may just mention.
    """
    text = without_stray_invisible(text).strip()
    readings: list[tuple[Candidate, Answer | None]] = []
    for candidate in find_candidates(text):
        if scale:
            readings.append((candidate, read_score(candidate.said, scale, text)))
        else:
            readings.append((candidate, read_choice(candidate.said, choices)))

    if any(value is None and candidate.weight in ("final", "asked for") for candidate, value in readings):
        return None, text
    values = {value for _, value in readings if value is not None}
    if names and not values:
        return _only_one_named(text, choices), text
    giving = [candidate for candidate, value in readings if value is not None and candidate.weight != "aside"]
    if len(values) != 1 or not giving:
        return None, text

    answer = values.pop()
    last = min(giving, key=lambda candidate: len(candidate.after))
    sequel = f"{last.said}\n{_REASON_LINE.sub('', last.after)}"[:SEARCHED_FOR_DOUBT]
    if retracts(sequel) or gives_another(sequel, answer, choices, numeric=bool(scale)):
        return None, text
    if text.startswith(last.said) and _merely_opens(last.said, str(answer), choices if names else ()):
        return None, text

    stands_alone = is_only_a_score(last.said) or comparable(last.said) == comparable(str(answer))
    reason = last.reason if stands_alone else text
    return answer, REASON_LABEL.sub("", reason).strip()


def _merely_opens(line: str, answer: str, names: Sequence[str]) -> bool:
    """Whether a reply only starts with this word: "Yes, but…", or "Ann, thank you. Now Bob"."""
    rest = comparable(line).removeprefix(comparable(answer))
    if not names:
        return comparable(answer) in ("yes", "no") and _CONTRAST.search(rest) is not None
    if _OPENS_A_REASON.match(rest):
        return False
    return any(_mention(name).search(rest) for name in names if name != answer)


def _mention(name: str, followed_by: str = "") -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9]){re.escape(comparable(name))}(?![a-z0-9]){followed_by}")


def _only_one_named(text: str, names: Sequence[str]) -> str | None:
    """Returns the person whom a short sentence chooses, as in "I think Bob should speak"."""
    if len(text) > _LONGEST_MENTION or retracts(text):
        return None
    sentence = comparable(text)
    without_names = sentence
    named: list[str] = []
    for name in sorted(names, key=len, reverse=True):  # so that "Ann Lee" is not also Ann
        without_names, mentions = _mention(name).subn(" ", without_names)
        if mentions:
            named.append(name)
    if len(named) != 1 or _AGAINST.search(without_names):
        return None
    return named[0] if _mention(named[0], _IS_CHOSEN).search(sentence) else None
