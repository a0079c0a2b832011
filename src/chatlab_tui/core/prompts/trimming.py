"""Fitting what one agent has heard to its context window."""

from collections.abc import Iterable
from itertools import takewhile

from msgspec import Struct

from chatlab_tui.core.hearing import Listener
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import ROOT, Message
from chatlab_tui.core.prompts.excerpts import tokens_of
from chatlab_tui.core.recipes import FileForms, ModelSettings, Trim
from chatlab_tui.core.requests import Request

MAX_TOKEN_RATIO = 3  # a model's tokens for each that is estimated
_ASCII_BYTES_PER_TOKEN = 3.6
_OTHER_BYTES_PER_TOKEN = 3.2
_PER_MESSAGE = 8  # tokens of label and framing
_PER_FILE = 20
# Shares of the room that pins and files leave.
_OPENING_SHARE = 0.25
_WHISPER_SHARE = 0.3
_OLD_SHARE = 0.6  # for the opening and the whispers together, so that the rest is for recent messages
# Shares of the room for recent messages.
_NEW_GAP_FILL = 0.6  # a new gap leaves this much in use, so that the request can grow
_SUMMARY_FILL = 0.2  # the same where each new gap costs a request for a summary
_SPARSE_FILL = 0.5  # an old gap that leaves less in use is made anew
_FEWEST_RECENT = 4  # messages that a summary leaves, if a new gap would leave as many
_WHOLE = FileForms()


def estimate_tokens(text: str) -> int:
    """A little high for English. Where it is too low, the usage of replies corrects it."""
    if text.isascii():
        return int(len(text) / _ASCII_BYTES_PER_TOKEN) + 1
    return estimate_tokens_of_bytes(text.encode("utf-8", "replace"))


def estimate_tokens_of_bytes(text: bytes) -> int:
    bytes_per_token = _ASCII_BYTES_PER_TOKEN if text.isascii() else _OTHER_BYTES_PER_TOKEN
    return int(len(text) / bytes_per_token) + 1


def request_tokens(request: Request) -> int:
    tokens = estimate_tokens(request.system + request.prefill)
    tokens += sum(estimate_tokens(turn.content) for turn in request.messages)
    tokens += sum(media.attachment.media_tokens for media in request.media)
    return tokens


