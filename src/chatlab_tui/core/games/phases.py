"""The referee that plays a list of phases."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from chatlab_tui.core.answers import comparable
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.game_types import Phase
from chatlab_tui.core.games.game import Game, matches
from chatlab_tui.core.games.replies import GameAnswer
from chatlab_tui.core.games.tables import markdown_table, tidy
from chatlab_tui.text import listed

CHAIR = "chair"


def called(wanted: Iterable[str], roles: Mapping[str, str]) -> list[str]:
    """The players, of those in `roles`, who have these names or roles. With no chair, the first is it."""
    found = list[str]()
    for word in map(comparable, wanted):
        named = [name for name, role in roles.items() if word in (comparable(name), comparable(role))]
        found += named or list(roles)[: word == CHAIR]
    return list(dict.fromkeys(found))


def payoff_key(values: Iterable[object]) -> str:
    return " ".join(comparable(word) or word for value in values for word in str(value).split())


def referee_of(phases: Sequence[Phase]) -> Callable[[Game], Awaitable[str]]:
    async def play(game: Game) -> str:
        for game.round in range(1, game.rounds + 1):  # noqa: B020
            for phase in phases:
                if ending := await _play_phase(game, phase):
                    return ending
        return ""

    return play


async def _play_phase(game: Game, phase: Phase) -> str:
    """Gives the closing words, if the phase ends the game."""
    roles = {name: game.roles[name] for name in game.players}
    speakers = game.players if phase.who is None else called(phase.who, roles)
    to = None if phase.to is None else called(phase.to, roles)
    answers = await game.ask(
        speakers,
        phase.prompt,
        answer=phase.answer,
        together=phase.together,
        to=to,
        phase=phase.name,
        sees=phase.sees,
        anonymous=phase.anonymous,
        sees_own=phase.sees_own,
        think=phase.think,
        words=phase.words,
        until=phase.until,
    )
    # The count of a secret ballot is public. That of a private talk stays among those who heard it.
    told = [*to, *answers] if to else None
    if phase.tally and answers:
        game.tally(answers, phase.tally, to=told)
    if phase.payoffs and answers:
        _pay(game, phase, answers, told)
    for name, answer in answers.items():
        if answer and matches(answer, phase.until):
            said = ", ".join(f"{field}: {value}" for field, value in phase.until.items())
            return f'The game is over: {name if to is None else "someone"} answered "{said}".'
    return ""


def _pay(game: Game, phase: Phase, answers: Mapping[str, GameAnswer | None], told: list[str] | None) -> None:
    field = next(iter(phase.answer))
    if missing := [name for name, answer in answers.items() if not answer]:
        game.announce(f"Nobody scores: no readable answer came from {listed(missing)}.", to=told)
        return
    moves = {name: answer[field] for name, answer in answers.items() if answer}
    points = {payoff_key([key]): row for key, row in phase.payoffs.items()}.get(payoff_key(moves.values()))
    if points is None or len(points) != len(moves):
        raise InputError(
            f'the payoffs of "{phase.name}" have no row for "{" ".join(map(str, moves.values()))}".'
        )
    for name, gained in zip(moves, points, strict=True):
        game.score(name, gained)
    rows = [
        (name, "secret" if phase.to == () else move, tidy(gained), game.scores[name])
        for (name, move), gained in zip(moves.items(), points, strict=True)
    ]
    game.announce(markdown_table(("Player", field.capitalize(), "Points", "Total"), rows), to=told)
