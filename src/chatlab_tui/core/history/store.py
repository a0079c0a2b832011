"""What core needs of storage. `store/` implements it; every failure is a StoreError."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from msgspec import Struct

from chatlab_tui.core.attachments import Attachment, Blob, File
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.commands import Command
from chatlab_tui.core.events import Activity, Run, RunStopped
from chatlab_tui.core.history.changes import Change
from chatlab_tui.core.history.checkpoints import Chunk
from chatlab_tui.core.messages import Message
from chatlab_tui.core.usage import Spend

EditSubject = Literal["message", "fork", "system", "premise", "cast"]


class Draft(Struct, frozen=True, omit_defaults=True):
    """What one human has typed and not yet sent."""

    text: str = ""
    agent: str = ""  # whose tab was chosen
    attachments: tuple[Attachment, ...] = ()
    # An edit that was not saved: what it changes, in which message or for which agent, and its text.
    subject: EditSubject = "message"
    editing: int = 0
    edited_agent: str = ""
    edit: str = ""


class OwnershipStore(Protocol):
    """The right to call models for one conversation, which one process holds at a time."""

    def claim(self) -> bool: ...
    def holds(self) -> bool: ...
    def release(self, stopped: RunStopped | None) -> None: ...
    def last_stop(self) -> RunStopped | None:
        """Why the last run ended, if no model has been called since."""

    def activity(self) -> Activity: ...
    def abandoned(self) -> bool:
        """Whether the last driver died without letting go."""

    def save_run(self, run: Run | None) -> None: ...
    def forward(self, command: Command) -> None: ...
    def commands(self) -> dict[int, Command]:
        """Those that followers have left, by key, oldest first."""

    def drop_command(self, key: int) -> None: ...


class ConversationStore(Protocol):
    """One stored conversation. Any thread may use it."""

    @property
    def id(self) -> str: ...
    @property
    def ownership(self) -> OwnershipStore: ...
    def transaction(self, durable: bool = True) -> AbstractContextManager[None]:
        """All or nothing. A durable one also survives a power cut."""

    def setup(self) -> Setup: ...
    def save_setup(self, setup: Setup) -> None: ...

    def head(self) -> int: ...
    def move_head(self, message_id: int) -> None: ...
    def length(self) -> int:
        """Of the transcript."""

    def next_id(self) -> int: ...
    def insert(self, message: Message, on_path: bool) -> None: ...
    def update(self, message: Message) -> None: ...
    def message(self, message_id: int) -> Message: ...
    def on_path(self, message_id: int) -> bool: ...
    def page(self, start: int | None, limit: int, backwards: bool) -> list[Message]:
        """Up to `limit` messages of the transcript beyond the id `start`, nearest first."""

    def path(self, after: int, up_to: int, limit: int) -> list[Message]:
        """A stretch of the current path, oldest first, with its deleted messages."""

    def up_to(self, message_id: int, limit: int) -> list[Message]:
        """This message and those with the next lower ids, on any branch."""

    def count_after(self, message_id: int) -> int:
        """How many messages of the transcript have a higher id."""

    def kept(self) -> list[int]:
        """The messages of the current path that trimming keeps."""

    def whispers(self, listener: str, limit: int) -> list[Message]:
        """On the current path, to this speaker from others, newest first. A game's questions are not."""

    def presence_changes(self) -> list[Message]:
        """On the current path, the messages that send agents away or bring them back, oldest first."""

    def summaries(self, covering: int) -> list[Message]:
        """On any branch, those that reach beyond this message."""

    def children(self, message_id: int) -> list[Message]: ...
    def last_leaf(self, message_id: int) -> int:
        """Where the branch through this message ended when it was last shown."""

    def replies_to(self, base: int) -> list[Message]:
        """The replies, on any branch, whose agents saw the path up to this message."""

    def all_messages(self) -> list[Message]: ...
    def unfinished(self) -> list[Message]: ...

    def content(self, digest: str) -> bytes: ...

    def add_contents(self, contents: Iterable[Blob], /) -> None:
        """Those that no stored message or draft names are passed over."""

    def drop_contents(self, message_id: int) -> None:
        """Erase what this message ever had attached, unless something else has it too."""

    def position(self) -> int: ...
    def log(self, change: Change) -> None: ...
    def changes(self, after: int) -> list[Change]: ...
    def manual_changes(self, after: int) -> list[Change]:
        """`changes`, without the coming and ending of replies."""

    def changes_by(self, author: str) -> Iterator[Change]:
        """Newest first."""

    def edits(self, message_id: int) -> list[Change]:
        """The changes to one message's text or attachments, oldest first."""

    def rewrite(self, change: Change) -> None:
        """For a purge only."""

    def tend(self) -> None:
        """Look after the file. Called several times a second."""

    def scrub(self) -> bool:
        """Clear erased text out of the file. False if another process's read is in the way."""

    def add_chunk(self, chunk: Chunk) -> None: ...
    def chunks(self, message_id: int, skip: int = 0) -> list[Chunk]: ...

    def spend(self) -> dict[str, Spend]: ...
    def add_spend(self, speaker_id: str, spend: Spend) -> None: ...
    def draft(self, speaker_id: str) -> Draft: ...
    def save_draft(self, speaker_id: str, draft: Draft, files: Iterable[File] = ()) -> None:
        """`files` are those of its attachments that may not be stored yet."""

    def drop_edits(self, message_id: int) -> None:
        """Take everyone's unsaved edit of this message out of the drafts."""