def prompt_budget(
    context_window: int | None, settings: ModelSettings, learnt: int | None, token_ratio: float
) -> int | None:
    """The estimated tokens that a request may hold, if limited. `learnt` is from overflow errors."""
    if not context_window:
        return learnt
    room_for_reply = min(settings.max_tokens or 4096, context_window // 4)
    budget = int((context_window - room_for_reply) / token_ratio)
    return budget if learnt is None else min(budget, learnt)


def _size(message: Message, forms: FileForms = _WHOLE) -> int:
    size = estimate_tokens(message.text) + _PER_MESSAGE
    for file in message.attachments:
        size += _PER_FILE + estimate_tokens(file.name)
        size += tokens_of(file, forms)
    return size


def tokens_without_files(messages: Iterable[Message]) -> int:
    """Those of these messages, less what their files hold."""
    return sum(_size(message) - sum(file.tokens for file in message.attachments) for message in messages)


class _Kept(Struct, frozen=True):
    """What stays however long the conversation grows: the opening, pins, files and some whispers."""

    opening_end: int  # the id of the opening's last message
    whispers: set[int]
    size: int


class _Starts(Struct):
    """The messages at which the recent part could start, by how much of its room it would then fill."""

    fullest: int  # all of it
    with_room: int  # what leaves room to grow
    sparsest: int  # the least that is worth keeping an old gap for
    after_summary: int  # what leaves room to grow for long


def find_trim(
    path: MessagePath,
    listener: Listener,
    budget: int,
    forms: FileForms = _WHOLE,
    summarised: int | None = None,
) -> Trim | None:
    """The gap that fits what the agent hears to `budget`. The opening, pins, files and last message stay.

    The gap of its last reply is kept while that fits. A new one leaves room to grow, so that the start of
    the request, and with it the vendor's cache, holds still for long. Only what is kept is read.
    For an agent that has summaries, `summarised` is where the newest ends, and so where the gap should.
    """
    budget = max(budget, 1)
    recent = _newest_past_budget(path, listener, budget, forms)
    if recent is None:
        return None
    last, last_size = recent[0]
    kept = _always_kept(path, listener, last, last_size, budget, forms)

    starts = _possible_starts(recent, kept, budget)
    if summarised is None:
        old = _last_trim(recent, listener)
        can_keep_old = old is not None and starts.fullest <= old.resume <= starts.sparsest
        resume = old.resume if old and can_keep_old else starts.with_room
    else:
        resume = min(summarised, last.id) if starts.fullest <= summarised else starts.after_summary

    whispers = tuple(sorted(whisper for whisper in kept.whispers if whisper < resume))
    trim = Trim(kept.opening_end, resume, whispers)
    for message in takewhile(lambda message: message.id < resume, path):
        if message.is_trimmed_by(trim) and listener.hears(message):
            return trim
    return None  # the gap would hold nothing


def _newest_past_budget(
    path: MessagePath, listener: Listener, budget: int, forms: FileForms
) -> list[tuple[Message, int]] | None:
    """The newest messages and their sizes, up to the first that does not fit. None if they all fit."""
    recent = []
    total = 0
    for message in reversed(path):
        if listener.hears(message):
            size = _size(message, forms)
            recent.append((message, size))
            total += size
            if total > budget:
                return recent
    return None


def _always_kept(
    path: MessagePath,
    listener: Listener,
    last: Message,
    last_size: int,
    budget: int,
    forms: FileForms,
) -> _Kept:
    """Pins and files come first. The opening and the whispers take a limited share of what they leave."""
    pinned_size = sum(_size(message, forms) for message in path.kept() if listener.hears(message))
    free = budget - pinned_size

    before_last = takewhile(lambda message: message.id < last.id, path)
    opening = _opening(filter(listener.hears, before_last), free)
    opening_end = opening[-1].id if opening else ROOT
    opening_size = sum(_size(message) for message in opening if not message.kept)

    candidates = [m for m in path.whispers(listener) if opening_end < m.id < last.id and not m.kept]
    room = min(free * _WHISPER_SHARE, free * _OLD_SHARE - opening_size, free - opening_size - last_size)
    whispers = _whispers_that_fit(candidates, room)
    size = pinned_size + opening_size + sum(map(_size, whispers))
    return _Kept(opening_end, {message.id for message in whispers}, size)


def _opening(heard: Iterable[Message], room: int) -> list[Message]:
    """What stood there before the first reply, or else that reply."""
    opening: list[Message] = []
    size = 0
    for message in heard:
        if opening and message.generation:
            break
        if not message.kept:
            size += _size(message)
        share = _OPENING_SHARE if opening else 2 * _OPENING_SHARE  # the very first may be longer
        if size > room * share:
            break
        opening.append(message)
    return opening


def _whispers_that_fit(whispers: Iterable[Message], room: float) -> list[Message]:
    """What a person or a referee has confided goes before agents' private talk."""
    chosen = []
    for message in sorted(whispers, key=lambda message: message.generation is not None):
        size = _size(message)
        if size <= room:
            chosen.append(message)
            room -= size
    return chosen


def _possible_starts(recent: list[tuple[Message, int]], kept: _Kept, budget: int) -> _Starts:
    last_id = recent[0][0].id
    starts = _Starts(last_id, last_id, last_id, last_id)
    room = budget - kept.size
    total = 0
    for newer_count, (message, size) in enumerate(recent):
        total_before = total
        if not (message.kept or message.id in kept.whispers):
            total += size
        if message.id <= kept.opening_end or total > room:
            break
        starts.fullest = message.id
        if total_before < room * _NEW_GAP_FILL:
            starts.with_room = message.id
        if total_before < room * _SPARSE_FILL:
            starts.sparsest = message.id
        is_too_few = newer_count < _FEWEST_RECENT and total <= room * _NEW_GAP_FILL
        if total_before < room * _SUMMARY_FILL or is_too_few:
            starts.after_summary = message.id
    return starts


def _last_trim(recent: list[tuple[Message, int]], listener: Listener) -> Trim | None:
    """The gap that the agent's last reply had."""
    for message, _ in recent:
        if message.speaker == listener.id and message.generation and message.generation.recipe:
            return message.generation.recipe.trim
    return None


def remembered(path: MessagePath, listener: Listener, trim: Trim | None) -> list[Message]:
    """What a view needs of the path: all but the gap, whose first message shows where the gap is."""
    if trim is None:
        return list(reversed(path))[::-1]
    start = []
    for message in takewhile(lambda message: message.id < trim.resume, path):
        start.append(message)
        if message.is_trimmed_by(trim) and listener.hears(message):
            break
    gap_start = start[-1].id if start else trim.resume

    staying = path.kept() + [path.message(whisper) for whisper in trim.whispers]
    in_gap = [message for message in staying if gap_start < message.id < trim.resume]
    in_gap.sort(key=lambda message: message.id)
    newest_first = list(takewhile(lambda message: message.id >= trim.resume, reversed(path)))
    return start + in_gap + newest_first[::-1]
