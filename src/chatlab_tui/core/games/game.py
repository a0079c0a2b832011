"""What a referee is given. This class is public API."""

import random
import re
from collections.abc import Generator, Iterable, Mapping, Set
from copy import deepcopy
from typing import Any, Literal

from chatlab_tui.core.answers import comparable
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.free_answers import same_answer
from chatlab_tui.core.game_types import Choice, Field, Form, Part, Question, Tally, label_of
from chatlab_tui.core.games.replay import Halt, Replay, Ruling
from chatlab_tui.core.games.replies import GameAnswer, as_words
from chatlab_tui.core.games.tables import count, markdown_table, tidy
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.text import listed, one_line, well_formed

Names = str | Iterable[str]
_FIELD_NAME = re.compile(r"[^\W\d]\w{0,39}")


class Suspension:
    """What `Game.ask` yields to the replay when its answers are not all on the path."""

    def __await__(self) -> Generator["Suspension", None, None]:
        yield self


def check_field(name: str, spec: object) -> None:
    if not _FIELD_NAME.fullmatch(name):
        raise InputError(f'"{one_line(name, 40)}" cannot name a field. Use one word, such as "move".')
    kinds = ("number", "text", "player", "ranking")
    if isinstance(spec, str):
        if spec not in kinds:
            raise InputError(f'"{spec}" is no kind of answer. {did_you_mean(spec, kinds)}')
        return
    choices = list(spec) if isinstance(spec, Iterable) else []
    usable = {comparable(str(c)) for c in choices if type(c) in (str, int) and "\n" not in str(c)} - {""}
    if not choices or len(usable) < len(choices):
        raise InputError(
            f'the choices of "{name}" must be different words or whole numbers, each on one line.'
        )


