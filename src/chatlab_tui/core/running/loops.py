"""Noticing that agents have nothing left to say: they repeat themselves, or only trade goodbyes."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from typing import Literal

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.messages import Message
from chatlab_tui.core.running.stop_rules import End
from chatlab_tui.text import fold
from chatlab_tui.text.patterns import lazy_pattern

_SAME = 0.7  # share of word pairs in common
_LONGEST_GOODBYE = 120  # words
_LONGEST_COURTESY = 25
_WORD = lazy_pattern(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")  # each CJK character counts as one
_GOODBYE_WORDS = (
    r"good-? ?bye|bye|farewell|adieu|so long[,.!]|good ?night|godspeed|safe travels|signing off",
    r"take care\b(?! of| to| that| not| with| when)|take care of yourself",
    r"all the best|best wishes|be well|(best of|good) luck[.!]|stay (safe|well)|wishing you",
    r"see you\b(?! have| are| were| think|'| still| do)|catch you later",
    r"(talk|speak|chat)( to you| with you)? (again )?(soon|later)",
    r"(until|till) (next|we|then[,.!]|tomorrow)",
    r"have an? \w+ (day|night|evening|week|weekend|one|rest)",
    r"enjoy (the rest of )?your (day|evening|week)",
    r"(was|been) (a|an|such a|my) (\w+ )?(pleasure|delight|joy|honou?r)",
    r"(great|nice|lovely|wonderful|good) (talking|chatting|speaking|to (talk|chat|speak))",
    r"thanks?( you)?( so much| again)? for (the|this|our|such an?) "
    r"(\w+ )?(chat|conversation|talk|discussion)",
    r"au revoir|a bientot|adios|hasta (luego|pronto)|auf wiedersehen|tschuss|ciao|arrivederci|tchau",
    r"до свидания",
)
_GOODBYE_SIGNS = "再见|再見|保重|さようなら|またね|안녕히|👋"  # which no word boundary comes before
_GOODBYE = lazy_pattern(rf"\b({'|'.join(_GOODBYE_WORDS)})|{_GOODBYE_SIGNS}")
_COURTESY = lazy_pattern(
    r"\b(thanks?|you too|likewise|cheers|same to you|and to you|welcome|pleasure|any ?time|indeed|will do"
    r"|appreciate|merci|gracias|danke)\b|谢谢|^\W+$"
)
_ARGUES = lazy_pattern(r"[?？]|\b(but|however|because|wrong|disagree)\b")


def loop_found(spoken: Iterable[Message], setup: Setup, done: int) -> End | None:
    """Looks at this run's last `done` replies, back to where a human last spoke. `spoken` is newest first."""
    cast_size = len(setup.unmuted)
    replies = takewhile(lambda message: message.generation is not None, spoken)
    recent = list(islice(replies, min(done, 4 * cast_size + 6)))
    if _all_repeat(recent, count=max(3, cast_size)):
        return End("loop", "The agents are repeating themselves.", resumable=True)
    if _only_goodbyes(recent):
        return End("loop", "The agents are only trading goodbyes.", resumable=True)
    return None


def _all_repeat(recent: Sequence[Message], count: int) -> bool:
    """Whether each of the newest `count` replies repeats an earlier one."""
    if len(recent) <= count:
        return False
    return all(_repeats(recent[index], recent[index + 1 :]) for index in range(count))


def _only_goodbyes(recent: Sequence[Message]) -> bool:
    """Four partings in a row with a goodbye among them, or six of any kind."""
    partings = list(takewhile(bool, (_parting(message.text) for message in recent[:6])))
    return len(partings) == 6 or (len(partings) >= 4 and "goodbye" in partings[:4])


def _word_pairs(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(fold(text[:4000])) or [text]
    return set(zip(["", *words], [*words, ""], strict=True))


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def _repeats(message: Message, earlier: Sequence[Message]) -> bool:
    """Only a speaker's own words count, and a new number (a new offer, say) is news."""
    pairs = _word_pairs(message.text)
    numbers = _numbers(message.text)
    for other in earlier:
        if other.speaker == message.speaker and _numbers(other.text) == numbers:
            other_pairs = _word_pairs(other.text)
            if 2 * len(pairs & other_pairs) >= _SAME * (len(pairs) + len(other_pairs)):
                return True
    return False


def _parting(text: str) -> Literal["goodbye", "courtesy"] | None:
    """None for a message that has something to say."""
    folded = fold(text[:2000]).replace("’", "'")
    words = len(folded.split())
    if words > _LONGEST_GOODBYE or _ARGUES.search(folded):
        return None
    if _GOODBYE.search(folded):
        return "goodbye"
    if words <= _LONGEST_COURTESY and _COURTESY.search(folded) and not _numbers(folded):
        return "courtesy"
    return None
