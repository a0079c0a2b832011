"""What a referee is given. The class `Game` is public API."""

import random
import re
from collections.abc import Generator, Iterable, Mapping, Set
from typing import Any, Literal

from msgspec.structs import replace

from chatlab_tui.core.answers import comparable
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.free_answers import same_answer
from chatlab_tui.core.game_types import Choice, Field, Form, GameInfo, Question, Tally, label_of
from chatlab_tui.core.games.replay import Replay, Ruling
from chatlab_tui.core.games.replies import GameAnswer, as_words
from chatlab_tui.core.games.tables import count, markdown_table, tidy
from chatlab_tui.core.history.changes import plain
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.text import listed, one_line, well_formed

Names = str | Iterable[str]
_FieldSpecs = Mapping[str, str | tuple[Choice, ...]]
_FIELD_NAME = re.compile(r"[^\W\d]\w{0,39}")
_FIELD_KINDS = ("number", "text", "player", "ranking")
_LARGEST_COUNT = 100_000
_LARGEST_SCORE = 1e15


class Suspension:
    """What `Game.ask` awaits while its answers are not all on the path."""

    def __await__(self) -> Generator["Suspension", None, None]:
        yield self


def check_field(name: str, spec: object) -> None:
    if not _FIELD_NAME.fullmatch(name):
        raise InputError(f'"{one_line(name, 40)}" cannot name a field. Use one word, such as "move".')
    if isinstance(spec, str):
        if spec not in _FIELD_KINDS:
            raise InputError(f'"{spec}" is no kind of answer. {did_you_mean(spec, _FIELD_KINDS)}')
        return
    choices = list(spec) if isinstance(spec, Iterable) else []
    usable = {comparable(str(choice)) for choice in choices if _can_be_a_choice(choice)}
    if not choices or len(usable) < len(choices):
        raise InputError(
            f'the choices of "{name}" must be different words or whole numbers, each on one line.'
        )


def _can_be_a_choice(choice: object) -> bool:
    return type(choice) in (str, int) and "\n" not in str(choice) and bool(comparable(str(choice)))


def _checked_specs(answer: Mapping[str, str | Iterable[Choice]]) -> _FieldSpecs:
    specs = {name: spec if isinstance(spec, str) else tuple(spec) for name, spec in answer.items()}
    for name, spec in specs.items():
        check_field(name, spec)
    return specs


def _can_be_filled_in(form: Form) -> bool:
    """It cannot if there is nobody to choose or to rank."""
    return all(field.choices or field.kind in ("number", "text") for field in form.fields)


def _as_count(number: int) -> int:
    return min(max(int(number), 0), _LARGEST_COUNT)


