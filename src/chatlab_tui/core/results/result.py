"""The one function that gives a job's result. The shell, MCP, the Python API and the screen all use it."""

from collections.abc import Sequence

from chatlab_tui.core.answers.expectations import expected_by
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.games.record import last_record, start_of
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.results.for_scripts import held_to
from chatlab_tui.core.results.games import GameReading
from chatlab_tui.core.results.parts import Result, gaps_in, joined, problem_of

_NATURAL_ENDS = ("done", "turns", "phrase", "loop")


def result_of(
    setup: Setup, path: ReversiblePath, stopped: RunStopped | None = None, after: int = 0
) -> Result:
    """The result of the last game on the path or, if replies came after it, of their last round.

    `stopped` is how the job ended, if that is known. If it played a game, the result is the game's.
    Only what follows the message `after` counts.
    """
    was_game = stopped is not None and stopped.run.game
    last = _last_answer(path, after, only_in_games=was_game)
    record = last_record(path) if last and last.game else []
    if record and record[0].game.game_start and record[0].game.game_start.protocol.is_review:
        from chatlab_tui.core.results.reviews import review_result

        was_cut_short = stopped is not None and stopped.reason != "done"
        return review_result(setup, record, path, stopped.detail if stopped and was_cut_short else "")

    if last is None:
        return _with_ending(Result(problems=("No reply came.",)), stopped)
    if last.game:
        result = GameReading(setup, record).result()
        first_id = start_of(last)
    else:
        replies = _round_of(last, path)
        result = _round_result(setup, replies)
        first_id = replies[0].id
    result = _with_ending(result, stopped)

    expected = expected_by(message for message in reversed(path) if message.id < first_id)
    return held_to(expected, result, setup) if expected else result


def _with_ending(result: Result, stopped: RunStopped | None) -> Result:
    """A job that was cut short is incomplete, whatever it has written."""
    if stopped is None:
        return result

    ends = ("done",) if stopped.run.game else _NATURAL_ENDS
    if stopped.reason in ends:
        return result
    problems = result.problems
    if not any(stopped.detail in problem for problem in problems):
        problems += (stopped.detail,)
    return Result(output=result.output, problems=problems, messages=result.messages)


def _last_answer(path: ReversiblePath, after: int, only_in_games: bool) -> Message | None:
    for message in reversed(path):
        if message.id <= after:
            break
        if message.game:
            return message
        if message.generation and not (message.deleted or only_in_games):
            return message
    return None


def _round_of(last: Message, path: ReversiblePath) -> list[Message]:
    """The replies that were asked for together with `last`, oldest first."""
    assert last.generation
    first_possible = last.generation.blind_after
    if first_possible is None:
        return [last]
    replies = []
    for message in reversed(path):
        if message.id <= first_possible:
            break
        if message.generation and message.round == last.round and not message.deleted:
            replies.append(message)
    return replies[::-1]


def _round_result(setup: Setup, replies: Sequence[Message]) -> Result:
    problems = [problem for reply in replies if (problem := problem_of(reply, setup))]
    gaps = [gap for reply in replies for gap in gaps_in(reply, setup)]
    written = [reply for reply in replies if reply.text]
    return Result(
        output=joined(written, setup, named=len(replies) > 1),
        complete=not problems,
        problems=(*problems, *gaps),
        messages=tuple(written),
    )
