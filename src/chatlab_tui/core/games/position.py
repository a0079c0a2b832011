"""Where a game stands, found by running its referee against the path."""

import inspect
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing
from importlib import import_module
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import ChatlabError, InputError, did_you_mean
from chatlab_tui.core.game_types import Deal, GameProtocol, Part, Player
from chatlab_tui.core.games.checks import check_protocol
from chatlab_tui.core.games.game import Game, Suspension, close
from chatlab_tui.core.games.phases import referee_of
from chatlab_tui.core.games.record import Entry
from chatlab_tui.core.games.replay import Due, Halt, Replay, Ruling
from chatlab_tui.core.messages import Message
from chatlab_tui.text import listed, one_line

Referee = Callable[[Game], Awaitable[object]]
Functions = Mapping[str, Callable[..., Any]]  # the user's own, by name
BUNDLED_REFEREES = ("trade", "werewolf")


class Position(Struct, frozen=True):
    """With nothing to write and nothing due, the game is over."""

    rulings: Sequence[Ruling] = ()
    due: Sequence[Due] = ()
    departs_at: Message | None = None  # it, and all that follows, must leave the path first


HOW_TO_GIVE = "Give the file that defines it with --python FILE or, from Python, pass it in `functions`."


def find_referee(name: str, functions: Functions) -> Referee:
    if name not in functions and name not in BUNDLED_REFEREES:
        hint = did_you_mean(name, [*functions, *BUNDLED_REFEREES])
        raise InputError(f'there is no referee called "{name}". {hint} {HOW_TO_GIVE}'.replace("  ", " "))
    referee: Referee = functions.get(name) or getattr(
        import_module(f"chatlab_tui.core.games.bundled.{name}"), name
    )
    if not inspect.iscoroutinefunction(referee):
        raise InputError(f'the referee "{name}" must be an async function: async def {name}(game)')
    return referee


def players_of(setup: Setup) -> tuple[Player, ...]:
    return tuple(Player(agent.id, agent.name, agent.role) for agent in setup.unmuted)


def opening(protocol: GameProtocol, setup: Setup, seed: str, length: int) -> Ruling:
    """The start of a game after `length` messages. `seed` serves if the rules give none."""
    if not (players := players_of(setup)):
        raise InputError("Nobody can play: there is no agent who is not muted.")
    check_protocol(protocol, players)
    deal = Deal(protocol, players, f"{seed if setup.rules.seed is None else setup.rules.seed}:{length}")
    names = listed([player.name for player in players])
    return Ruling(
        f"The {protocol.title}{' game' * bool(protocol.referee)} begins, with {names}.",
        Part(kind="start", deal=deal),
        audience=(),
    )


def position_of(record: Sequence[Entry], functions: Functions) -> Position:
    """Whatever goes wrong in the referee is a ChatlabError. Nothing is written here."""
    replay = Replay(record)
    protocol, game = replay.deal.protocol, Game(replay)
    whose = f'The referee "{protocol.referee}"' if protocol.referee else f'The protocol "{protocol.title}"'
    try:
        referee = (
            find_referee(protocol.referee, functions) if protocol.referee else referee_of(protocol.phases)
        )
        _drive(referee, game, replay)
    except Halt as halt:
        raise ChatlabError(f"{whose} {halt}") from None
    except InputError as error:
        raise ChatlabError(f"{whose} cannot go on{_place(error, protocol)}: {error}") from None
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        said = one_line(str(error), 200)
        raise ChatlabError(
            f"{whose} raised {type(error).__name__}{_place(error, protocol)}{said and ': '}{said}"
        ) from None
    return Position(replay.rulings, replay.due, replay.departs_at)


def _drive(referee: Referee, game: Game, replay: Replay) -> None:
    """By hand and not on a loop: its only wait is for answers, which are either stored or not."""
    with closing(referee(game).__await__()) as running:
        try:
            waiting_for = next(running)
        except StopIteration as end:
            close(game, replay, end.value)
            return
    if not isinstance(waiting_for, Suspension):
        raise Halt("awaits something other than game.ask. To ask several at once, pass together=True.")


def _place(error: BaseException, protocol: GameProtocol) -> str:
    """The innermost line of the referee's own file."""
    frames = traceback.extract_tb(error.__traceback__)[2:]  # below `position_of` and `_drive`
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    is_users = (
        own and protocol.referee and own[0].filename != __file__ and "chatlab_tui" not in own[0].filename
    )
    return f" ({PurePath(own[-1].filename).name}, line {own[-1].lineno})" if is_users else ""
