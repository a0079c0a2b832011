"""The `[[sweep.scores]]` and `[[sweep.judges]]` tables: checked, and turned into a condition's scores."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from chatlab_tui.config.toml_files import located
from chatlab_tui.core.answers import comparable
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.experiment_types import PLACEHOLDER, Judge, Score, Threshold, Value, as_text
from chatlab_tui.experiments.scoring.patterns import compiled
from chatlab_tui.experiments.scoring.reading import REFEREE

_SOURCES = ("answer", "pattern", "function", "points", "all_of")


class ScoreTable(Struct, frozen=True, kw_only=True):
    name: str
    answer: str = ""
    pattern: str = ""
    function: str = ""
    points: bool = False
    all_of: tuple[str, ...] = ()
    who: str | tuple[str, ...] = ()
    equals: Value | None = None
    otherwise: str = ""
    require: Threshold | None = None

    @property
    def seats(self) -> tuple[str, ...]:
        return (self.who,) if isinstance(self.who, str) else self.who


def check_judge(judge: Judge) -> None:
    if not judge.name.strip() or not judge.question.strip():
        raise InputError("a judge needs a name and a question.")
    if bool(judge.choices) == bool(judge.scale):
        raise InputError('give either choices = ["yes", "no"] or scale = [1, 10].')
    if judge.scale and (len(judge.scale) != 2 or judge.scale[0] >= judge.scale[1]):
        raise InputError("a scale is its lowest and then its highest score, such as [1, 10].")
    distinct = {comparable(choice) for choice in judge.choices if "\n" not in choice} - {""}
    if judge.choices and len(distinct) < max(len(judge.choices), 2):
        raise InputError("choices must be two or more different answers, each on one line.")
    if judge.equals and judge.equals not in judge.choices:
        raise InputError(f"equals names the choice that passes. {did_you_mean(judge.equals, judge.choices)}")
    _check_threshold(judge.require, judge.scale or (0, 1))


def _check_threshold(require: float | None, ends: Sequence[float]) -> None:
    if require is not None and not ends[0] <= require <= ends[1]:
        example = " For 80%, write 0.8." * (tuple(ends) == (0, 1))
        raise InputError(f"require must be from {ends[0]} to {ends[1]}.{example}")


def check_scores(tables: Sequence[ScoreTable], judges: Sequence[Judge]) -> None:
    taken = [judge.name for judge in judges]
    passable = [judge.name for judge in judges if judge.choices]
    single = (t for t in tables if isinstance(t.who, str) or not (t.who or t.points))
    passable += (table.name for table in single if table.equals is not None or table.function)
    for number, table in enumerate(tables, 1):
        with located(f"sweep.scores #{number}"):
            if not table.name.strip() or table.name in taken:
                raise InputError("it needs a name that no other score or judge has.")
            taken.append(table.name)
            _check_score(table, passable)


def _check_score(table: ScoreTable, passable: Sequence[str]) -> None:
    if sum(bool(getattr(table, source)) for source in _SOURCES) != 1:
        raise InputError(f'give exactly one of {", ".join(_SOURCES)}, such as: answer = "final.result"')
    if PLACEHOLDER.search(" ".join((table.name, table.answer, table.pattern, table.function, *table.seats))):
        raise InputError("only equals can hold a placeholder.")
    if table.pattern:
        compiled(table.pattern)
    if table.who and (table.function or table.all_of):
        raise InputError("who goes only with answer, pattern or points.")
    if table.all_of and table.equals is not None:
        raise InputError("all_of is 1 or 0 already. Remove equals.")
    for name in (name for name in table.all_of if name not in passable):
        raise InputError(
            f'all_of: "{name}" is no score of 1 or 0, and no judge with choices. '
            f"{did_you_mean(name, passable)}"
        )
    if table.equals is not None or table.all_of:
        _check_threshold(table.require, (0, 1))


def scores_of(tables: Sequence[ScoreTable], setup: Setup) -> Iterator[Score]:
    """Those that can be read in this cast and protocol."""
    models = {agent.name: agent.model for agent in setup.unmuted}
    for table in tables:
        if lack(table, setup):
            continue
        several = not isinstance(table.who, str) and bool(table.who or table.points)
        seats = [seat for seat in table.seats if seat in models or seat == REFEREE]
        for seat in seats or (list(models) if table.points else [""]):
            yield Score(
                name=f"{table.name}.{seat}" if several else table.name,
                family=table.name if several else "",
                answer=table.answer,
                pattern=table.pattern,
                function=table.function,
                points=table.points,
                all_of=table.all_of,
                who=seat,
                model=models.get(seat, ""),
                equals=_expected(table.equals),
                otherwise=table.otherwise,
                require=table.require,
            )


def lack(table: ScoreTable, setup: Setup) -> str:
    """Why this score cannot be read here, if it cannot."""
    protocol = setup.protocol
    names = [agent.name for agent in setup.unmuted] + [REFEREE] * bool(protocol and table.pattern)
    if table.seats and not set(table.seats) & set(names):
        return f'who: nobody is called "{table.seats[0]}". {did_you_mean(table.seats[0], names)}'
    if table.points and not (protocol and (protocol.referee or any(p.payoffs for p in protocol.phases))):
        return "points come only from payoffs or a referee."
    if not table.answer or (protocol.referee if protocol else "." not in table.answer):
        return ""
    asked = [(phase.name, field) for phase in (protocol.phases if protocol else ()) for field in phase.answer]
    known = [f"{phase}.{field}" for phase, field in asked]
    if table.answer in (*known, *(field for _, field in asked)):
        return ""
    return f'answer: no phase asks for "{table.answer}". {did_you_mean(table.answer, known)}'.strip()


def judged_scores(judges: Sequence[Judge], tables: Sequence[ScoreTable]) -> Iterator[Score]:
    """A judge that passes or fails runs has `equals`, so a run with no verdict does not pass."""
    criteria = {name for table in tables for name in table.all_of}
    for judge in judges:
        decides = judge.choices and (judge.equals or judge.require is not None or judge.name in criteria)
        equals = (judge.equals or judge.choices[0]) if decides else None
        yield Score(name=judge.name, judged=True, equals=equals, require=judge.require)


def _expected(equals: Value | None) -> str | float | None:
    """A decimal number stays one, because 2.50 equals 2.5, whereas the text "3.10" is not "3.1"."""
    if equals is None or isinstance(equals, float):
        return equals
    return as_text(equals)
