"""Messages, and what is recorded about those that a model wrote."""

from typing import Literal

from msgspec import Struct, field

from chatlab_tui.core.attachments import Attachment, MediaKind
from chatlab_tui.core.errors import Fault
from chatlab_tui.core.game_types import Part
from chatlab_tui.core.recipes import Recipe, Trim
from chatlab_tui.core.tool_types import ToolCall, ToolUse
from chatlab_tui.core.usage import Usage

Status = Literal["streaming", "complete", "stopped", "truncated", "refused", "interrupted", "failed"]
ROOT = 0  # the parent of a first message


class Generation(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """How a model came to write a message, which makes that message a reply."""

    model: str
    round: int = 0  # the id that its round's first reply got; 0 if that was not recorded
    blind_after: int | None = None  # in a blind round: the message that the round answers
    raw: str = ""
    reasoning: str = ""
    finish: str = ""  # in the vendor's word
    cut_at: str = ""  # the name whose label ended the reply
    notice: str = ""  # an error or a wait, in chatlab's words; never part of the text
    fault: Fault | None = None  # why the last request failed
    moderator_failed: bool = False  # so this agent spoke for having waited longest
    token_ratio: float | None = None  # the request's tokens for each that was estimated
    usage: Usage | None = None
    cost: float | None = None
    first_token_seconds: float | None = None
    seconds: float | None = None
    recipe: Recipe | None = None
    tool_use: ToolUse | None = None
    unseen: tuple[MediaKind, ...] = ()  # what the model could not take, and got as words instead

    @property
    def unseen_words(self) -> list[str]:
        return [{"image": "pictures not seen", "pdf": "PDFs as text"}[kind] for kind in self.unseen]

    @property
    def tokens_per_second(self) -> float | None:
        if not self.usage or self.seconds is None or self.first_token_seconds is None:
            return None
        writing = self.seconds - self.first_token_seconds
        return self.usage.output / writing if writing > 0.05 else None


class Summary(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What makes a note a summary of the messages with ids below `until`, as its speaker heard them."""

    until: int
    model: str
    cost: float | None = None
    previous: int = 0  # the summary that it carries on from
    basis: str = ""  # a hash of what its model was given; empty in a recap for a person
    position: int = 0  # in the log, when that was read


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
    attachments: tuple[Attachment, ...] = ()
    generation: Generation | None = field(default=None, name="reply")

    part: Part | None = None  # in a game

    summary: Summary | None = None
    directs: tuple[str, ...] | None = None  # makes a note a direction to these agents, or if empty to all

    @property
    def aside(self) -> str:
        """What kind of private message this is, in a word. Empty for a public one, and in a game."""
        if self.summary or self.directs is not None:
            return "summary" if self.summary else "standing direction" if self.pinned else "direction"
        return "" if self.audience is None or self.part else "whisper" if self.audience else "note"

    @property
    def listeners(self) -> tuple[str, ...]:
        """A whisper's audience as a heading names it: without the speaker, unless there is nobody else."""
        audience = self.audience or ()
        return tuple(listener for listener in audience if listener != self.speaker) or audience

    def reaches(self, listener: str | None) -> bool:
        """Whether a model may be sent this. A listener of None, such as a moderator, is in no whisper."""
        if self.deleted or self.hidden or self.status == "streaming":
            return False
        if (not self.text or self.text.isspace()) and not self.attachments:
            return False
        if self.audience is None:
            return True
        return bool(self.audience) and (listener == self.speaker or listener in self.audience)

    @property
    def calls(self) -> list[ToolCall]:
        return self.generation.tool_use.calls if self.generation and self.generation.tool_use else []

    @property
    def by_referee(self) -> bool:
        return self.part is not None and not self.part.is_reply

    @property
    def kept(self) -> bool:
        """By trimming."""
        return self.pinned or bool(self.attachments)

    @property
    def gist(self) -> str:
        """Its text, after the names of its files."""
        names = ", ".join(attachment.name for attachment in self.attachments)
        return f"[{names}] {self.text}".rstrip() if names else self.text

    def is_trimmed_by(self, trim: Trim | None) -> bool:
        in_gap = trim is not None and trim.after < self.id < trim.resume and self.id not in trim.whispers
        return in_gap and not self.kept

    def is_direction_for(self, agent_id: str) -> bool:
        active = self.directs is not None and bool(self.text) and not (self.deleted or self.hidden)
        return active and (not self.directs or agent_id in self.directs)
