"""Who speaks when the user presses Enter on an empty line. These functions know no widget."""

from collections.abc import Sequence
from typing import NamedTuple

from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.events import Run
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.messages import ROOT, Message
from chatlab_tui.text import listed, one_line

_LOOKED_AT = 10  # messages
_NEXT_BY_ORDER = {
    "random": "anyone",
    "mention": "whoever is named",
    "moderator": "the moderator's choice",
    "parallel": "everyone",
}


class Turn(NamedTuple):
    agent: Speaker
    audience: tuple[str, ...] | None  # of the whisper that it answers
    is_passed_on: bool  # the turn has moved on from the agent that spoke last


def _last_message(reader: Reader) -> Message | None:
    """Return the last message, leaving out notes and summaries, which are nobody's turn."""
    for message in reversed(reader.before(None, _LOOKED_AT)):
        if message.kind not in ("note", "summary"):
            return message
    return None


def last_message_id(reader: Reader) -> int:
    last = _last_message(reader)
    return last.id if last else ROOT


def _after(speaker: Speaker, agents: Sequence[Speaker]) -> Speaker:
    """Return the one of `agents` who follows this speaker in the cast, going round the end."""
    later = [agent for agent in agents if agent.rank > speaker.rank]
    return later[0] if later else agents[0]


def _passed_on(reader: Reader, last: Message, able: Sequence[Speaker]) -> Speaker:
    """Return who speaks after `last`. Agents who are in a whisper together keep it among themselves."""
    speaker = reader.setup.speaker(last.speaker)
    listeners = [agent for agent in able if agent.id in (last.audience or ()) and agent.id != speaker.id]
    return _after(speaker, listeners or able)


def next_turn(reader: Reader, chosen: Speaker, chosen_after: int | None) -> Turn:
    """Return the turn that comes next.

    `chosen_after` is the message that was last when the user chose the agent. It is None if they have chosen
    nobody since the conversation was opened or a run began, and the turn then passes on from any agent.
    """
    last = _last_message(reader)
    able = reader.able_to_speak()
    is_just_chosen = chosen_after == (last.id if last else ROOT)
    agent = chosen
    is_passed_on = False
    if able and not is_just_chosen:
        speaker = reader.setup.speaker(last.speaker) if last else None
        decides = speaker and not speaker.human and (speaker.id == chosen.id or chosen_after is None)
        able_ids = [candidate.id for candidate in able]
        if last and speaker and decides:
            if last.status == "failed" and speaker.id in able_ids:  # it wrote nothing, so it tries again
                agent = speaker
            else:
                agent = _passed_on(reader, last, able)
                is_passed_on = agent.id != speaker.id
        elif chosen.id not in able_ids:
            agent = _after(chosen, able)
    return Turn(agent, reader.open_whisper(agent.id), is_passed_on)


def names_of(agents: Sequence[Speaker]) -> str:
    return one_line(listed([agent.name for agent in agents]), 28)


def next_in_run(reader: Reader, run: Run) -> str:
    """Say who speaks after the reply that a run is writing."""
    rules = reader.setup.rules
    able = reader.able_to_speak()
    is_last_of_round = rules.human_seat and run.since_human + 1 >= len(able)
    if not able or run.state == "waiting" or is_last_of_round:
        return "you"
    if run.done + len(able) < rules.blind_rounds * len(able):
        return "everyone"
    if rules.order in _NEXT_BY_ORDER and len(able) > 1:
        return _NEXT_BY_ORDER[rules.order]
    for message in reversed(reader.before(None, _LOOKED_AT)):
        speaker = reader.setup.speaker(message.speaker)
        if message.kind == "speech" and not speaker.human:
            return names_of([_after(speaker, able)])
    return names_of(able[:1])
