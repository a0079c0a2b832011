"""Finding the mistakes in a protocol before any request is sent. Each message starts with its key."""

from collections.abc import Iterator, Sequence
from itertools import product

from chatlab_tui.core.answers import comparable
from chatlab_tui.core.cast import MAX_NAME
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.game_types import GameProtocol, Phase, Player
from chatlab_tui.core.games.game import check_field
from chatlab_tui.core.games.output import parse_output
from chatlab_tui.core.games.phases import called, payoff_key
from chatlab_tui.core.games.replay import MAX_STEPS
from chatlab_tui.text import plural

MAX_PHASES = 100
_Problems = Iterator[tuple[str, str]]  # each is a key of the phase, and what is wrong with it


def check_protocol(protocol: GameProtocol, players: Sequence[Player] | None = None) -> None:
    """Without `players`, only what holds for any cast is checked."""
    phases = protocol.phases
    if bool(phases) == bool(protocol.referee):
        raise InputError("run.referee: a protocol has either [[phases]] or a referee.")
    if len(phases) > MAX_PHASES or protocol.rounds * sum(map(_steps_in, phases)) >= MAX_STEPS:
        raise InputError(
            f"run.rounds: a protocol can have {MAX_PHASES} phases, "
            f"and fewer than {MAX_STEPS:,} prompts and counts in all."
        )
    if phases and protocol.options:
        raise InputError("run.options: only a referee reads options.")
    for number, phase in enumerate(phases, 1):
        earlier = phases if protocol.rounds > 1 else phases[: number - 1]
        for key, problem in _problems(phase, phases, earlier, players):
            raise InputError(f"phases #{number}.{key}: {problem}".strip())
    if phases and protocol.output:
        _check_output(protocol)


def check_enough_players(protocol: GameProtocol, count: int) -> None:
    if count == 0:
        raise InputError("Nobody can play: there is no agent who is not muted.")
    specs = [spec for phase in protocol.phases for spec in phase.answer.values()]
    if count == 1 and ("player" in specs or "ranking" in specs):
        raise InputError(f"The {protocol.title} needs at least two agents, and has one. Add another.")


def _steps_in(phase: Phase) -> int:
    steps = 1
    if phase.tally:
        steps += 1
    if phase.payoffs:
        steps += 1
    return steps


def _check_output(protocol: GameProtocol) -> None:
    names = [phase.name for phase in protocol.phases]
    output = parse_output(protocol.output, names)
    phase = protocol.phase(output.phase)
    if phase is None:
        hint = did_you_mean(output.phase, names)
        raise InputError(f'run.output: no phase is called "{output.phase}". {hint}')
    if protocol.output != phase.name and output.field not in phase.answer:
        hint = did_you_mean(output.field, phase.answer)
        raise InputError(
            f'run.output: the phase "{phase.name}" has no field "{output.field}". {hint}'.strip()
        )


def _problems(
    phase: Phase, phases: Sequence[Phase], earlier: Sequence[Phase], players: Sequence[Player] | None
) -> _Problems:
    names = [other.name for other in phases]
    if not phase.name.strip() or len(phase.name) > MAX_NAME or "\n" in phase.name:
        yield "name", f"a name needs 1 to {MAX_NAME} characters, on one line."
    if phases[names.index(phase.name)] is not phase:
        yield "name", f'another phase is called "{phase.name}". Choose another name.'
    if phase.who == ():
        yield "who", "nobody would speak. Name someone, or remove this line."
    for name in phase.sees or ():
        if name not in names:
            yield "sees", f'no phase is called "{name}". {did_you_mean(name, names)}'
    if phase.anonymous and not any(phase.sees is None or other.name in phase.sees for other in earlier):
        yield "anonymous", "it sees no earlier phase, so there are no replies to show without names."
    yield from _field_problems(phase)

    speakers = None
    if players is not None:
        roles = {player.name: player.role for player in players}
        yield from _cast_problems(phase, roles)
        speakers = len(roles if phase.who is None else called(phase.who, roles))
    if phase.payoffs:
        yield from _payoff_problems(phase, speakers)


def _cast_problems(phase: Phase, roles: dict[str, str]) -> _Problems:
    known = list(roles) + [role for role in roles.values() if role]
    for key, wanted in (("who", phase.who), ("to", phase.to)):
        for name in wanted or ():
            if not called([name], roles):
                yield key, f'no unmuted agent has the name or role "{name}". {did_you_mean(name, known)}'


def _field_problems(phase: Phase) -> _Problems:
    fields = phase.answer
    for name, spec in fields.items():
        try:
            check_field(name, spec)
        except InputError as error:
            yield "answer", str(error)
    if len({name.lower() for name in fields}) < len(fields):
        yield "answer", "two fields differ only in case."
    if phase.tally and phase.tally not in fields:
        yield "tally", _no_such_field(phase.tally, phase)
    if phase.needs_winner and not phase.tally:
        yield "needs_winner", "only a tally has a winner. Add one, or remove this line."
    if phase.unanimous and not phase.until:
        yield "unanimous", "it says when `until` ends the game. Add an until, or remove this line."
    for name, value in phase.until.items():
        choices = fields.get(name)
        if choices is None:
            yield "until", _no_such_field(name, phase)
        elif isinstance(choices, tuple):
            words = [str(choice) for choice in choices]
            if comparable(str(value)) not in map(comparable, words):
                yield "until", f'"{value}" is not a choice of "{name}". {did_you_mean(str(value), words)}'
    if phase.words == 0 and not fields:
        yield "words", "with no words and no answer, there is nothing to say."


def _no_such_field(name: str, phase: Phase) -> str:
    hint = did_you_mean(name, phase.answer) or f'Add a line such as: answer = {{ {name} = ["yes", "no"] }}'
    return f'the answer has no field "{name}". {hint}'


def _payoff_problems(phase: Phase, speakers: int | None) -> _Problems:
    choices = next(iter(phase.answer.values()), "")
    if len(phase.answer) != 1 or isinstance(choices, str):
        example = 'answer = { move = ["J", "F"] }'
        yield "payoffs", f"they need an answer of one field with choices, such as: {example}"
        return
    if phase.until and not phase.together:
        yield "until", "it could end the phase before everyone has moved. Add: together = true"

    first_row = next(iter(phase.payoffs.values()))
    size = speakers or len(first_row)
    for key, points in phase.payoffs.items():
        if len(points) != size:
            yield "payoffs", f'"{key}" needs {plural(size, "number")}, one for each speaker.'
    unused = {payoff_key([key]): key for key in phase.payoffs}
    if len(unused) < len(phase.payoffs):
        yield "payoffs", "two rows are for the same moves."
    for moves in product(choices, repeat=size):  # the caller stops at the first that has no row
        if unused.pop(payoff_key(moves), None) is None:
            played = " ".join(map(str, moves))
            yield "payoffs", f'there is no row for "{played}". Every combination needs one.'
    for key in unused.values():
        yield "payoffs", f'"{key}" is not one choice for each speaker.'
