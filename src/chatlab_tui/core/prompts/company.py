"""Who is really there, as an agent is told it."""

from itertools import chain, islice

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.game_types import GameInfo
from chatlab_tui.core.games.standing import eliminated
from chatlab_tui.core.hearing import Listener
from chatlab_tui.core.history.path import MessagePath, recent

_OPENING = 10  # messages


def not_there(path: MessagePath, setup: Setup, listener: Listener, asked: GameInfo | None) -> tuple[str, ...]:
    """Return the agents who are away or out of the game, and the people who take no part."""
    absent = path.away(setup.agents)
    if asked:
        absent += eliminated(path, asked.start)
    absent += _silent_people(path, setup, listener)
    return tuple(dict.fromkeys(absent))


def _silent_people(path: MessagePath, setup: Setup, listener: Listener) -> list[str]:
    """Return those who are nobody's persona, and whom the agent has not heard in the opening or of late."""
    personas = path.personas()
    introduced = {message.speaker for message in personas.introductions}
    silent = [person.id for person in setup.present if person.human and person.id not in introduced]
    for message in chain(recent(path), islice(path, _OPENING)):
        if not silent:
            break
        if message.speaker not in silent or message.kind not in ("speech", "whisper"):
            continue
        if listener.hears(message) and message.id > personas.given_up_at.get(message.speaker, 0):
            silent.remove(message.speaker)
    return silent