class Game:
    """A referee is an async function that takes one of these. Text that it returns closes the game.

    It may be run again from its start at any step, so it may keep no state outside its own variables, take
    chance only from `random`, and await nothing but `ask`. Players are named as they were at the start.
    """

    def __init__(self, replay: Replay) -> None:
        game_start = replay.game_start
        self.random = random.Random(game_start.seed)
        self.roles: dict[str, str] = {player.name: player.role for player in game_start.players}
        self.rounds: int = game_start.protocol.rounds
        self.options: dict[str, Any] = plain(game_start.protocol.options)  # a copy
        self.round = 1  # shown with each prompt; a referee sets it as it goes
        # After a question with a `schema`: by name, the text of each try, even a cut or unreadable one.
        self.texts: dict[str, list[str]] = {}
        self._replay = replay
        self._ids = {player.name: player.id for player in game_start.players}
        self._names = {player.id: player.name for player in game_start.players}
        self._still_in = list(self._ids)
        self._scores: dict[str, int | float] = {}
        self._phase = ""
        self._authors: dict[str, list[str]] = {}  # by phase: the ids of those who have answered in it

    @property
    def players(self) -> list[str]:
        """Those who are still in."""
        return list(self._still_in)

    @property
    def scores(self) -> dict[str, int | float]:
        return dict(self._scores)

    def _identify(self, names: Names) -> tuple[str, ...]:
        """The ids of these players."""
        if isinstance(names, str):
            wanted = [names]
        elif isinstance(names, Set):
            wanted = sorted(names)  # a set's own order differs from one process to the next
        else:
            wanted = list(names)
        for name in wanted:
            if name not in self._ids:
                raise InputError(f'nobody is called "{name}". {did_you_mean(str(name), self._ids)}')
        return tuple(dict.fromkeys(self._ids[name] for name in wanted))

    def _info(self, kind: Literal["prompt", "announcement"], **fields: Any) -> GameInfo:
        return GameInfo(kind=kind, phase=well_formed(str(self._phase)), round=int(self.round), **fields)

    async def ask(
        self,
        who: Names,
        prompt: str,
        *,
        answer: Mapping[str, str | Iterable[str | int]] | None = None,
        schema: Mapping[str, Any] | None = None,
        together: bool = False,
        to: Names | None = None,
        phase: str = "",
        sees: Iterable[str] | None = None,
        anonymous: bool = False,
        sees_own: bool = False,
        think: bool = False,
        words: int | None = None,
        until: Mapping[str, str | int] | None = None,
        quorum: int = 1,
    ) -> dict[str, GameAnswer | None]:
        """Each speaker's answer, by name; None where it is missing. Most arguments are a phase's keys.

        With a JSON `schema` in place of `answer`, each answer is an object that fits it.
        With `drop_failed`, the game pauses if failures would leave fewer than `quorum` of the speakers.
        """
        self._phase = phase or self._phase or self._replay.game_start.protocol.title
        if answer and schema is not None:
            raise InputError("give only one of answer and schema.")
        specs = _checked_specs(answer or {})
        self.texts = {}
        if isinstance(sees, str):
            sees = [sees]
        seen_phases = None if sees is None else tuple(sees)
        forms: dict[str, Form] = {}
        for speaker in self._identify(who):
            form = self._form(speaker, specs, seen_phases, anonymous)
            if schema is not None:
                form = replace(form, schema=plain(dict(schema)))
            if _can_be_filled_in(form):
                forms[speaker] = form
        if not forms:
            self._replay.count_step()
            return {}

        question = Question(
            forms=forms,
            together=bool(together) and len(forms) > 1,
            to=None if to is None else self._identify(to),
            sees=seen_phases,
            anonymous=bool(anonymous),
            sees_own=bool(sees_own),
            think=bool(think),
            words=None if words is None else _as_count(words),
            quorum=_as_count(quorum),
        )
        text = checked_text(str(prompt).strip() or "It is your turn.")
        self._replay.say(Ruling(text, self._info("prompt", question=question), tuple(forms)))
        return await self._answers(until or {}, keep_texts=schema is not None)

    async def _answers(self, until: Mapping[str, Choice], keep_texts: bool) -> dict[str, GameAnswer | None]:
        """Wait for the answers to the question that was just asked."""
        while (responses := self._replay.responses(lambda answer: matches(answer, until))) is None:
            await Suspension()

        if keep_texts:
            self.texts = {self._names[speaker]: texts for speaker, texts in responses.texts.items()}
        authors = self._authors.setdefault(self._phase, [])
        authors += [speaker for speaker in responses.answers if speaker not in authors]
        answers = {self._names[speaker]: answer for speaker, answer in responses.answers.items()}
        for speaker in responses.dropped:
            name = self._names[speaker]
            answers[name] = None
            self.eliminate(name)
            self.announce(f"{name} failed to answer, and is left out from here on.", to=[])
        return answers

    def _others(self, speaker: str, sees: tuple[str, ...] | None, anonymous: bool) -> list[str]:
        """The ids of those whom a speaker could choose or rank."""
        if not anonymous:
            candidates = [self._ids[name] for name in self._still_in]
        else:
            candidates = []
            for phase, authors in self._authors.items():
                if sees is None or phase in sees:
                    candidates += authors
        return [other for other in dict.fromkeys(candidates) if other != speaker]

    def _form(self, speaker: str, specs: _FieldSpecs, sees: tuple[str, ...] | None, anonymous: bool) -> Form:
        others = self._others(speaker, sees, anonymous)
        if anonymous:
            # Dice of its own, so that adding a question changes none of the referee's chances.
            random.Random(f"{self._replay.game_start.seed}:{self._phase}:{self.round}:{speaker}").shuffle(
                others
            )
        names = tuple(self._names[other] for other in others)

        fields = []
        for name, spec in specs.items():
            if not isinstance(spec, str):
                fields.append(Field(name, "choice", spec))
            elif spec in ("number", "text"):
                fields.append(Field(name, "number" if spec == "number" else "text"))
            else:
                kind: Literal["choice", "ranking"] = "choice" if spec == "player" else "ranking"
                if anonymous:
                    labels = tuple(label_of(index) for index in range(len(others)))
                    fields.append(Field(name, kind, labels, means=names))
                else:
                    fields.append(Field(name, kind, names))
        return Form(tuple(fields), authors=tuple(others) if anonymous else ())

    def announce(self, text: str, *, to: Names | None = None, pin: bool = False) -> None:
        """`to` makes it private, and `[]` a note for people. Trimming keeps what is pinned."""
        self._announce(text, to, pin)

    def _announce(self, text: str, to: Names | None, pin: bool = False, tally: Tally | None = None) -> None:
        info = self._info("announcement", tally=tally, scores=self.scores)
        audience = None if to is None else self._identify(to)
        self._replay.say(Ruling(checked_text(str(text)), info, audience, bool(pin)))

    def tally(
        self, answers: Mapping[str, GameAnswer | None], field: str, *, to: Names | None = None
    ) -> Tally:
        """Count a field, and announce the count as a table. It becomes the result of the phase."""
        tally, text = count([answer[field] if answer else None for answer in answers.values()])
        if missing := [name for name, answer in answers.items() if not answer]:
            text += f" No readable answer came from {listed(missing)}."
        self._announce(text, to, tally=tally)
        return tally

    def score(self, player: str, points: float) -> None:
        """Add to a player's points."""
        self._identify(player)
        total = self._scores.get(player, 0) + points
        if not abs(total) <= _LARGEST_SCORE:  # written so, it refuses NaN too
            raise InputError(f"{player}'s score is too large, or no number.")
        self._scores = {name: self._scores.get(name, 0) for name in self._ids}
        self._scores[player] = tidy(total)

    def eliminate(self, player: str) -> None:
        """Take a player out of `players`."""
        self._identify(player)
        if player in self._still_in:
            self._still_in.remove(player)
            self._replay.out += (self._ids[player],)

    def deal(self, roles: Iterable[str]) -> dict[str, str]:
        """Shuffle one role to each player who is still in. Nobody is told: announce each in private."""
        pack = list(roles)
        if len(pack) != len(self._still_in):
            raise InputError(f"there are {len(pack)} roles for {len(self._still_in)} players.")
        self.random.shuffle(pack)
        dealt = dict(zip(self._still_in, pack, strict=True))
        self.roles |= dealt
        return dealt


def matches(answer: GameAnswer, until: Mapping[str, Choice]) -> bool:
    """Whether an answer has all the values that `until` names."""
    if not until:
        return False
    return all(same_answer(as_words(answer[name]), str(value)) for name, value in until.items())


def count_others(game: Game, player: str, sees: tuple[str, ...] | None, anonymous: bool) -> int:
    """How many there are for this player to choose from or to rank."""
    return len(game._others(game._ids[player], sees, anonymous))


def close(game: Game, replay: Replay, returned: object) -> None:
    """Write the end of a game, whose referee has just returned."""
    text = returned.strip() if isinstance(returned, str) else ""
    has_news = bool(text or game.scores)  # otherwise the end is only a note for people
    if not text:
        text = f"The {replay.game_start.protocol.name or 'game'} is over."
    if game.scores:
        best_first = sorted(game.scores.items(), key=lambda pair: -pair[1])
        text += "\n\n" + markdown_table(("Player", "Points"), best_first)
    info = GameInfo(kind="end", round=int(game.round), scores=game.scores)
    replay.say(Ruling(checked_text(text), info, None if has_news else ()))
