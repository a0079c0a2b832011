"""Who speaks next in a run. Every order reads only the path, so a resumed run goes on the same way."""

import random
from collections.abc import Iterator
from itertools import islice, takewhile

from chatlab_tui.core.cast import Setup, Speaker, mentions
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.messages import Message

_LOOKED_AT = 400  # messages


def spoken(path: ReversiblePath) -> Iterator[Message]:
    """Public turns, newest first. A private brief or a failed try is nobody's turn."""
    return (m for m in islice(reversed(path), _LOOKED_AT) if m.reaches(None) and not m.by_referee)


def _last_agent(path: ReversiblePath, setup: Setup) -> Speaker | None:
    return next((s for message in spoken(path) if not (s := setup.speaker(message.speaker)).human), None)


def next_in_rotation(path: ReversiblePath, setup: Setup) -> Speaker:
    last, agents = _last_agent(path, setup), setup.unmuted
    return next((agent for agent in agents if last and agent.rank > last.rank), agents[0])


def at_random(path: ReversiblePath, setup: Setup, seed: str) -> Speaker:
    last, agents = _last_agent(path, setup), setup.unmuted
    dice = random.Random(f"{seed if setup.rules.seed is None else setup.rules.seed}:{len(path)}")
    return dice.choice([agent for agent in agents if agent != last] or agents)


def longest_waiting(path: ReversiblePath, setup: Setup) -> Speaker:
    waiting = {agent.id: agent for agent in setup.unmuted}
    for message in takewhile(lambda _: len(waiting) > 1, spoken(path)):
        waiting.pop(message.speaker, None)
    return next(iter(waiting.values()))


def addressed(path: ReversiblePath, setup: Setup) -> Speaker | None:
    if not (last := next(spoken(path), None)):
        return None
    eligible = {agent.id for agent in setup.unmuted} - {last.speaker}
    called = [s for s in mentions(last.text, setup.present, "@") if s.id in eligible]
    named = [s for s in mentions(last.text, setup.present) if s.id in eligible]
    # "I disagree with Ann. Bob, what do you say?" hands the floor to the last one named.
    return called[0] if called else named[-1] if named else None
