"""Cleaning a reply as it streams: labels go, reasoning is set apart, and speaking for others is cut.

Whole lines are settled once. The open line is judged afresh at each look, so the result cannot depend
on where the chunks were split.
"""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.replies import reasoning_marks as marks
from chatlab_tui.text import well_formed
from chatlab_tui.text.patterns import lazy_pattern

LabelForm = Literal["none", "brackets", "bare"]  # how the agent was shown the others' names

_FENCE = lazy_pattern(
    r"""
    [ \t]* (?: [-*+][ ]+ | \d+[.)][ ]+ )?   # it may begin an item of a list
    (?P<fence> `{3,} (?=[^`]*$) | ~{3,} )   # backticks later on the line would make it inline code
    """,
    re.VERBOSE,
)
_DECORATION = lazy_pattern(r"[\s*_\[\]]")  # of a label
# After a mark, or before one, these show that it is a word in a sentence.
_SENTENCE_CONTINUES = lazy_pattern(r"[.,;:]| [a-z]")
_SENTENCE_UNFINISHED = lazy_pattern(r"(\b(and|or|with|in|to|the|is|use|then|tags?)|[:,]) *$")
_NEVER = lazy_pattern("(?!)")
_LONGEST_LABEL = 400


class Cleaned(Struct, frozen=True):
    text: str = ""
    reasoning: str = ""
    cut_at: str = ""
    open_mark: str = ""  # one that began reasoning, and that nothing has closed


class _State(Struct):
    text: str = ""
    reasoning: str = ""
    cut_at: str = ""
    fence: str = ""  # that opened the block of code
    thinking: str = ""  # the mark that opened the reasoning
    tag_seen: bool = False
    wrapper: str = ""  # the plain tag that opened the reply


def _label(name: str, bare: bool) -> re.Pattern[str]:
    """Return a pattern for a speaker's label, such as "[Ann]:". With `bare`, "Ann:" is one too."""
    spelled = r"\s*".join(map(re.escape, name.split()))
    speaker = rf"\[\s*[*_]*{spelled}[*_]*\s*\]"
    if bare:
        speaker += f"|{spelled}"
    emphasis = r"\*{1,3}|_{1,3}"
    colon = "[:：]"
    # "**Ann**:" or "**Ann:**"
    emphasised = rf"(?P<around>{emphasis})\s*(?:{speaker})\s*(?:(?P=around)\s*{colon}|{colon}\s*(?P=around))"
    # "Ann:", or "**Ann: Hi**", where the emphasis goes on past the label
    plain = rf"(?P<emphasis>{emphasis})?(?:{speaker})\s*{colon}"
    # "[Ann:]"
    colon_inside = rf"\[\s*{spelled}\s*{colon}\s*\]"
    return re.compile(rf"\s*(?:{emphasised}|{plain}|{colon_inside})[ \t]*", re.IGNORECASE)


def _without_decoration(text: str) -> str:
    return _DECORATION.sub("", text).casefold().replace("：", ":")


def _outside_code(line_so_far: str) -> bool:
    return line_so_far.count("`") % 2 == 0


class Cleaner:
    def __init__(
        self, name: str, others: Iterable[str] = (), shown: LabelForm = "none", may_quote: bool = False
    ) -> None:
        """With `may_quote`, the agent's own label stays on a later line, as in a list of who held what."""
        bare = shown == "bare"
        self._own_first = _label(name, bare=True) if name else _NEVER
        # Further down, a bare "Ann:" may be a row in a list of scores.
        self._own_later = _label(name, bare) if name and not may_quote else _NEVER
        self._others: dict[str, re.Pattern[str]] = {}  # their labels, by name
        if shown != "none":
            self._others = {other: _label(other, bare) for other in others}
        self._plain_labels = [_without_decoration(known) + ":" for known in (name, *self._others)]
        self._settled = _State()  # after the last whole line
        self._open_line: list[str] = []

    def feed(self, chunk: str) -> None:
        self._open_line.append(chunk)
        if "\n" in chunk:
            *lines, rest = "".join(self._open_line).split("\n")
            self._open_line = [rest]
            for line in lines:
                self._take(self._settled, well_formed(line).removesuffix("\r") + "\n", whole=True)

    def result(self, final: bool = True) -> Cleaned:
        """Return the reply so far. Unless `final`, what may yet be a label or a mark is held back."""
        line = "".join(self._open_line)
        self._open_line = [line]
        if not final and "\ud800" <= line[-1:] <= "\udbff":  # the first half of a surrogate pair
            line = line[:-1]
        state = replace(self._settled)
        self._take(state, well_formed(line), whole=final)
        text = state.text.rstrip()
        if state.tag_seen:
            text = marks.without_ends(text, state.wrapper)
        reasoning = state.reasoning.replace("<|message|>", "").strip()
        return Cleaned(text, reasoning, state.cut_at, state.thinking)

    def _take(self, state: _State, line: str, whole: bool) -> None:
        """Add a line to the state. If it is not `whole`, more of it may still come."""
        while line:
            if state.thinking:
                line = _take_reasoning(state, line, whole)
            elif state.fence:
                _take_code(state, line)
                return
            else:
                line = self._take_prose(state, line, whole)

    def _take_prose(self, state: _State, line: str, whole: bool) -> str:
        """Take a line outside code and reasoning. Return the part that must be looked at again."""
        if not state.text:
            line = line.lstrip()
        own_label = self._own_later if state.text else self._own_first
        if own := own_label.match(line):
            return (own["emphasis"] or "") + line[own.end() :]
        rest = _take_opening_mark(state, line)
        if rest is None:
            rest = _take_lone_closing_mark(state, line)
        if rest is not None:
            return rest
        if not state.cut_at:
            state.cut_at = self._other_speaker(line)
        if state.cut_at:
            return ""
        if not whole and self._may_become_label_or_mark(line):
            return ""
        if fence := _FENCE.match(line):
            state.fence = fence["fence"]
        else:
            for mark in marks.OPENING.finditer(line):
                if _opens_in_mid_line(mark):
                    state.text += line[: mark.start()].rstrip(" ")
                    return line[mark.start() :]
        state.text += line if whole else marks.without_partial(line)
        return ""

    def _other_speaker(self, line: str) -> str:
        """Return the name of the other speaker whose label begins this line, or ""."""
        for name, label in self._others.items():
            if label.match(line):
                return name
        return ""

    def _may_become_label_or_mark(self, line: str) -> bool:
        if len(line) > _LONGEST_LABEL:
            return False
        if not marks.without_partial(line.lstrip()):
            return True
        start = _without_decoration(line)
        return any(label.startswith(start) for label in self._plain_labels)


