"""Fitting what one agent has heard to its context window."""

from collections.abc import Collection, Iterable
from itertools import takewhile

from chatlab_tui.core.attachments import MediaKind
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import ROOT, Message
from chatlab_tui.core.recipes import ModelSettings, Trim
from chatlab_tui.core.requests import Request

MAX_TOKEN_RATIO = 3  # a model's tokens for each that is estimated
_PER_MESSAGE = 8  # tokens of label and framing
_PER_FILE = 20
_OPENING_SHARE = 0.25
_STEP_SHARE = 0.4  # of the budget, which a new gap leaves free
_SUMMARY_STEP_SHARE = 0.8  # the same where each new gap costs a request for a summary
_WHISPER_SHARE = 0.3
_SPARSE_SHARE = 0.5  # an old gap that leaves less of the budget in use is made anew


def estimate_tokens(text: str) -> int:
    """A little high for English. Where it is too low, the usage of replies corrects it."""
    if text.isascii():
        return int(len(text) / 3.6) + 1
    return int(len(text.encode("utf-8", "replace")) / 3.2) + 1


def request_tokens(request: Request) -> int:
    turns = sum(estimate_tokens(turn.content) for turn in request.messages)
    return (
        estimate_tokens(request.system + request.prefill)
        + turns
        + sum(media.attachment.media_tokens for media in request.media)
    )


def prompt_budget(
    context_window: int | None, settings: ModelSettings, learnt: int | None, token_ratio: float
) -> int | None:
    """The estimated tokens that a request may hold, if limited. `learnt` is from overflow errors."""
    if not context_window:
        return learnt
    budget = int((context_window - min(settings.max_tokens or 4096, context_window // 4)) / token_ratio)
    return budget if learnt is None else min(budget, learnt)


def _size(message: Message, media: Collection[MediaKind]) -> int:
    size = estimate_tokens(message.text) + _PER_MESSAGE
    for file in message.attachments:
        size += (
            _PER_FILE
            + estimate_tokens(file.name)
            + (file.media_tokens if file.kind in media else file.tokens)
        )
    return size


def _opening(heard: Iterable[Message], budget: int) -> list[Message]:
    """What stood there before the first reply, or else that reply."""
    opening, size = list[Message](), 0
    for message in heard:
        size += _size(message, ())
        if (opening and message.generation) or size > budget * _OPENING_SHARE * (1 if opening else 2):
            break
        opening.append(message)
    return opening


def _fitting(whispers: Iterable[Message], room: float) -> dict[int, int]:
    """Sizes by id. What a person or a referee has confided goes before agents' private talk."""
    chosen = {}
    for message in sorted(whispers, key=lambda message: message.generation is not None):
        if (size := _size(message, ())) <= room:
            chosen[message.id], room = size, room - size
    return chosen


def find_trim(
    path: MessagePath,
    agent_id: str,
    budget: int,
    media: Collection[MediaKind] = (),
    summarised: int | None = None,
) -> Trim | None:
    """The gap that fits what the agent hears to `budget`. The opening, pins, files and last message stay.

    The gap of its last reply is kept while that fits. A new one leaves room to grow, so that the start of
    the request, and with it the vendor's cache, holds still for long. Only what is kept is read.
    For an agent that has summaries, `summarised` is where the newest ends, and so where the gap should.
    """
    recent, total = list[tuple[Message, int]](), 0  # newest first
    for message in reversed(path):
        if message.reaches(agent_id):
            recent.append((message, size := _size(message, media)))
            if (total := total + size) > budget:
                break
    else:
        return None
    last = recent[0][0]
    opening = _opening((m for m in takewhile(lambda m: m.id < last.id, path) if m.reaches(agent_id)), budget)
    after = opening[-1].id if opening else ROOT
    kept = [m for m in path.kept() if m.id > after and m.reaches(agent_id)]
    total = sum(_size(message, media) for message in (*opening, *kept))
    loose = (m for m in path.whispers(agent_id) if after < m.id < last.id and not m.kept)
    whispers = _fitting(loose, min(budget * _WHISPER_SHARE, budget - total - recent[0][1]))
    total, step = total + sum(whispers.values()), _STEP_SHARE if summarised is None else _SUMMARY_STEP_SHARE
    # What is always kept does not count towards the little that a summary leaves.
    leave = budget * (1 - step) + (0 if summarised is None else total * step)
    fitting = roomy = sparse = last.id
    for message, size in recent:
        has_room, is_sparse = total < leave, total < budget * _SPARSE_SHARE
        total += 0 if message.kept or message.id in whispers else size
        if message.id <= after or total > budget:
            break
        fitting = message.id
        roomy, sparse = fitting if has_room else roomy, fitting if is_sparse else sparse
    own = (m.generation.recipe for m, _ in recent if m.speaker == agent_id and m.generation)
    old = next((recipe.trim for recipe in own if recipe), None)
    if summarised is None:
        resume = old.resume if old and fitting <= old.resume <= sparse else roomy
    else:
        resume = min(summarised, last.id) if fitting <= summarised else roomy
    trim = Trim(after, resume, tuple(sorted(whisper for whisper in whispers if whisper < resume)))
    before = takewhile(lambda m: m.id < trim.resume, path)
    return trim if any(m.is_trimmed_by(trim) and m.reaches(agent_id) for m in before) else None


def remembered(path: MessagePath, agent_id: str, trim: Trim | None) -> list[Message]:
    """What a view needs of the path: all but the gap, whose first message shows where the gap is."""
    if trim is None:
        return [*reversed(path)][::-1]
    start = []
    for message in takewhile(lambda m: m.id < trim.resume, path):
        start.append(message)
        if message.is_trimmed_by(trim) and message.reaches(agent_id):
            break
    staying = sorted((*path.kept(), *map(path.message, trim.whispers)), key=lambda message: message.id)
    kept = [m for m in staying if start and start[-1].id < m.id < trim.resume]
    return start + kept + [*takewhile(lambda m: m.id >= trim.resume, reversed(path))][::-1]
