"""Fitting one agent's history to its window."""

from collections.abc import Sequence

from chatlab_tui.core.messages import Message
from chatlab_tui.core.recipes import Trim
from chatlab_tui.core.requests import Request

_PER_MESSAGE = 8  # tokens of label and framing
_OPENING_SHARE = 0.25
_STEP_SHARE = 0.4  # of the budget; a large step leaves the prefix, and so the vendor's cache, alone for long


def estimate_tokens(text: str) -> int:
    """A little high for English. An overflow error corrects it where it is too low."""
    if text.isascii():
        return int(len(text) / 3.6) + 1
    return int(len(text.encode("utf-8", "replace")) / 3.2) + 1


def request_tokens(request: Request) -> int:
    turns = sum(estimate_tokens(turn.content) for turn in request.messages)
    return estimate_tokens(request.system + request.prefill) + turns


def find_trim(messages: Sequence[Message], budget: int) -> Trim | None:
    """The gap that brings `messages` within `budget` tokens. The opening, pins and the last message stay.

    The amount dropped is a multiple of one step, so the gap holds still while the history grows.
    """
    sizes = [estimate_tokens(message.text) + _PER_MESSAGE for message in messages]
    excess = sum(sizes) - budget
    if excess <= 0 or len(messages) < 2:
        return None
    # The opening is what stood there before the first reply, or else that reply.
    kept = opening_size = 0
    while kept < len(messages) - 1 and (kept == 0 or messages[kept].generation is None):
        opening_size += sizes[kept]
        if opening_size > budget * (_OPENING_SHARE if kept else 2 * _OPENING_SHARE):
            break
        kept += 1
    step = max(1, int(budget * _STEP_SHARE))
    to_drop, resume = -(-excess // step) * step, kept
    while to_drop > 0 and resume < len(messages) - 1:
        if not messages[resume].pinned:
            to_drop -= sizes[resume]
        resume += 1
    return Trim(messages[kept - 1].id if kept else 0, messages[resume].id) if resume > kept else None
