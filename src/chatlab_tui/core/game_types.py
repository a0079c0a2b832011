"""What is stored about protocols, and about the games that are played by them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

MAX_ROUNDS = 1000
REVIEW_REFEREE = "chatlab-review"  # no function of a user's can have this name

Choice = str | int
FieldSpec = Literal["number", "text", "player", "ranking"] | tuple[Choice, ...]
FieldValue = str | int | float | tuple[str, ...]
RoundCount = Annotated[int, Meta(ge=1, le=MAX_ROUNDS)]
Points = Annotated[float, Meta(ge=-1e12, le=1e12)]
Words = Annotated[int, Meta(ge=0, le=100_000)]


class Phase(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A `[[phases]]` table."""

    name: str
    who: tuple[str, ...] | None = None  # names or roles
    together: bool = False
    prompt: str = ""
    answer: dict[str, FieldSpec] = {}
    to: tuple[str, ...] | None = None
    sees: tuple[str, ...] | None = None
    anonymous: bool = False
    sees_own: bool = False
    think: bool = False
    words: Words | None = None
    tally: str = ""
    needs_winner: bool = False  # a tie in its tally leaves the result incomplete
    payoffs: dict[str, tuple[Points, ...]] = {}
    until: dict[str, Choice] = {}
    unanimous: bool = False  # `until` ends the game only if every speaker's answer matches


class GameProtocol(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Phases, or else the name of a referee."""

    name: str = ""
    phases: tuple[Phase, ...] = ()
    referee: str = ""
    rounds: RoundCount = 1
    options: dict[str, Any] = {}  # for the referee
    drop_failed: bool = False
    output: str = ""  # the result: a phase, or "phase.field"

    @property
    def title(self) -> str:
        return self.name or self.referee or "game"

    @property
    def is_review(self) -> bool:
        return self.referee == REVIEW_REFEREE

    def phase(self, name: str) -> Phase | None:
        return next((phase for phase in self.phases if phase.name == name), None)


class Field(Struct, frozen=True, omit_defaults=True):
    """One line of an answer."""

    name: str
    kind: Literal["choice", "number", "text", "ranking"]
    choices: tuple[Choice, ...] = ()
    means: tuple[str, ...] = ()  # where the choices are labels: the names that they stand for


class Form(Struct, frozen=True, omit_defaults=True):
    """What is asked of one speaker."""

    fields: tuple[Field, ...] = ()
    authors: tuple[str, ...] = ()  # in an anonymous question: the ids behind Response A, B and so on
    schema: dict[str, Any] | None = None  # in place of fields: the answer is a JSON object that fits this

    @property
    def is_closed(self) -> bool:
        """Whether a reply can fail to fill it in."""
        return bool(self.fields) or self.schema is not None


class Question(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a referee's prompt asks, and of whom. Most fields are the keys of a phase."""

    forms: dict[str, Form]  # by speaker's id, in the order of speaking
    together: bool = False
    to: tuple[str, ...] | None = None
    sees: tuple[str, ...] | None = None
    anonymous: bool = False
    sees_own: bool = False
    think: bool = False
    words: Words | None = None
    quorum: Words = 1  # with drop_failed: if failures leave fewer speakers than this, the game pauses


class Player(Struct, frozen=True, omit_defaults=True):
    """An agent as the game knows it, whatever is done to the cast later."""

    id: str
    name: str
    role: str = ""


class GameStart(Struct, frozen=True):
    """All that a game starts from."""

    protocol: GameProtocol
    players: tuple[Player, ...]
    seed: str


class Tally(Struct, frozen=True):
    """The count of one field over the answers to one question."""

    winner: str | int | float | None  # None on a tie, or if nobody answered
    totals: dict[str, int | float]  # best first: votes or, for a ranking, mean ranks
    missing: int = 0


class GameInfo(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A message's place in a game. Replies are answers or second tries; the referee writes the rest."""

    kind: Literal["start", "prompt", "answer", "second try", "announcement", "end"]
    start: int = 0  # the id of the game's first message, in those that follow it
    phase: str = ""
    round: int = 1
    game_start: GameStart | None = field(default=None, name="deal")  # on the start
    question: Question | None = None  # on a prompt
    prompt: int = 0  # on a reply: the id of its prompt
    form: Form = Form()  # on a reply
    tally: Tally | None = None
    scores: dict[str, int | float] = {}  # so far, where they have changed, and on the end
    out: tuple[str, ...] | None = None  # the ids of those eliminated so far; None if that was not recorded
    digest: str = ""  # a hash of what the referee wrote, which a person may edit afterwards
    basis: str = ""  # a hash of the answers that the referee had read by then

    @property
    def is_reply(self) -> bool:
        return self.kind in ("answer", "second try")


class Outcome(Struct, frozen=True):
    scores: dict[str, int | float] = {}  # by name
    results: dict[str, Tally] = {}  # by phase, its last


def label_of(index: int) -> str:
    """The label of an anonymous answer: A to Z, and then AA."""
    letter = chr(ord("A") + index % 26)
    if index < 26:
        return letter
    return label_of(index // 26 - 1) + letter
