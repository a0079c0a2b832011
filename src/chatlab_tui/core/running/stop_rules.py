"""Why a run ends, apart from errors and the user."""

import re
from collections.abc import Sequence

from msgspec import Struct

from chatlab_tui.core.cast import Rules, Setup
from chatlab_tui.core.events import Run, StopReason
from chatlab_tui.core.messages import Message
from chatlab_tui.text import dollars, plural

_LETTER = "[0-9A-Za-z]"


class End(Struct, frozen=True):
    reason: StopReason
    detail: str  # a sentence for people
    resumable: bool = False
    by_ceiling: bool = False  # the cost ceiling stopped it, and not a limit of the job's own


def limit_reached(run: Run, rules: Rules) -> End | None:
    if run.done >= run.turns:
        return End("turns", f"Finished {plural(run.done, 'turn')}.")
    if rules.max_cost is not None and run.cost >= rules.max_cost and run.cost > 0:
        return End("cost", f"Reached the cost limit of {dollars(rules.max_cost)}.")
    if rules.max_seconds is not None and run.seconds >= rules.max_seconds:
        return End("time", f"Reached the time limit of {rules.max_seconds:g} s.")
    return None


def phrase_said(replies: Sequence[Message], setup: Setup) -> End | None:
    for reply in replies:
        for phrase in setup.rules.stop_phrases:
            if phrase.strip() and _holds(reply.text, phrase):
                return End("phrase", f'{setup.speaker(reply.speaker).name} said "{phrase}".')
    return None


def _holds(text: str, phrase: str) -> bool:
    """Case counts, so that "DEAL" is not found in "no deal". So do the ends of words."""
    pattern = re.escape(phrase)
    if re.match(_LETTER, phrase[0]):
        pattern = f"(?<!{_LETTER}){pattern}"
    if re.match(_LETTER, phrase[-1]):
        pattern = f"{pattern}(?!{_LETTER})"
    without_markdown = re.sub(r"[*_`]", "", text)
    return re.search(pattern, f"{text}\n{without_markdown}") is not None
