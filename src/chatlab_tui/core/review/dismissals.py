"""A dismissal is a note that names a finding, so undoing or deleting the note takes it back."""

from collections.abc import Iterable

from chatlab_tui.core.messages import Message


def dismissal_text(finding_id: str, reason: str = "") -> str:
    return f"Dismissed the finding {finding_id}. {reason}".strip()


def dismissals_in(messages: Iterable[Message]) -> dict[str, str]:
    """Return the reasons by the findings' ids. `messages` are newest first."""
    reasons: dict[str, str] = {}
    for message in messages:
        if message.dismisses and not message.deleted:
            reason = message.text.removeprefix(dismissal_text(message.dismisses)).strip()
            reasons.setdefault(message.dismisses, reason)
    return reasons
