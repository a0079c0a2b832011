"""What a run can do next, and the one interface behind which free talk and games decide that."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.events import Event, Run
from chatlab_tui.core.game_types import Outcome
from chatlab_tui.core.games.due import DueReply
from chatlab_tui.core.games.position import Position
from chatlab_tui.core.history.path import MessagePath, ReversiblePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.running.stop_rules import End, limit_reached

PAUSED = End("user", "Paused.", resumable=True)


class RunState(Struct, frozen=True):
    setup: Setup  # in which those who are away count as muted
    path: ReversiblePath
    run: Run
    seed: str = ""  # for chance, if the rules give none
    revision: int = 0  # changes whenever the path does anything but grow
    first: str = ""  # the id of the agent who is to open the run, until someone has spoken


class Speak(Struct, frozen=True):
    """These agents reply. If there are several, they do so at once, blind to each other."""

    agents: list[Speaker]
    due: dict[str, DueReply] = {}  # in a game, by agent's id


class AskModerator(Struct, frozen=True):
    fallback: Speaker


class Repeat(Struct, frozen=True):
    """Write again those replies of this round that are no turn."""

    replies: list[Message]


class WriteRulings(Struct, frozen=True):
    """The referee has messages to write."""

    position: Position


class WaitForHuman(Struct, frozen=True):
    pass


Step = Speak | AskModerator | Repeat | WriteRulings | WaitForHuman | End


class Flow(Protocol):
    """Decides how a run goes: `FreeTalk` or `GamePlay`. It reads the path, and the `Runner` acts."""

    def default_turns(self, setup: Setup) -> int:
        """For a run that is given no number."""

    def next_step(self, state: RunState) -> Step: ...

    def turns_in(self, replies: Sequence[Message]) -> int:
        """How many turns a round adds to the run."""

    def after_round(self, state: RunState, replies: Sequence[Message]) -> End | None:
        """Whether a round that has just ended ends the run. Later changes to its replies do not."""

    def human_has_acted(self, run: Run, event: Event, is_new_post: bool) -> bool:
        """Whether this event is what a run would wait for from a person."""

    def phase(self, setup: Setup, path: MessagePath) -> str:
        """Where a game stands, for people."""

    def outcome(self, path: ReversiblePath) -> Outcome:
        """A game's scores and tallies so far."""


def is_broken(reply: Message) -> bool:
    if reply.status in ("failed", "interrupted"):
        return True
    return not reply.text and reply.status != "stopped"


def is_turn(reply: Message) -> bool:
    return reply.status not in ("streaming", "stopped") and not is_broken(reply)


def is_bare_refusal(reply: Message) -> bool:
    return reply.status == "refused" and not reply.text


def lacked_money(reply: Message) -> bool:
    return reply.generation is not None and reply.generation.fault == "budget"


def end_for_missing(reply: Message, state: RunState) -> End:
    """How a run ends when it needs this reply, and did not get it."""
    notice = reply.generation.notice if reply.generation else ""
    if reply.status != "stopped":
        return End("error", notice, resumable=True)
    if limit := limit_reached(state.run, state.setup.rules):
        return limit
    if lacked_money(reply):
        return End("cost", notice, resumable=True)
    return End("user", "Stopped.", resumable=True)
