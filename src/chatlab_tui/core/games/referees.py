"""Finding a game's referee, and starting a game."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.game_types import REVIEW_REFEREE, GameInfo, GameProtocol, GameStart, Player
from chatlab_tui.text import listed

if TYPE_CHECKING:
    from chatlab_tui.core.games.game import Game
    from chatlab_tui.core.games.replay import Ruling

Referee = Callable[["Game"], Awaitable[object]]
Functions = Mapping[str, Callable[..., Any]]  # the user's own, by name
BUNDLED_REFEREES = ("trade", "werewolf")
HOW_TO_GIVE = "Give the file that defines it with --python FILE or, from Python, pass it in `functions`."


def find_referee(name: str, functions: Functions) -> Referee:
    referee: Referee
    if name in functions:
        referee = functions[name]
    elif name in BUNDLED_REFEREES:
        referee = getattr(import_module(f"chatlab_tui.core.games.bundled.{name}"), name)
    elif name == REVIEW_REFEREE:
        referee = import_module("chatlab_tui.core.review.referee").review
    else:
        hint = did_you_mean(name, [*functions, *BUNDLED_REFEREES])
        raise InputError(f'there is no referee called "{name}". {hint} {HOW_TO_GIVE}')
    if not inspect.iscoroutinefunction(referee):
        raise InputError(f'the referee "{name}" must be an async function: async def {name}(game)')
    return referee


def referee_of(protocol: GameProtocol, functions: Functions) -> Referee:
    from chatlab_tui.core.games.phases import play_phases

    if protocol.referee:
        return find_referee(protocol.referee, functions)
    return partial(play_phases, protocol)


def players_of(setup: Setup) -> tuple[Player, ...]:
    return tuple(Player(agent.id, agent.name, agent.role) for agent in setup.unmuted)


def opening(protocol: GameProtocol, setup: Setup, seed: str, length: int) -> Ruling:
    """The start of a game that begins after `length` messages. `seed` serves if the rules give none."""
    from chatlab_tui.core.games.checks import check_enough_players, check_protocol
    from chatlab_tui.core.games.replay import Ruling

    players = players_of(setup)
    check_enough_players(protocol, len(players))
    check_protocol(protocol, players)
    if setup.rules.seed is not None:
        seed = str(setup.rules.seed)
    title = f"{protocol.title} game" if protocol.referee and not protocol.name else protocol.title
    names = listed([player.name for player in players])
    info = GameInfo(kind="start", game_start=GameStart(protocol, players, f"{seed}:{length}"))
    return Ruling(f"The {title} begins, with {names}.", info, audience=())
