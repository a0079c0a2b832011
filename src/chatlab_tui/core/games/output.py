"""Which part of a game is its result."""

from collections.abc import Collection

from msgspec import Struct

from chatlab_tui.core.game_types import GameInfo, GameProtocol
from chatlab_tui.core.games.record import game_start_of
from chatlab_tui.core.history.path import MessagePath


class Output(Struct, frozen=True):
    """The replies of a phase or, with `field`, one value of its answers."""

    phase: str
    field: str = ""


def parse_output(text: str, phases: Collection[str]) -> Output:
    """Read `[run] output`. A phase's own name may hold a dot."""
    if text in phases or "." not in text:
        return Output(text)
    phase, _, field = text.rpartition(".")
    return Output(phase, field)


def output_of(protocol: GameProtocol) -> Output | None:
    """The output of a list of phases. None if it is the scores, or if only a referee can tell."""
    phases = protocol.phases
    if not phases:
        return None
    if protocol.output:
        return parse_output(protocol.output, [phase.name for phase in phases])
    if any(phase.payoffs for phase in phases):
        return None
    # A phase with `until` accepts or rejects what came before it, and that is the result.
    producing = [phase for phase in phases if not phase.until] or phases
    return Output(producing[-1].name, producing[-1].tally)


def is_quotable_output(path: MessagePath, reply: GameInfo) -> bool:
    """Whether this reply is a protocol's result, which may quote the others by name.

    A turn in a talk among several is not: a line under another's name would put words in their mouth.
    """
    protocol = game_start_of(path, reply).protocol
    output = output_of(protocol) or parse_output(protocol.output, [reply.phase])
    prompt = path.message(reply.prompt).game
    if output.phase != reply.phase or prompt is None or prompt.question is None:
        return False
    return prompt.question.together or len(prompt.question.forms) == 1
