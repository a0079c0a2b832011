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

_FENCE = lazy_pattern(r"[ \t]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)
_DRESS = lazy_pattern(r"[\s*_\[\]]")
_GOES_ON = lazy_pattern(r"[.,;:]| [a-z]")
_LEADS_ON = lazy_pattern(r"(\b(and|or|with|in|to|the|is|use|then|tags?)|[:,]) *$")
_NEVER = lazy_pattern("(?!)")
_LONGEST_LABEL = 400


class Cleaned(Struct, frozen=True):
    text: str = ""
    reasoning: str = ""
    cut_at: str = ""


class _State(Struct):
    text: str = ""
    reasoning: str = ""
    cut_at: str = ""
    fence: str = ""
    thinking: str = ""  # the mark that opened the reasoning
    tag_seen: bool = False
    wrapper: str = ""


def _label(name: str, bare: bool) -> re.Pattern[str]:
    spelled = r"\s*".join(map(re.escape, name.split()))
    core = rf"\[\s*[*_]*{spelled}[*_]*\s*\]" + (f"|{spelled}" if bare else "")
    bold = rf"(\*{{1,3}}|_{{1,3}})\s*(?:{core})\s*(?:\1\s*[:：]|[:：]\s*\1)"
    inside = rf"\[\s*{spelled}\s*[:：]\s*\]"
    # In "**Ann: Hi**" the emphasis goes on past the label.
    plain = rf"(?P<emphasis>\*{{1,3}}|_{{1,3}})?(?:{core})\s*[:：]"
    return re.compile(rf"\s*(?:{bold}|{plain}|{inside})[ \t]*", re.IGNORECASE)


def _undressed(text: str) -> str:
    return _DRESS.sub("", text).casefold().replace("：", ":")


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
        self._others = {other: _label(other, bare) for other in others if shown != "none"}
        self._label_starts = [_undressed(known) + ":" for known in (name, *self._others)]
        self._settled = _State()
        self._open_line: list[str] = []

    def feed(self, chunk: str) -> None:
        self._open_line.append(chunk)
        if "\n" in chunk:
            *lines, rest = "".join(self._open_line).split("\n")
            self._open_line = [rest]
            for line in lines:
                self._take(self._settled, well_formed(line).removesuffix("\r") + "\n", whole=True)

    def result(self, final: bool = True) -> Cleaned:
        """The reply so far. Unless `final`, what may yet turn out to be a label or a tag is held back."""
        line = "".join(self._open_line)
        self._open_line = [line]
        if not final and "\ud800" <= line[-1:] <= "\udbff":
            line = line[:-1]
        state = replace(self._settled)
        self._take(state, well_formed(line), whole=final)
        text = state.text.rstrip()
        text = marks.without_ends(text, state.wrapper) if state.tag_seen else text
        return Cleaned(text, state.reasoning.replace("<|message|>", "").strip(), state.cut_at)

    def _take(self, state: _State, line: str, whole: bool) -> None:
        while line:
            if state.thinking:
                if not (closing := marks.CLOSINGS[state.thinking].search(line)):
                    state.reasoning += line if whole else marks.without_partial(line)
                    return
                state.reasoning += line[: closing.start()]
                state.thinking, line = "", line[closing.end() :]
            elif state.fence:
                if (
                    (bare := line.strip()) == "</think>"
                    and not state.tag_seen
                    and "<think>" not in state.text
                ):
                    _all_was_reasoning(state, "")  # which left a fence open
                    return
                if bare.startswith(state.fence) and not bare.strip(state.fence[0]):
                    state.fence = ""
                state.text += line
                return
            else:
                line = self._take_prose(state, line, whole)

    def _take_prose(self, state: _State, line: str, whole: bool) -> str:
        """Take a line outside code and reasoning. Returns the part that must be looked at again."""
        if not state.text:
            line = line.lstrip()
        if own := (self._own_later if state.text else self._own_first).match(line):
            return (own["emphasis"] or "") + line[own.end() :]
        if (rest := _past_marks(state, line)) is not None:
            return rest
        if state.cut_at:
            return ""
        state.cut_at = next((name for name, label in self._others.items() if label.match(line)), "")
        if state.cut_at or (not whole and self._undecided(line)):
            return ""
        if fence := _FENCE.match(line):
            state.fence = fence[1]
        elif thought := next(filter(_opens_in_mid_line, marks.OPENING.finditer(line)), None):
            state.text += line[: thought.start()].rstrip(" ")
            return line[thought.start() :]
        state.text += line if whole else marks.without_partial(line)
        return ""

    def _undecided(self, line: str) -> bool:
        if len(line) > _LONGEST_LABEL:
            return False
        start = _undressed(line)
        return not marks.without_partial(line.lstrip()) or any(
            s.startswith(start) for s in self._label_starts
        )


def _opens_in_mid_line(mark: re.Match[str]) -> bool:
    """Unlike "the <think> tag", or "between <think> and </think>"."""
    before, after = mark.string[: mark.start()], mark.string[mark.end() :]
    if not _outside_code(before):
        return False
    if after[:1].isalnum() or after.startswith("<|"):
        return True
    if closing := marks.CLOSINGS[mark[0]].search(after):
        inside = after[: closing.start()]
        return any(map(str.isalnum, inside)) and not _LEADS_ON.search(inside[-20:])
    if not after.strip():
        return after.endswith("\n") and not _LEADS_ON.search(before[-20:])
    return before.rstrip(' *"”').endswith((".", "!", "?", "。")) and not _GOES_ON.match(after)


def _closes(closing: re.Match[str]) -> bool:
    """Unlike "the </think> tag", or one in quotes."""
    before, after = closing.string[: closing.start()], closing.string[closing.end() :]
    quoted = before[-1:] in tuple("'\"“(") and after[:1] in tuple("'\"”)")
    return _outside_code(before) and not quoted and not (before.endswith(" ") and _GOES_ON.match(after))


def _all_was_reasoning(state: _State, before: str) -> None:
    state.reasoning += state.text + before
    state.text, state.cut_at, state.fence, state.tag_seen = "", "", "", True


def _past_marks(state: _State, line: str) -> str | None:
    """Acts on a mark that starts this line, or that ends all before it as reasoning. Gives what follows."""
    start, first = line.lstrip(), not (state.text or state.tag_seen)
    if not state.cut_at:
        if opening := marks.OPENING.match(start) or (first and marks.FIRST_OPENING.match(start)):
            state.thinking, state.tag_seen = opening[0], True
            state.reasoning += "\n" if state.reasoning else ""
            return start[opening.end() :]
        if not state.text and (wrapper := marks.WRAPPER.match(start)):
            state.tag_seen = True
            return start[wrapper.end() :]
        if not (state.text or first or state.wrapper) and (wrapper := marks.PLAIN_WRAPPER.match(start)):
            state.wrapper = wrapper[0]
            return start[wrapper.end() :]
    if marks.LONE_CLOSING.fullmatch(line.strip()):
        _all_was_reasoning(state, "")
        return ""
    if state.tag_seen:
        return None
    closing = marks.LONE_CLOSING.search(line)
    if (state.text or line).startswith(marks.GRANITE[0]):
        closing = closing or re.search(marks.GRANITE[1], line)
    if marks.OPENING.search(before := line[: closing.start()] if closing else line):
        state.tag_seen = True
    elif closing and _closes(closing):
        _all_was_reasoning(state, before)
        return line[closing.end() :]
    return None


def without_reasoning(text: str) -> Cleaned:
    """A whole reply from elsewhere, with its reasoning set apart and nothing else changed."""
    if not marks.ANY_MARK.search(text):
        return Cleaned(text)
    cleaner = Cleaner("")
    cleaner.feed(text)
    return cleaner.result()
