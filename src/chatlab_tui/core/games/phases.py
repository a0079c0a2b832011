"""The referee that plays a list of phases."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from chatlab_tui.core.answers import comparable
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.game_types import GameProtocol, Phase
from chatlab_tui.core.games.game import Game, count_others, matches
from chatlab_tui.core.games.replies import GameAnswer
from chatlab_tui.core.games.tables import markdown_table, tidy
from chatlab_tui.text import listed

CHAIR = "chair"
AUTHOR = "author"
CRITIC = "critic"
Answers = dict[str, GameAnswer | None]


def called(wanted: Iterable[str], roles: Mapping[str, str]) -> list[str]:
    """The players in `roles` who have these names or roles."""
    found: list[str] = []
    for word in map(comparable, wanted):
        found += _named(word, roles) or _stand_ins(word, roles)
    return list(dict.fromkeys(found))


def _named(word: str, roles: Mapping[str, str]) -> list[str]:
    return [name for name, role in roles.items() if word in (comparable(name), comparable(role))]


def _stand_ins(role: str, roles: Mapping[str, str]) -> list[str]:
    """Who takes a role that nobody has been given, so that the bundled protocols work with any cast."""
    players = list(roles)
    if role == CHAIR:
        return players[:1]
    if role == AUTHOR:
        critics = _named(CRITIC, roles)
        others = [name for name in players if name not in critics]
        return (others or players)[:1]
    if role == CRITIC:
        authors = called([AUTHOR], roles)
        others = [name for name in players if name not in authors]
        return others or players
    return []


def is_chaired(phase: Phase) -> bool:
    """Whether only the chair speaks in it."""
    return [comparable(word) for word in phase.who or ()] == [CHAIR]


def quorum_of(protocol: GameProtocol, speakers: int) -> int:
    """How many of a phase's speakers must answer. What one alone says is no council and no vote."""
    counts_answers = any(phase.tally for phase in protocol.phases)
    if protocol.drop_failed and counts_answers and speakers > 1:
        return 2
    return 1


def payoff_key(values: Iterable[object]) -> str:
    """The moves of one row of payoffs, in a form that ignores case and spacing."""
    words = " ".join(map(str, values)).split()
    return " ".join(comparable(word) or word for word in words)


async def play_phases(protocol: GameProtocol, game: Game) -> str:
    for round_number in range(1, game.rounds + 1):
        game.round = round_number
        for phase in protocol.phases:
            if closing_words := await _play_phase(game, protocol, phase):
                return closing_words
    return ""


async def _play_phase(game: Game, protocol: GameProtocol, phase: Phase) -> str:
    """Returns the closing words, if the phase ends the game."""
    roles = {name: game.roles[name] for name in game.players}
    speakers = game.players if phase.who is None else called(phase.who, roles)
    listeners = _listeners(game, phase)
    phase = _without_needless_ranking(game, phase, speakers)
    quorum = quorum_of(protocol, len(speakers))
    if protocol.drop_failed and is_chaired(phase) and len(speakers) == 1:
        answers = await _ask_chair(game, phase, speakers[0], listeners)
    else:
        answers = await _ask(game, phase, speakers, listeners, quorum)

    answered = [name for name, answer in answers.items() if answer]
    if quorum > 1 and not phase.answer and len(answered) < quorum:
        return f"The {protocol.title} needs two members who answer, and ends without a result."

    # The count of a secret ballot is public. That of a private talk stays among those who heard it.
    told = [*(listeners or ()), *answers] if phase.to else None
    if phase.tally and answers:
        game.tally(answers, phase.tally, to=told)
    if phase.payoffs and answers:
        _pay(game, phase, answers, told)
    return _closing_words(phase, answers)


def _listeners(game: Game, phase: Phase) -> list[str] | None:
    """Who hears the replies. They are sought among all who began, so nobody inherits another's secrets."""
    if phase.to is None:
        return None
    return [name for name in called(phase.to, game.roles) if name in game.players]


def _without_needless_ranking(game: Game, phase: Phase, speakers: Sequence[str]) -> Phase:
    """Where each speaker has only one other to rank, the ranking says nothing, and is not asked for."""
    rankings = [name for name, spec in phase.answer.items() if spec == "ranking" and name not in phase.until]
    if not rankings or any(count_others(game, name, phase.sees, phase.anonymous) != 1 for name in speakers):
        return phase
    return replace(
        phase,
        answer={name: spec for name, spec in phase.answer.items() if name not in rankings},
        tally="" if phase.tally in rankings else phase.tally,
    )


async def _ask(
    game: Game, phase: Phase, speakers: list[str], listeners: list[str] | None, quorum: int
) -> Answers:
    return await game.ask(
        speakers,
        phase.prompt,
        answer=phase.answer,
        together=phase.together,
        to=listeners,
        phase=phase.name,
        sees=phase.sees,
        anonymous=phase.anonymous,
        sees_own=phase.sees_own,
        think=phase.think,
        words=phase.words,
        until=None if phase.unanimous else phase.until,
        quorum=quorum,
    )


async def _ask_chair(game: Game, phase: Phase, chair: str, listeners: list[str] | None) -> Answers:
    """If the chair fails or refuses, the next member takes its place, until one answers."""
    members = game.players
    place = members.index(chair)
    successors = members[place + 1 :] + members[:place]
    for successor in successors:
        answers = await _ask(game, phase, [chair], listeners, quorum=0)
        if not answers or answers[chair]:
            return answers
        game.announce(f"{successor} takes the chair, because {chair} gave no answer.", to=[])
        chair = successor
    return await _ask(game, phase, [chair], listeners, quorum=1)


def _closing_words(phase: Phase, answers: Answers) -> str:
    agreeing = [name for name, answer in answers.items() if answer and matches(answer, phase.until)]
    if not agreeing or (phase.unanimous and len(agreeing) < len(answers)):
        return ""
    if phase.to is not None:
        who = "everyone" if phase.unanimous else "someone"
    else:
        who = listed(agreeing) if phase.unanimous else agreeing[0]
    return f'The game is over: {who} answered "{until_words(phase)}".'


def until_words(phase: Phase) -> str:
    return ", ".join(f"{field}: {value}" for field, value in phase.until.items())


def _pay(game: Game, phase: Phase, answers: Answers, told: list[str] | None) -> None:
    if missing := [name for name, answer in answers.items() if not answer]:
        game.announce(f"Nobody scores: no readable answer came from {listed(missing)}.", to=told)
        return
    (field,) = phase.answer
    moves = {name: answer[field] for name, answer in answers.items() if answer}
    payoffs = {payoff_key([key]): row for key, row in phase.payoffs.items()}
    points = payoffs.get(payoff_key(moves.values()))
    if points is None or len(points) != len(moves):
        played = " ".join(map(str, moves.values()))
        raise InputError(f'the payoffs of "{phase.name}" have no row for "{played}".')

    rows = []
    for name, gained in zip(moves, points, strict=True):
        game.score(name, gained)
        move = "secret" if phase.to == () else moves[name]
        rows.append((name, move, tidy(gained), game.scores[name]))
    game.announce(markdown_table(("Player", field.capitalize(), "Points", "Total"), rows), to=told)
