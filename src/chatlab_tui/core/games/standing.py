"""Who is still in a game."""

from chatlab_tui.core.games.position import replayed_eliminations
from chatlab_tui.core.games.record import game_start_of, record_of
from chatlab_tui.core.hearing import Listener
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import Message


def eliminated(path: MessagePath, start: int) -> tuple[str, ...]:
    """The ids of the players who are out of the game that began at `start`, in the order that they left.

    This is what every player may know: an elimination counts once the referee has next spoken to them all.
    """
    first = path.message(start).game
    assert first
    game_start = game_start_of(path, first)
    if not (game_start.protocol.referee or game_start.protocol.drop_failed):
        return ()  # nothing else takes a player out
    players = {player.id for player in game_start.players}
    replayed: dict[int, tuple[str, ...]] | None = None
    for message in reversed(path):
        if message.id <= start:
            break
        info = message.game
        if info is None or info.is_reply or info.start != start:
            continue
        out = info.out
        if out is None:  # format 2 did not record it
            if replayed is None:
                replayed = replayed_eliminations(record_of(reversed(path), start))
            out = replayed.get(message.id)
        if out is None:
            continue
        if not out or info.kind == "end" or _is_told_to(message, players.difference(out)):
            return out
    return ()


def _is_told_to(ruling: Message, players: set[str]) -> bool:
    return all(Listener(player).is_meant_to_hear(ruling) for player in players)
