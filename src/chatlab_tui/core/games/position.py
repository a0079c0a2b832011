"""Where a game stands, found by running its referee against the path."""

import traceback
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from chatlab_tui.core.errors import ChatlabError, InputError
from chatlab_tui.core.games.due import DueReply
from chatlab_tui.core.games.game import Game, Suspension, close
from chatlab_tui.core.games.record import Entry, record_of
from chatlab_tui.core.games.referees import Functions, referee_of
from chatlab_tui.core.games.replay import DEPARTS, Halt, Replay, Ruling
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.messages import Message
from chatlab_tui.text import one_line

_SHORT_GAME = 20  # messages of the referee


class Position(Struct, frozen=True):
    """With nothing to write and nothing due, the game is over."""

    rulings: Sequence[Ruling] = ()
    due: Sequence[DueReply] = ()
    departs_at: Message | None = None  # it, and all that follows, must leave the path first


class _RunningReferee:
    """A referee's coroutine. It is stepped by hand: it waits only for answers, which are stored or not."""

    def __init__(self, record: Sequence[Entry], functions: Functions) -> None:
        self._coroutine: Generator[Any, None, object] | None = None
        assert record[0].game.game_start
        self._protocol = record[0].game.game_start.protocol
        self._functions = functions
        self.replay = Replay(record, is_bundled=self._protocol.referee not in functions)
        self.has_returned = False
        self._game = Game(self.replay)

    def __del__(self) -> None:
        if self._coroutine:
            with suppress(Exception, Halt):  # whatever a referee does as it is closed is of no account
                self._coroutine.close()

    def advance(self) -> Position:
        """Run it until it waits or returns. Whatever goes wrong in it is raised as a ChatlabError."""
        try:
            self._step()
        except Halt as halt:
            raise self.error(str(halt)) from None
        except InputError as error:
            raise self.error(f"cannot go on{self._place_of(error)}: {error}") from None
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            problem = f"raised {type(error).__name__}{self._place_of(error)}"
            if said := one_line(str(error), 200):
                problem += f": {said}"
            raise self.error(problem) from None
        return Position(tuple(self.replay.rulings), tuple(self.replay.due), self.replay.departs_at)

    def _step(self) -> None:
        if self._coroutine is None:
            self._coroutine = referee_of(self._protocol, self._functions)(self._game).__await__()
        try:
            awaited = next(self._coroutine)
        except StopIteration as end:
            self.has_returned = True
            close(self._game, self.replay, end.value)
            return
        if not isinstance(awaited, Suspension):
            raise Halt("awaits something other than game.ask. To ask several at once, pass together=True.")

    def error(self, problem: str) -> ChatlabError:
        if self._protocol.referee:
            return ChatlabError(f'The referee "{self._protocol.referee}" {problem}')
        return ChatlabError(f'The protocol "{self._protocol.title}" {problem}')

    def _place_of(self, error: BaseException) -> str:
        """The innermost line of the user's own file, in brackets. It is empty for chatlab's referees."""
        frames = traceback.extract_tb(error.__traceback__)[2:]  # below `advance` and `_step`
        if not frames or self._protocol.referee not in self._functions:
            return ""
        file = frames[0].filename
        if "chatlab_tui" in file:
            return ""
        lines = [frame.lineno for frame in frames if frame.filename == file]
        return f" ({PurePath(file).name}, line {lines[-1]})"


def _run_from_start(record: Sequence[Entry], functions: Functions) -> tuple[_RunningReferee, Position]:
    referee = _RunningReferee(record, functions)
    position = referee.advance()
    if referee.replay.reworded:
        # A referee may be reworded. One that says something else each time, though, cannot be followed.
        again = _RunningReferee(record, functions)
        again.advance()
        if again.replay.reworded != referee.replay.reworded:
            raise referee.error(DEPARTS)
    return referee, position


def position_of(record: Sequence[Entry], functions: Functions) -> Position:
    """Run the referee from its start. Nothing is written here."""
    return _run_from_start(record, functions)[1]


def replayed_eliminations(record: Sequence[Entry]) -> dict[int, tuple[str, ...]]:
    """Who was out at each message that does not record it, as far as chatlab's own referees can tell."""
    referee = _RunningReferee(record, {})
    with suppress(ChatlabError):  # such as a referee of the user's, which a reader must not run
        referee.advance()
    return referee.replay.out_at


class PositionTracker:
    """Gives `position_of` a growing game at a cost that does not grow, by keeping its referee running."""

    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._referee: _RunningReferee | None = None
        self._revision = 0
        self._steps_left = 0  # before the referee is next run from its start

    def position(self, path: ReversiblePath, start: int, revision: int) -> Position:
        """`revision` is a number that changes whenever the path does anything but grow."""
        referee = self._referee
        self._referee = None  # one that raises cannot go on
        if referee and revision == self._revision and self._take_up(referee, path, start):
            self._steps_left -= 1
            position = referee.advance()
        else:
            record = record_of(reversed(path), start)
            referee, position = _run_from_start(record, self._functions)
            # A fresh start shows if a referee cannot be replayed. They get rarer as the game grows.
            self._steps_left = 2 * len(record) if len(record) > _SHORT_GAME else 0
            self._revision = revision
        self._referee = referee
        return position

    def _take_up(self, referee: _RunningReferee, path: ReversiblePath, start: int) -> bool:
        replay = referee.replay
        if referee.has_returned or replay.start != start:
            return False
        if self._steps_left <= 0 and not replay.is_bundled:  # chatlab's own are known to replay
            return False
        return replay.take_up(record_of(reversed(path), start, since=replay.last.message.id))
