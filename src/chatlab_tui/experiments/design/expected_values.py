"""Finding an expected value that no answer could equal, and that would make a score 0% without a hint."""

from collections.abc import Sequence

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.experiment_types import PLACEHOLDER, DatasetRow, Score, Value
from chatlab_tui.core.free_answers import bare, is_expected, number_in
from chatlab_tui.core.game_types import FieldSpec
from chatlab_tui.experiments.scoring.patterns import could_give
from chatlab_tui.experiments.scoring.reading import LONGEST_ANSWER
from chatlab_tui.experiments.scoring.runs import expected_value, question_of
from chatlab_tui.text import listed, one_line

# The ways to write an answer that the comparison takes for the answer itself.
_WRAPPINGS = ("{}", "{}.", '"{}"', "'{}'", "**{}**", "*{}*", "`{}`", "({})", "[{}]", "<{}>", "{})", " {}")


def impossible_expectation(
    score: Score, setup: Setup, values: dict[str, Value], rows: Sequence[DatasetRow]
) -> str:
    """A message about the first row whose expected value no answer could equal. Empty if there is none."""
    if score.equals is None or score.judged:
        return ""
    kind = _kind_of_answer(score, setup)
    varies_by_row = any(name in rows[0].values for name in PLACEHOLDER.findall(str(score.equals)))
    for row in rows if varies_by_row else rows[:1]:
        known = row.values | values
        expected = expected_value(score.equals, known)
        if cause := _why_impossible(expected, score, kind, question_of(known)):
            place = f" in row {row.number} of the dataset" if varies_by_row else ""
            return (
                f'The score "{score.title}" expects "{_abridged(str(expected))}"{place}, which no answer '
                f"could equal: {cause}. Let equals give the final answer alone."
            )
    return ""


def _abridged(text: str) -> str:
    text = one_line(text)
    return text if len(text) <= 60 else f"{text[:35]} … {text[-20:]}"


def _kind_of_answer(score: Score, setup: Setup) -> FieldSpec:
    """What the protocol asks for, as far as that is known."""
    if score.points:
        return "number"
    phase_name, _, field = score.answer.rpartition(".")
    for phase in reversed(setup.protocol.phases if setup.protocol else ()):
        if field in phase.answer and phase_name in ("", phase.name):
            return phase.answer[field]
    return "text"


def _why_impossible(expected: str | float, score: Score, kind: FieldSpec, question: str) -> str:
    text = str(expected).strip()
    if len(text) > LONGEST_ANSWER:
        return f"it has more than {LONGEST_ANSWER:,} characters"
    if score.answer and "\n" in text:
        return "it has several lines, and an answer has one"
    if isinstance(kind, tuple):
        if not any(is_expected(str(choice), expected, question) for choice in kind):
            return f"the choices are {listed([str(choice) for choice in kind])}"
        return ""
    if number_in(text, question) is not None:  # which has too many spellings to rule any pattern out
        return ""
    if kind == "number":
        return "it is not a number"
    if score.pattern and not _pattern_could_give(score.pattern, text):
        return "the pattern cannot match it"
    return ""


def _pattern_could_give(pattern: str, text: str) -> bool:
    if could_give(pattern, text):
        return True
    if "\n" in text:
        return False
    return any(could_give(pattern, wrapping.format(bare(text))) for wrapping in _WRAPPINGS)
