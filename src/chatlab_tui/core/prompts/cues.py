"""Choosing what goes near the end of a request besides the chat: directions, facts and calls made."""

import math
import re
from collections.abc import Iterable
from itertools import islice

from chatlab_tui.core.cast import Fact, Setup, Speaker
from chatlab_tui.core.hearing import Listener, is_direction_for, says_something
from chatlab_tui.core.history.listing import word_start
from chatlab_tui.core.history.path import MessagePath, recent
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.trimming import estimate_tokens
from chatlab_tui.text import fold

_MESSAGES_WITH_KEYS = 6  # the recent ones, in which a fact's keys are sought
_CHARACTERS_WITH_KEYS = 20_000  # of the end of each
_LORE_SHARE = 0.2  # of a request's budget
_MOST_LORE = 2000  # tokens
_KEY_ENDING = r"(?:(?:s|es)?(?![a-z0-9])|(?<![a-z0-9]))"  # the end of a word, perhaps in the plural


def directions_for(path: MessagePath, kept: Iterable[Message], agent_id: str) -> list[Message]:
    """Those that are pinned, and those given since the agent last spoke."""
    candidates = list(kept)
    for message in recent(path):
        if message.speaker == agent_id and message.generation and says_something(message):
            break
        candidates.append(message)
    found = {message.id: message for message in candidates if is_direction_for(message, agent_id)}
    return [found[message_id] for message_id in sorted(found)]


def cut_off_for(path: MessagePath, agent_id: str) -> list[Message]:
    """Its replies since the last finished one that have made calls. Told nothing, it would repeat them."""
    found = []
    for message in recent(path):
        if message.speaker != agent_id or not message.generation:
            continue
        if message.status == "complete":
            break
        if not (message.deleted or message.hidden) and any(call.may_have_run for call in message.calls):
            found.append(message)
    return found[::-1]


def _last_mention(fact: Fact, said: str) -> float:
    """Where in `said` one of its keys last ends, or 0. A fact with no keys always counts as just named."""
    if not fact.keys:
        return math.inf
    last = 0
    for key in fact.keys:
        folded = fold(key.strip())
        if folded and folded in said:
            for match in re.finditer(word_start(folded) + _KEY_ENDING, said):
                last = max(last, match.end())
    return last


def lore_for(
    path: MessagePath, listener: Listener, agent: Speaker, setup: Setup, budget: int | None
) -> dict[int, int]:
    """The size of each fact that is to be sent, by its place. If room is short, those named last get it."""
    facts = (*setup.lore, *agent.lore)
    if not facts:
        return {}
    newest_first = list(islice(filter(listener.hears, recent(path)), _MESSAGES_WITH_KEYS))
    said = fold("\n".join(message.text[-_CHARACTERS_WITH_KEYS:] for message in reversed(newest_first)))
    mentions = {place: _last_mention(fact, said) for place, fact in enumerate(facts)}

    room = _MOST_LORE if budget is None else min(budget * _LORE_SHARE, _MOST_LORE)
    chosen = {}
    for place in sorted(mentions, key=lambda place: -mentions[place]):
        size = estimate_tokens(facts[place].text) + 2
        if mentions[place] and size <= room:
            chosen[place] = size
            room -= size
    return chosen
