"""Choosing what goes near the end of a request besides the chat: directions, facts and calls made."""

import math
import re
from collections.abc import Iterable
from itertools import chain, islice, takewhile

from chatlab_tui.core.cast import Fact, Setup, Speaker
from chatlab_tui.core.history.listing import word_start
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.trimming import estimate_tokens
from chatlab_tui.text import fold

_RECENT = 6  # messages in which a fact's keys are sought
_LORE_SHARE, _MOST_LORE = 0.2, 2000  # of a request's budget, and in tokens
_LOOKED_AT = 400


def directions_for(path: MessagePath, kept: Iterable[Message], agent_id: str) -> list[Message]:
    """Those that are pinned, and those given since the agent last spoke."""
    since = takewhile(
        lambda m: not (m.speaker == agent_id and m.generation and m.reaches(agent_id)),
        islice(reversed(path), _LOOKED_AT),
    )
    found = {message.id: message for message in chain(kept, since) if message.is_direction_for(agent_id)}
    return [found[message_id] for message_id in sorted(found)]


def cut_off_for(path: MessagePath, agent_id: str) -> list[Message]:
    """Its replies since the last finished one that have made calls. Told nothing, it would repeat them."""
    own = (m for m in islice(reversed(path), _LOOKED_AT) if m.speaker == agent_id and m.generation)
    unfinished = takewhile(lambda m: m.status != "complete", own)
    found = (m for m in unfinished if not (m.deleted or m.hidden) and any(c.may_have_run for c in m.calls))
    return [*found][::-1]


def _last_mention(fact: Fact, said: str) -> float:
    if not fact.keys:
        return math.inf
    keys = [key for key in map(fold, map(str.strip, fact.keys)) if key and key in said]
    ending = r"(?:(?:s|es)?(?![a-z0-9])|(?<![a-z0-9]))"
    return max((m.end() for key in keys for m in re.finditer(word_start(key) + ending, said)), default=0)


def lore_for(path: MessagePath, agent: Speaker, setup: Setup, budget: int | None) -> dict[int, int]:
    """The size of each fact that is to be sent, by its place. Those named last come first to the room."""
    if not (facts := (*setup.lore, *agent.lore)):
        return {}
    recent = islice((m for m in islice(reversed(path), _LOOKED_AT) if m.reaches(agent.id)), _RECENT)
    said = fold("\n".join(reversed([message.text[-20_000:] for message in recent])))
    mentions = {place: at for place, fact in enumerate(facts) if (at := _last_mention(fact, said))}
    chosen, room = {}, _MOST_LORE if budget is None else min(budget * _LORE_SHARE, _MOST_LORE)
    for place in sorted(mentions, key=lambda place: -mentions[place]):
        if (size := estimate_tokens(facts[place].text) + 2) <= room:
            chosen[place], room = size, room - size
    return chosen
