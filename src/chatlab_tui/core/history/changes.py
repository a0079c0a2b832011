"""The ordered log of a conversation: what one row holds, and how to read the past from it."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from chatlab_tui.core.attachments import Attachment
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import InputError

Kind = Literal["message", "speaker", "setup", "rules", "head"]
Role = Literal["do", "undo", "redo"]
S = TypeVar("S", bound=Struct)


class UndoStep(Struct, frozen=True, omit_defaults=True):
    """One thing that a human did, which may take several changes and is undone as one."""

    author: str
    label: str
    number: int = 0
    role: Role = "do"
    reverts: int = 0  # the number of the step that this one undoes or redoes


class Change(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The fields of one thing, before and after. Both are empty for the end of a reply."""

    seq: int  # its position in the log
    at: float
    kind: Kind
    target: str = ""
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    step: UndoStep | None = None


def attachments_in(change: Change) -> list[Attachment]:
    """Return the attachments that a change names, before or after."""
    listed = [*change.before.get("attachments", ()), *change.after.get("attachments", ())]
    return msgspec.convert(listed, list[Attachment]) if listed else []


def plain(value: Any) -> Any:
    """Return `value` as it reads back from the log, where a tuple is a list."""
    return msgspec.json.decode(msgspec.json.encode(value))


def patched(thing: S, fields: Mapping[str, Any]) -> S:
    """Return a copy with `fields` set, checked against their types."""
    try:
        stored = dict(zip(thing.__struct_encode_fields__, astuple(thing), strict=True))
        return msgspec.convert(stored | dict(fields), type(thing))
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise InputError(f"{field.rstrip('`')}: {problem.replace('`', '')}.") from None


def rewound(setup: Setup, later: Iterable[Change]) -> Setup:
    """Return the cast and premise as they stood before the `later` changes."""
    for change in sorted(later, key=lambda change: change.seq, reverse=True):
        if change.kind == "speaker":
            setup = setup.including(patched(setup.speaker(change.target), change.before))
        elif change.kind == "setup":
            setup = patched(setup, change.before)
    return setup
