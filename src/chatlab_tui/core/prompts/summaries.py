"""Which stored summary still holds for what an agent heard, and what a model gets to write one from."""

import math
from collections.abc import Iterable
from itertools import dropwhile, takewhile

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.experiment_types import fingerprint
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import ROOT, Message

_SHARE, _MOST = 0.15, 2000  # of a request's budget, and in tokens


def summary_room(budget: int) -> int:
    return min(int(budget * _SHARE), _MOST)


def as_line(message: Message, setup: Setup) -> str:
    """The same whoever heard it, so that those who heard the same can share one request."""
    names = setup.distinct_names
    aside = f" (privately, to {', '.join(names[s] for s in message.listeners)})" if message.audience else ""
    return f"{names[message.speaker]}{aside}: {message.gist}"


def heard(path: MessagePath, agent_id: str, since: int, until: int) -> list[Message]:
    between = takewhile(lambda m: m.id >= since, dropwhile(lambda m: m.id >= until, reversed(path)))
    return [message for message in between if message.reaches(agent_id)][::-1]


def basis_of(previous: Message | None, messages: Iterable[Message]) -> str:
    return fingerprint(previous and previous.text, [(m.speaker, m.gist, m.audience) for m in messages])


def end_of(summary: Message | None) -> int:
    return summary.summary.until if summary and summary.summary else ROOT


def valid_summary(path: MessagePath, agent_id: str) -> Message | None:
    """The agent's newest, or else the last of those behind it that nothing has changed under."""
    own = (m for m in reversed(path) if m.summary and m.summary.basis and m.speaker == agent_id)
    if not (newest := next(own, None)) or not newest.summary:
        return None
    changed = path.changed_since(newest.summary.position)
    chain = [newest]
    # Back to one that ends before every change. Usually that is the newest itself.
    while (
        (link := chain[-1].summary)
        and link.previous
        and (chain[-1].purged or min(changed, default=math.inf) <= chain[-1].id)
    ):
        chain.append(path.message(link.previous))
    first = chain[-1].summary
    valid = path.message(first.previous) if first and first.previous else None
    for message in reversed(chain):
        assert message.summary
        since, until = end_of(valid), message.summary.until
        touched = (valid and valid.id in changed) or any(since <= other < until for other in changed)
        if message.deleted or not message.text:
            break
        if touched and basis_of(valid, heard(path, agent_id, since, until)) != message.summary.basis:
            break
        valid = message
    return valid