def _take_reasoning(state: _State, line: str, whole: bool) -> str:
    """Take a line within reasoning. Return what follows the closing mark, if it has one."""
    closing = marks.CLOSINGS[state.thinking].search(line)
    if not closing:
        state.reasoning += line if whole else marks.without_partial(line)
        return ""
    state.reasoning += line[: closing.start()]
    state.thinking = ""
    return line[closing.end() :]


def _take_code(state: _State, line: str) -> None:
    content = line.strip()
    if content == "</think>" and not state.tag_seen and "<think>" not in state.text:
        _all_was_reasoning(state, "")  # which left a fence open
        return
    is_closing_fence = content.startswith(state.fence) and not content.strip(state.fence[0])
    if is_closing_fence:
        state.fence = ""
    state.text += line


def _opens_in_mid_line(mark: re.Match[str]) -> bool:
    """Return whether a mark opens reasoning, unlike "the <think> tag" or "between <think> and </think>"."""
    before = mark.string[: mark.start()]
    after = mark.string[mark.end() :]
    if not _outside_code(before):
        return False
    if after[:1].isalnum() or after.startswith("<|"):
        return True
    if closing := marks.CLOSINGS[mark[0]].search(after):
        inside = after[: closing.start()]
        return any(map(str.isalnum, inside)) and not _SENTENCE_UNFINISHED.search(inside[-20:])
    if not after.strip():
        return after.endswith("\n") and not _SENTENCE_UNFINISHED.search(before[-20:])
    follows_sentence = before.rstrip(' *"”').endswith((".", "!", "?", "。"))
    return follows_sentence and not _SENTENCE_CONTINUES.match(after)


def _closes(mark: re.Match[str]) -> bool:
    """Return whether a mark closes reasoning, unlike "the </think> tag" or one in quotes."""
    before = mark.string[: mark.start()]
    after = mark.string[mark.end() :]
    is_quoted = before.endswith(("'", '"', "“", "(")) and after.startswith(("'", '"', "”", ")"))
    is_in_sentence = before.endswith(" ") and _SENTENCE_CONTINUES.match(after)
    return _outside_code(before) and not is_quoted and not is_in_sentence


def _all_was_reasoning(state: _State, start_of_line: str) -> None:
    """Move all the text so far into the reasoning."""
    state.reasoning += state.text + start_of_line
    state.text = ""
    state.cut_at = ""
    state.fence = ""
    state.tag_seen = True


def _take_opening_mark(state: _State, line: str) -> str | None:
    """Act on a mark that begins this line and opens reasoning or the reply. Return what follows it."""
    if state.cut_at:
        return None
    line = line.lstrip()
    opening = marks.OPENING.match(line)
    if not (opening or state.text or state.tag_seen):
        opening = marks.FIRST_OPENING.match(line)
    if opening:
        state.thinking = opening[0]
        state.tag_seen = True
        if state.reasoning:
            state.reasoning += "\n"
        return line[opening.end() :]
    if state.text:
        return None
    if wrapper := marks.WRAPPER.match(line):
        state.tag_seen = True
        return line[wrapper.end() :]
    plain_wrapper = marks.PLAIN_WRAPPER.match(line)
    if plain_wrapper and state.tag_seen and not state.wrapper:
        state.wrapper = plain_wrapper[0]
        return line[plain_wrapper.end() :]
    return None


def _take_lone_closing_mark(state: _State, line: str) -> str | None:
    """Act on a closing mark that nothing opened, which makes all before it reasoning. Return what follows."""
    if marks.LONE_CLOSING.fullmatch(line.strip()):
        _all_was_reasoning(state, "")
        return ""
    if state.tag_seen:
        return None
    closing = marks.LONE_CLOSING.search(line)
    granite_opening, granite_closing = marks.GRANITE
    if not closing and (state.text or line).startswith(granite_opening):
        closing = re.search(granite_closing, line)
    before = line[: closing.start()] if closing else line
    if marks.OPENING.search(before):
        state.tag_seen = True
    elif closing and _closes(closing):
        _all_was_reasoning(state, before)
        return line[closing.end() :]
    return None


def without_reasoning(text: str) -> Cleaned:
    """Set apart the reasoning of a whole reply from elsewhere, and change nothing else."""
    if not marks.ANY_MARK.search(text):
        return Cleaned(text)
    cleaner = Cleaner("")
    cleaner.feed(text)
    return cleaner.result()
