"""How a reply ended, from the finish reason that its server gave.

A reply is complete only if its reason is one of the few good endings. Any word that is not listed here means
`interrupted`, so a server's new word for a failure never passes for success. Routers pass on each other's
words, so all dialects share these lists.
"""

from chatlab_tui.core.requests import Finish, FinishKind
from chatlab_tui.providers.http.faults import quoted

_GOOD = {"stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "completed", "normal"}
_FOR_CALLS = {"tool_calls", "tool_call", "tool_use", "function_call"}
# The rest are the words of the vendors' own APIs. They only choose a better message than `interrupted`.
_TRUNCATED = {
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_length",
    "model_context_window_exceeded",
    "continuation",
    "pause_turn",
}
_REFUSED = {
    "refusal",
    "content_filter",
    "safety",
    "recitation",
    "language",
    "blocklist",
    "prohibited_content",
    "spii",
    "model_armor",
    "escalation",
    "pup_limited_disabled",
}


def finish(*reasons: str | None, explanation: str = "") -> Finish:
    """Returns the ending that these reasons describe. Where they disagree, the first bad one counts."""
    given = [reason for reason in reasons if reason]
    reason = max(given, key=_severity)
    return Finish(_kind(reason.lower()), quoted(reason, 60), quoted(explanation))


def _severity(reason: str) -> int:
    if reason.lower() in _GOOD:
        return 0
    return 1 if reason.lower() in _FOR_CALLS else 2


def _kind(reason: str) -> FinishKind:
    if reason in _GOOD:
        return "complete"
    if reason in _TRUNCATED:
        return "truncated"
    if reason in _REFUSED:
        return "refused"
    if reason in _FOR_CALLS or reason == "error":  # `CallDecoder` takes this back if calls did come
        return "failed"
    return "interrupted"


def allows_calls(ending: Finish) -> bool:
    """Returns whether the reply's tool calls are whole: it was not cut off or refused."""
    reason = ending.reason.lower()
    return ending.kind == "complete" or reason in _FOR_CALLS or reason == "pause_turn"
