"""Finding the mistakes in a protocol before any request is sent. Each message starts with its key."""

from collections.abc import Iterator, Sequence
from itertools import product

from chatlab_tui.core.answers import comparable
from chatlab_tui.core.cast import MAX_NAME
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.game_types import GameProtocol, Phase, Player
from chatlab_tui.core.games.game import check_field
from chatlab_tui.core.games.phases import called, payoff_key
from chatlab_tui.core.games.replay import MAX_STEPS
from chatlab_tui.text import plural

MAX_PHASES = 100


def check_protocol(protocol: GameProtocol, players: Sequence[Player] | None = None) -> None:
    """Without `players`, only what holds for any cast is checked."""
    phases = protocol.phases
    if bool(phases) == bool(protocol.referee):
        raise InputError("run.referee: a protocol has either [[phases]] or a referee.")
    if (
        len(phases) > MAX_PHASES
        or protocol.rounds * sum(1 + bool(p.tally) + bool(p.payoffs) for p in phases) >= MAX_STEPS
    ):
        raise InputError(
            f"run.rounds: a protocol can have {MAX_PHASES} phases, "
            f"and fewer than {MAX_STEPS:,} prompts and counts in all."
        )
    if phases and protocol.options:
        raise InputError("run.options: only a referee reads options.")
    for number, phase in enumerate(phases, 1):
        before = phases if protocol.rounds > 1 else phases[: number - 1]
        for key, problem in _problems(phase, phases, before, players):
            raise InputError(f"phases #{number}.{key}: {problem}".strip())


def _problems(
    phase: Phase, phases: Sequence[Phase], before: Sequence[Phase], players: Sequence[Player] | None
) -> Iterator[tuple[str, str]]:
    names = [other.name for other in phases]
    if not phase.name.strip() or len(phase.name) > MAX_NAME or "\n" in phase.name:
        yield "name", f"a name needs 1 to {MAX_NAME} characters, on one line."
    if phases[names.index(phase.name)] is not phase:
        yield "name", f'another phase is called "{phase.name}". Choose another name.'
    if phase.who == ():
        yield "who", "nobody would speak. Name someone, or remove this line."
    for name in (name for name in phase.sees or () if name not in names):
        yield "sees", f'no phase is called "{name}". {did_you_mean(name, names)}'
    if phase.anonymous and not any(phase.sees is None or other.name in phase.sees for other in before):
        yield "anonymous", "it sees no earlier phase, so there are no replies to show without names."
    yield from _field_problems(phase)
    roles = None if players is None else {player.name: player.role for player in players}
    if roles is not None:
        known = [*roles, *filter(None, roles.values())]
        for key, wanted in (("who", phase.who), ("to", phase.to)):
            for name in (name for name in wanted or () if not called([name], roles)):
                yield key, f'no unmuted agent has the name or role "{name}". {did_you_mean(name, known)}'
    if phase.payoffs:
        yield from _payoff_problems(
            phase, len(roles if phase.who is None else called(phase.who, roles)) if roles else None
        )


def _field_problems(phase: Phase) -> Iterator[tuple[str, str]]:
    fields = phase.answer
    for name, spec in fields.items():
        try:
            check_field(name, spec)
        except InputError as error:
            yield "answer", str(error)
    if len({name.lower() for name in fields}) < len(fields):
        yield "answer", "two fields differ only in case."
    for key, name in (*[("tally", phase.tally)] * bool(phase.tally), *(("until", n) for n in phase.until)):
        if name not in fields:
            hint = did_you_mean(name, fields) or f'Add a line such as: answer = {{ {name} = ["yes", "no"] }}'
            yield key, f'the answer has no field "{name}". {hint}'
    for name, value in phase.until.items():
        spec = fields[name]
        if isinstance(spec, tuple) and comparable(str(value)) not in {comparable(str(c)) for c in spec}:
            yield (
                "until",
                f'"{value}" is not a choice of "{name}". {did_you_mean(str(value), map(str, spec))}',
            )
    if phase.words == 0 and not fields:
        yield "words", "with no words and no answer, there is nothing to say."


def _payoff_problems(phase: Phase, speakers: int | None) -> Iterator[tuple[str, str]]:
    choices = next(iter(phase.answer.values()), "")
    if len(phase.answer) != 1 or isinstance(choices, str):
        yield (
            "payoffs",
            'they need an answer of one field with choices, such as: answer = { move = ["J", "F"] }',
        )
        return
    if phase.until and not phase.together:
        yield "until", "it could end the phase before everyone has moved. Add: together = true"
    size = speakers or len(next(iter(phase.payoffs.values())))
    for key, points in phase.payoffs.items():
        if len(points) != size:
            yield "payoffs", f'"{key}" needs {plural(size, "number")}, one for each speaker.'
    given = {payoff_key([key]): key for key in phase.payoffs}
    if len(given) < len(phase.payoffs):
        yield "payoffs", "two rows are for the same moves."
    for moves in product(choices, repeat=size):  # it ends at the first that has no row
        if given.pop(payoff_key(moves), None) is None:
            yield (
                "payoffs",
                f'there is no row for "{" ".join(map(str, moves))}". Every combination needs one.',
            )
    for key in given.values():
        yield "payoffs", f'"{key}" is not one choice for each speaker.'
