"""Undo and redo, read from the log. Each human has their own, and both only ever add to the log."""

from itertools import groupby

from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.changes import Change, Role, UndoStep, plain
from chatlab_tui.core.history.conversation import Conversation


def _last_step(conversation: Conversation, author: str, role: Role) -> tuple[UndoStep, list[Change]]:
    reverted = set()
    for step, changes in groupby(conversation.store.changes_by(author), lambda change: change.step):
        assert step is not None
        reverted.add(step.reverts)
        if role == "redo" and step.role == "do":
            break
        if step.number not in reverted and (step.role == "undo") == (role == "redo"):
            return step, list(changes)
    raise InputError(f"Nothing to {role}.")


def _overtaken(conversation: Conversation, change: Change) -> bool:
    if change.kind == "head":  # leaving this branch would take others' posts off the transcript
        assert change.step
        store, author = conversation.store, change.step.author
        theirs = (c for c in store.manual_changes(change.seq) if c.step and c.step.author != author)
        return any(c.after.get("deleted") is False and store.on_path(int(c.target)) for c in theirs)
    now = conversation.subject(change.kind, change.target)
    if change.after.keys() & {"text", "attachments"} and now.purged:
        return True
    return any(plain(getattr(now, name)) != value for name, value in change.after.items())


def revert(conversation: Conversation, author: str, role: Role) -> tuple[str, int | None]:
    """Undo or redo the author's last step. Returns what to tell them, and the message it was about."""
    step, changes = _last_step(conversation, author, role)
    reverting = UndoStep(author, step.label, role=role, reverts=step.number)
    try:
        with conversation.writing(reverting):
            if any(_overtaken(conversation, change) for change in changes):
                raise InputError("Something that it touched has changed since.")
            for change in changes:
                if change.kind == "head":
                    conversation.move_head(change.before["head"])
                else:
                    conversation.change(change.kind, change.target, **change.before)
            conversation.log("setup")  # marks the step as taken, even if nothing had to change
    except InputError as obstacle:
        with conversation.writing(reverting):
            conversation.log("setup")  # passed over, so that the steps before it stay within reach
        return f"Cannot {role} the {step.label}. {obstacle}", None
    about = next((int(change.target) for change in changes if change.kind == "message"), None)
    return f"{'Undid' if role == 'undo' else 'Redid'} the {step.label}.", about
