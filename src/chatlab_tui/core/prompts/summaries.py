"""Which stored summary still holds for what an agent heard, and what a model gets to write one from."""

from collections.abc import Iterable

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.experiment_types import fingerprint
from chatlab_tui.core.hearing import Listener
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.labels import stage_line
from chatlab_tui.core.messages import ROOT, Message

_SHARE = 0.15  # of a request's budget
_MOST_TOKENS = 2000


def summary_room(budget: int) -> int:
    return min(int(budget * _SHARE), _MOST_TOKENS)


def as_line(message: Message, setup: Setup) -> str:
    """It is the same whoever heard it, so that those who heard the same can share one request."""
    if line := stage_line(message, message.gist):
        return line
    names = setup.distinct_names
    label = names[message.speaker]
    if message.addressees:
        label += f" (privately, to {', '.join(names[speaker] for speaker in message.addressees)})"
    return f"{label}: {message.gist}"


def heard_between(path: MessagePath, listener: Listener, since: int, until: int) -> list[Message]:
    """What the listener heard of the messages with `since <= id < until`, oldest first."""
    found = []
    for message in reversed(path):
        if message.id < since:
            break
        if message.id < until and listener.hears(message):
            found.append(message)
    return found[::-1]


def basis_of(previous: Message | None, messages: Iterable[Message]) -> str:
    """A hash of what a summary is written from."""
    previous_text = previous.text if previous else None
    return fingerprint(previous_text, [(m.speaker, m.gist, m.audience) for m in messages])


def end_of(summary: Message | None) -> int:
    """The id of the first message that it does not cover."""
    return summary.summary.until if summary and summary.summary else ROOT


def valid_summary(path: MessagePath, listener: Listener) -> Message | None:
    """The agent's newest summary or, if what that covers has changed, the newest earlier one that holds."""
    newest = _newest_summary(path, listener)
    if newest is None or newest.summary is None:
        return None
    changed = path.changed_since(newest.summary.position)
    presence_changed = any(message.id in changed for message in path.presence_changes())

    chain = _chain_to_check(path, newest, changed)
    assert chain[0].summary
    valid = path.message(chain[0].summary.previous) if chain[0].summary.previous else None
    for message in chain:
        assert message.summary
        if message.deleted or not message.text:
            break
        since = end_of(valid)
        until = message.summary.until
        previous_changed = valid is not None and valid.id in changed
        if previous_changed or presence_changed or any(since <= other < until for other in changed):
            basis = basis_of(valid, heard_between(path, listener, since, until))
            if basis != message.summary.basis:
                break
        valid = message
    return valid


def _newest_summary(path: MessagePath, listener: Listener) -> Message | None:
    for message in reversed(path):
        if message.summary and message.summary.basis and message.speaker == listener.id:
            return message
    return None


def _chain_to_check(path: MessagePath, newest: Message, changed: set[int]) -> list[Message]:
    """`newest` and the summaries behind it, back to one that is older than every change. Oldest first."""
    chain = [newest]
    while True:
        oldest = chain[-1]
        assert oldest.summary
        is_in_doubt = oldest.purged or any(other <= oldest.id for other in changed)
        if not (is_in_doubt and oldest.summary.previous):
            return chain[::-1]
        chain.append(path.message(oldest.summary.previous))
