"""What becomes of a reply whose stream has ended by itself."""

from typing import NamedTuple

from chatlab_tui.core.messages import Status
from chatlab_tui.core.replies import call
from chatlab_tui.core.replies.attempt import Attempt


class Ending(NamedTuple):
    status: Status
    notice: str = ""
    worth_repeating: bool = False  # asking once more may give a better reply


def ending_of(attempt: Attempt, name: str) -> Ending:
    """`name` is the agent's."""
    finish = attempt.finish
    if attempt.size > call.MAX_REPLY:
        return Ending("truncated", f"{name}: cut off after {call.MAX_REPLY:,} characters.")
    if finish is None:
        if not attempt.size:
            return Ending("failed", f"{name}: the server ended its answer without sending anything.")
        return Ending("interrupted", f"{name}: the reply broke off, with no finish reason.")
    if finish.kind == "refused":
        notice = f"{name}: the model or its vendor declined ({finish.reason}). {finish.explanation}"
        return Ending("refused", notice.strip())
    if finish.kind == "interrupted":
        notice = f"{name}: the server broke the reply off ({finish.reason})."
        return Ending("interrupted" if attempt.size else "failed", notice)
    if finish.kind == "failed":
        return Ending("failed", f"{name}: the model ended abnormally ({finish.reason}).")
    cleaned = attempt.cleaned()
    if not cleaned.text:
        return _ending_without_text(attempt, name, was_truncated=finish.kind == "truncated")
    if cleaned.open_mark and finish.kind == "complete":
        # What follows the mark may be private thought, so it stays apart. But it may be the answer's end.
        notice = f"{name} never closed {cleaned.open_mark}, so the rest of its reply is kept as reasoning."
        return Ending("truncated", notice)
    return Ending(finish.kind)


def _ending_without_text(attempt: Attempt, name: str, was_truncated: bool) -> Ending:
    cleaned = attempt.cleaned()
    if cleaned.cut_at:
        advice = 'The raw reply is kept. Small models do better with the view "direct".'
        return Ending("failed", f"{name} spoke only for {cleaned.cut_at}. {advice}", worth_repeating=True)
    if was_truncated:
        cause = "on reasoning" if cleaned.reasoning else "before writing anything"
        return Ending("truncated", f"{name} spent the output limit {cause}. Raise max_tokens.")
    if cleaned.reasoning:
        return Ending("failed", f"{name} wrote only reasoning, and no reply.", worth_repeating=True)
    wrote = "only a name" if attempt.raw.strip() else "an empty reply"
    return Ending("failed", f"{name} wrote {wrote}.", worth_repeating=True)
