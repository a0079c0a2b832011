"""Messages, and what is recorded about those that a model wrote."""

from typing import Any, Literal

from msgspec import Struct

from chatlab_tui.core.cast import View
from chatlab_tui.core.text import dollars

Status = Literal["streaming", "complete", "stopped", "truncated", "refused", "interrupted", "failed"]
ROOT = 0  # the parent of a first message


class Usage(Struct, frozen=True, omit_defaults=True):
    """Tokens. `input` includes `cached` and `cache_write`; `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0
    estimated: bool = False  # the server gave no count

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.cache_write + other.cache_write,
            self.reasoning + other.reasoning,
            self.estimated or other.estimated,
        )


class Spend(Struct, frozen=True, omit_defaults=True):
    """Running totals. `cost` covers the priced requests only."""

    requests: int = 0
    usage: Usage = Usage()
    cost: float = 0
    unpriced: int = 0

    @staticmethod
    def of(usage: Usage, cost: float | None) -> "Spend":
        return Spend(1, usage, cost or 0, int(cost is None))

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            self.requests + other.requests,
            self.usage + other.usage,
            self.cost + other.cost,
            self.unpriced + other.unpriced,
        )

    @property
    def tokens(self) -> int:
        return self.usage.input + self.usage.output

    @property
    def price_text(self) -> str:
        if not self.unpriced:
            return dollars(self.cost)
        return f"{dollars(self.cost)} + unknown" if self.cost else dollars(None)


class Settings(Struct, frozen=True, omit_defaults=True):
    """Optional request parameters. None is never sent."""

    temperature: float | None = None
    max_tokens: int | None = None
    effort: str | None = None
    extra: dict[str, Any] = {}


class Trim(Struct, frozen=True):
    """A gap in an agent's memory: unpinned messages with `after < id < resume` are left out."""

    after: int
    resume: int


class Recipe(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """With the log, enough to rebuild a request exactly, without storing it."""

    position: int  # in the log
    base: int  # the last message that the agent could have seen
    version: int  # of the views
    view: View
    playscript: bool = False
    model: str
    system: str | None = None  # in place of the agent's own prompt
    settings: Settings = Settings()
    trim: Trim | None = None
    digest: str = ""


class Reply(Struct, frozen=True, omit_defaults=True, kw_only=True):
    model: str
    blind_after: int | None = None  # in a blind round: the message that the round answers
    raw: str = ""
    reasoning: str = ""
    finish: str = ""  # in the vendor's word
    cut_at: str = ""  # the name whose label ended the reply
    notice: str = ""  # an error or a wait, in chatlab's words; never part of the text
    usage: Usage | None = None
    cost: float | None = None
    first_token_seconds: float | None = None
    seconds: float | None = None
    recipe: Recipe | None = None

    @property
    def tokens_per_second(self) -> float | None:
        if not self.usage or self.seconds is None or self.first_token_seconds is None:
            return None
        writing = self.seconds - self.first_token_seconds
        return self.usage.output / writing if writing > 0.05 else None


class Message(Struct, frozen=True, omit_defaults=True, kw_only=True):
    id: int  # counted from 1 in each conversation, so it grows along any path
    parent: int
    speaker: str
    text: str
    created: float
    status: Status = "complete"
    audience: tuple[str, ...] | None = None  # None: everyone; empty: a note
    deleted: bool = False
    hidden: bool = False
    pinned: bool = False
    edited: bool = False
    purged: bool = False
    reply: Reply | None = None

    @property
    def listeners(self) -> tuple[str, ...]:
        """A whisper's audience as a heading names it: without the speaker, unless there is nobody else."""
        audience = self.audience or ()
        return tuple(listener for listener in audience if listener != self.speaker) or audience

    def reaches(self, listener: str | None) -> bool:
        """Whether a model may be sent this. A listener of None, such as a moderator, is in no whisper."""
        if self.deleted or self.hidden or self.status == "streaming" or not self.text or self.text.isspace():
            return False
        if self.audience is None:
            return True
        return bool(self.audience) and (listener == self.speaker or listener in self.audience)


class Chunk(Struct, frozen=True, omit_defaults=True):
    """What a streaming reply gained since its last checkpoint."""

    message: int
    keep: int  # of the text so far; a late `</think>` takes text back
    text: str = ""
    raw: str = ""
    reasoning: str = ""
    notice: str = ""
    restart: bool = False  # another try began: `raw` and `reasoning` are whole, not additions


class Draft(Struct, frozen=True, omit_defaults=True):
    """What one human has typed and not yet sent."""

    text: str = ""
    agent: str = ""  # whose tab was chosen
    editing: int = 0  # a message whose edit was not saved
    edit: str = ""
