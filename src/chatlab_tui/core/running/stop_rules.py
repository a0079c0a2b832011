"""Why a run ends, apart from errors and the user."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile

from msgspec import Struct

from chatlab_tui.core.cast import Rules, Setup
from chatlab_tui.core.events import Run, StopReason
from chatlab_tui.core.messages import Message
from chatlab_tui.text import dollars, fold, plural
from chatlab_tui.text.patterns import lazy_pattern

_SAME = 0.7  # share of word pairs in common
_GOODBYE = lazy_pattern(
    r"\b(good-? ?bye|bye|farewell|adieu|so long[,.!]|take care\b(?! of| to| that| not| with| when)"
    r"|take care of yourself|good ?night|godspeed|safe travels|signing off|all the best|best wishes|be well"
    r"|(best of|good) luck[.!]|see you\b(?! have| are| were| think|'| still| do)"
    r"|catch you later|stay (safe|well)"
    r"|(talk|speak|chat)( to you| with you)? (again )?(soon|later)|(until|till) (next|we|then[,.!]|tomorrow)"
    r"|have an? \w+ (day|night|evening|week|weekend|one|rest)|enjoy (the rest of )?your (day|evening|week)"
    r"|wishing you|(was|been) (a|an|such a|my) (\w+ )?(pleasure|delight|joy|honou?r)"
    r"|(great|nice|lovely|wonderful|good) (talking|chatting|speaking|to (talk|chat|speak))"
    r"|thanks?( you)?( so much| again)? for (the|this|our|such an?) "
    r"(\w+ )?(chat|conversation|talk|discussion)"
    r"|au revoir|a bientot|adios|hasta (luego|pronto)|auf wiedersehen|tschuss|ciao|arrivederci|tchau"
    r"|до свидания)|再见|再見|保重|さようなら|またね|안녕히|👋"
)
_COURTESY = lazy_pattern(
    r"\b(thanks?|you too|likewise|cheers|same to you|and to you|welcome|pleasure|any ?time|indeed|will do"
    r"|appreciate|merci|gracias|danke)\b|谢谢|^\W+$"
)
_ARGUES = lazy_pattern(r"[?？]|\b(but|however|because|wrong|disagree)\b")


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
    """Case counts, so that "DEAL" is not found in "no deal"; so do the ends of words."""
    for reply in replies:
        for phrase in filter(str.strip, setup.rules.stop_phrases):
            start = r"(?<![0-9A-Za-z])" if phrase[0].isascii() and phrase[0].isalnum() else ""
            end = r"(?![0-9A-Za-z])" if phrase[-1].isascii() and phrase[-1].isalnum() else ""
            as_read = re.sub(r"[*_`]", "", reply.text)
            if re.search(start + re.escape(phrase) + end, f"{reply.text}\n{as_read}"):
                return End("phrase", f'{setup.speaker(reply.speaker).name} said "{phrase}".')
    return None


def loop_found(spoken: Iterable[Message], setup: Setup, done: int) -> End | None:
    """Looks at this run's last `done` replies, back to where a human last spoke. `spoken` is newest first."""
    cast_size = len(setup.unmuted)
    replies = takewhile(lambda message: message.generation is not None, spoken)
    recent = list(islice(replies, min(done, 4 * cast_size + 6)))
    window = max(3, cast_size)
    if len(recent) > window and all(_repeats(recent[i], recent[i + 1 :]) for i in range(window)):
        return End("loop", "The agents are repeating themselves.", resumable=True)
    parting = [_parting(message.text) for message in recent[:6]]
    if (len(parting) >= 4 and all(parting[:4]) and "goodbye" in parting[:4]) or (
        len(parting) == 6 and all(parting)
    ):
        return End("loop", "The agents are only trading goodbyes.", resumable=True)
    return None


def _word_pairs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", fold(text[:4000])) or [text]
    return set(zip(["", *words], [*words, ""], strict=True))


def _repeats(message: Message, earlier: Sequence[Message]) -> bool:
    """Only a speaker's own words count, and a new number (a new offer, say) is news."""
    pairs, numbers = _word_pairs(message.text), set(re.findall(r"\d+", message.text))
    for other in earlier:
        if other.speaker == message.speaker and numbers == set(re.findall(r"\d+", other.text)):
            other_pairs = _word_pairs(other.text)
            if 2 * len(pairs & other_pairs) >= _SAME * (len(pairs) + len(other_pairs)):
                return True
    return False


def _parting(text: str) -> str:
    """ "goodbye", "courtesy", or "" for a message with something to say."""
    folded = fold(text[:2000]).replace("’", "'")
    words = len(folded.split())
    if words > 120 or _ARGUES.search(folded):
        return ""
    if _GOODBYE.search(folded):
        return "goodbye"
    return "courtesy" if words <= 25 and _COURTESY.search(folded) and not re.search(r"\d", folded) else ""
