"""How far a run has come. Only its stored messages say so, because they alone survive `kill -9`."""

import re
from collections.abc import Sequence

from msgspec import Struct

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.messages import Message
from chatlab_tui.core.running import stop_rules
from chatlab_tui.core.running.runner import broken

# Scripts without spaces count a word for each character.
_PIECE = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")


class Standing(Struct, frozen=True):
    replies: list[Message]  # of the rounds that ended well
    seconds: float
    open_round: list[Message]  # the next round, if it began and did not
    ending: stop_rules.StopDecision | None


def is_turn(reply: Message) -> bool:
    return reply.status not in ("streaming", "stopped") and not broken(reply)


def standing(history: Sequence[Message], setup: Setup) -> Standing:
    rules, cast_size = setup.rules, len(setup.unmuted)
    replies = [message for message in history if message.generation]
    done, seconds = 0, 0.0
    last: list[Message] = []
    while done < len(replies):
        blind = rules.order == "parallel" or done < rules.blind_rounds * cast_size
        last = replies[done : done + (cast_size if blind else 1)]
        if not all(map(is_turn, last)):
            return Standing(replies[:done], seconds, last, None)
        done += len(last)
        seconds += max(message.generation.seconds or 0 for message in last if message.generation)
    ending = stop_rules.phrase_said(last, setup)
    if not ending and rules.stop_on_loop and done < rules.turns:
        ending = stop_rules.loop_found(history, setup, done)
    return Standing(replies, seconds, [], ending)


def count_words(text: str) -> int:
    return sum(any(map(str.isalnum, piece)) for piece in _PIECE.findall(text))


def words_by_agent(replies: Sequence[Message], setup: Setup) -> dict[str, int]:
    return {
        agent.name: sum(count_words(reply.text) for reply in replies if reply.speaker == agent.id)
        for agent in setup.unmuted
    }