class Game:
    """A referee is an async function that takes one of these. Text that it returns closes the game.

    It is run again from its start at every step, so it may keep no state outside its own variables, take
    chance only from `random`, and await nothing but `ask`. Players are named as they were at the start.
    """

    def __init__(self, replay: Replay) -> None:
        deal = replay.deal
        self.random = random.Random(deal.seed)
        self.roles: dict[str, str] = {player.name: player.role for player in deal.players}
        self.rounds: int = deal.protocol.rounds
        self.options: dict[str, Any] = deepcopy(deal.protocol.options)
        self.round = 1  # shown with each prompt; a referee sets it as it goes
        self._replay, self._ids = replay, {player.name: player.id for player in deal.players}
        self._names = {player.id: player.name for player in deal.players}
        self._still_in, self._scores, self._phase = list(self._ids), dict[str, int | float](), ""
        self._authors: dict[str, list[str]] = {}  # by phase: the ids of those who have answered in it

    @property
    def players(self) -> list[str]:
        """Those who are still in."""
        return list(self._still_in)

    @property
    def scores(self) -> dict[str, int | float]:
        return dict(self._scores)

    def _identify(self, names: Names) -> tuple[str, ...]:
        wanted = (
            [names] if isinstance(names, str) else sorted(names) if isinstance(names, Set) else list(names)
        )
        for name in wanted:
            if name not in self._ids:
                raise InputError(f'nobody is called "{name}". {did_you_mean(str(name), self._ids)}')
        return tuple(dict.fromkeys(self._ids[name] for name in wanted))

    def _part(self, kind: Literal["prompt", "announcement", "end"], **fields: Any) -> Part:
        return Part(kind=kind, phase=well_formed(str(self._phase)), round=int(self.round), **fields)

    async def ask(
        self,
        who: Names,
        prompt: str,
        *,
        answer: Mapping[str, str | Iterable[str | int]] | None = None,
        together: bool = False,
        to: Names | None = None,
        phase: str = "",
        sees: Iterable[str] | None = None,
        anonymous: bool = False,
        sees_own: bool = False,
        think: bool = False,
        words: int | None = None,
        until: Mapping[str, str | int] | None = None,
    ) -> dict[str, GameAnswer | None]:
        """Each speaker's answer, by name; None where it is missing. The arguments are a phase's keys."""
        self._phase = phase or self._phase or self._replay.deal.protocol.title
        specs = {
            name: spec if isinstance(spec, str) else tuple(spec) for name, spec in (answer or {}).items()
        }
        for name, spec in specs.items():
            check_field(name, spec)
        seen = None if sees is None else (sees,) if isinstance(sees, str) else tuple(sees)
        forms = {speaker: self._form(speaker, specs, seen, anonymous) for speaker in self._identify(who)}
        # One who has nobody to choose or to rank is not asked.
        forms = {
            s: form
            for s, form in forms.items()
            if all(f.choices or f.kind in ("number", "text") for f in form.fields)
        }
        if not forms:
            self._replay.count_step()
            return {}
        question = Question(
            forms=forms,
            together=bool(together) and len(forms) > 1,
            to=None if to is None else self._identify(to),
            sees=seen,
            anonymous=bool(anonymous),
            sees_own=bool(sees_own),
            think=bool(think),
            words=None if words is None else min(max(int(words), 0), 100_000),
        )
        text = checked_text(str(prompt).strip() or "It is your turn.")
        entry = self._replay.say(Ruling(text, self._part("prompt", question=question), tuple(forms)))
        if not (given := entry and self._replay.answers(entry, lambda found: matches(found, until or {}))):
            await Suspension()
            raise Halt("went on while it waited for an answer.")
        answers, dropped = given
        authors = self._authors.setdefault(self._phase, [])
        authors += (speaker for speaker in answers if speaker not in authors)
        for name in (self._names[speaker] for speaker in dropped):
            self.eliminate(name)
            self.announce(f"{name} failed to answer, and is left out from here on.", to=[])
        return {self._names[speaker]: answers.get(speaker) for speaker in (*answers, *dropped)}

    def _form(
        self,
        speaker: str,
        specs: Mapping[str, str | tuple[Choice, ...]],
        sees: tuple[str, ...] | None,
        anonymous: bool,
    ) -> Form:
        others = tuple(name for name in self._still_in if self._ids[name] != speaker)
        authors, means = list[str](), tuple[str, ...]()
        if anonymous:
            seen = (
                a for phase, found in self._authors.items() if sees is None or phase in sees for a in found
            )
            authors = [author for author in dict.fromkeys(seen) if author != speaker]
            # Dice of its own, so that adding a question changes none of the referee's chances.
            random.Random(f"{self._replay.deal.seed}:{self._phase}:{self.round}:{speaker}").shuffle(authors)
            others, means = tuple(map(label_of, range(len(authors)))), tuple(self._names[a] for a in authors)

        def field(name: str, spec: str | tuple[Choice, ...]) -> Field:
            if not isinstance(spec, str):
                return Field(name, "choice", spec)
            if spec in ("player", "ranking"):
                return Field(name, "choice" if spec == "player" else "ranking", others, means)
            return Field(name, "number" if spec == "number" else "text")

        return Form(tuple(field(name, spec) for name, spec in specs.items()), tuple(authors))

    def announce(self, text: str, *, to: Names | None = None, pin: bool = False) -> None:
        """`to` makes it private, and `[]` a note for people. Trimming keeps what is pinned."""
        self._announce(text, to, pin)

    def _announce(self, text: str, to: Names | None, pin: bool = False, tally: Tally | None = None) -> None:
        part = self._part("announcement", tally=tally, scores=self.scores)
        audience = None if to is None else self._identify(to)
        self._replay.say(Ruling(checked_text(str(text)), part, audience, bool(pin)))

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
        if not abs(total := self._scores.get(player, 0) + points) <= 1e15:
            raise InputError(f"{player}'s score is too large, or no number.")
        self._scores = {name: self._scores.get(name, 0) for name in self._ids} | {player: tidy(total)}

    def eliminate(self, player: str) -> None:
        """Take a player out of `players`."""
        self._identify(player)
        self._still_in = [name for name in self._still_in if name != player]

    def deal(self, roles: Iterable[str]) -> dict[str, str]:
        """Shuffle one role to each player who is still in. Nobody is told: announce each in private."""
        if len(pack := list(roles)) != len(self._still_in):
            raise InputError(f"there are {len(pack)} roles for {len(self._still_in)} players.")
        self.random.shuffle(pack)
        self.roles |= (dealt := dict(zip(self._still_in, pack, strict=True)))
        return dealt


def matches(answer: GameAnswer, until: Mapping[str, Choice]) -> bool:
    return bool(until) and all(
        same_answer(as_words(answer[name]), str(value)) for name, value in until.items()
    )


def close(game: Game, replay: Replay, words: object) -> None:
    """The referee has returned."""
    text = words.strip() if isinstance(words, str) else ""
    scores = (
        markdown_table(("Player", "Points"), sorted(game.scores.items(), key=lambda pair: -pair[1]))
        if game.scores
        else ""
    )
    name = replay.deal.protocol.name or "game"
    part = Part(kind="end", round=int(game.round), scores=game.scores)
    said = f"{text or f'The {name} is over.'}\n\n{scores}"
    replay.say(Ruling(checked_text(said), part, None if text or scores else ()))
