"""Who speaks next in a run. Every order reads only the path, so a resumed run goes on the same way."""

import random
from collections.abc import Iterator

from chatlab_tui.core.cast import Setup, Speaker, mentions
from chatlab_tui.core.hearing import is_said_aloud
from chatlab_tui.core.history.path import ReversiblePath, recent
from chatlab_tui.core.messages import Message


def spoken(path: ReversiblePath) -> Iterator[Message]:
    """The recent public turns and narration, newest first. A private brief or a failed try is neither."""
    for message in recent(path):
        if message.kind in ("speech", "move", "narration") and is_said_aloud(message):
            yield message


def _last_agent(path: ReversiblePath, setup: Setup) -> Speaker | None:
    for message in spoken(path):
        speaker = setup.speaker(message.speaker)
        if not speaker.human:
            return speaker
    return None


def next_in_rotation(path: ReversiblePath, setup: Setup) -> Speaker:
    agents = setup.unmuted
    last = _last_agent(path, setup)
    later = [agent for agent in agents if last and agent.rank > last.rank]
    return later[0] if later else agents[0]


def at_random(path: ReversiblePath, setup: Setup, seed: str) -> Speaker:
    """Anyone but the last speaker. `seed` serves if the rules give none."""
    if setup.rules.seed is not None:
        seed = str(setup.rules.seed)
    last = _last_agent(path, setup)
    others = [agent for agent in setup.unmuted if agent != last]
    return random.Random(f"{seed}:{len(path)}").choice(others or setup.unmuted)


def longest_waiting(path: ReversiblePath, setup: Setup) -> Speaker:
    waiting = {agent.id: agent for agent in setup.unmuted}
    for message in spoken(path):
        if len(waiting) == 1:
            break
        waiting.pop(message.speaker, None)
    return next(iter(waiting.values()))


def addressed(path: ReversiblePath, setup: Setup) -> Speaker | None:
    """The agent to whom the last turn hands the floor, if it names one."""
    last = next(spoken(path), None)
    if last is None:
        return None
    eligible = {agent.id for agent in setup.unmuted} - {last.speaker}
    called = [speaker for speaker in mentions(last.text, setup.present, "@") if speaker.id in eligible]
    if called:
        return called[0]
    # "I disagree with Ann. Bob, what do you say?" hands the floor to the last one named.
    named = [speaker for speaker in mentions(last.text, setup.present) if speaker.id in eligible]
    return named[-1] if named else None
