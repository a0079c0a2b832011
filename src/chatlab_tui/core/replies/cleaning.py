"""Cleaning a reply as it streams: labels go, reasoning is set apart, and speaking for others is cut.

Whole lines are settled once. The open line is judged afresh at each look, so the result cannot depend
on where the chunks were split.
"""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.text import well_formed

LabelForm = Literal["none", "brackets", "bare"]  # how the agent was shown the others' names

_OPEN, _CLOSE = "<think>", "</think>"
_FENCE = re.compile(r"[ \t]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)
_THOUGHT = re.compile(r"<think>\w")  # in mid-line, unlike "the <think> tag"
_DRESS = re.compile(r"[\s*_\[\]]")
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
    thinking: bool = False
    tag_seen: bool = False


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


def _without_partial(text: str, tag: str) -> str:
    start = text.rfind("<", -len(tag))
    return text[:start] if start >= 0 and tag.startswith(text[start:]) else text


class Cleaner:
    def __init__(self, name: str, others: Iterable[str] = (), shown: LabelForm = "none") -> None:
        bare = shown == "bare"
        self._own_first = _label(name, bare=True)
        # Further down, a bare "Ann:" may be a row in a list of scores.
        self._own_later = _label(name, bare)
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
        return Cleaned(state.text.rstrip(), state.reasoning.strip(), state.cut_at)

    def _take(self, state: _State, line: str, whole: bool) -> None:
        while line:
            if state.thinking:
                thought, closed, line = line.partition(_CLOSE)
                state.reasoning += thought if whole or closed else _without_partial(thought, _CLOSE)
                state.thinking = not closed
            elif state.fence:
                closing = line.strip()
                if closing.startswith(state.fence) and not closing.strip(state.fence[0]):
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
        if line.lstrip().startswith(_OPEN) and not state.cut_at:
            state.thinking = state.tag_seen = True
            state.reasoning += "\n" if state.reasoning else ""
            return line.lstrip()[len(_OPEN) :]
        if not state.tag_seen:
            before, closed, after = line.partition(_CLOSE)
            if _OPEN in before:
                state.tag_seen = True
            elif closed and _outside_code(before) and not (before[-1:] == " " and after[:1] in " .,"):
                # Some templates put the opening tag in the prompt, so all up to here was reasoning.
                state.reasoning += state.text + before
                state.text, state.cut_at, state.tag_seen = "", "", True
                return after
        if state.cut_at:
            return ""
        state.cut_at = next((name for name, label in self._others.items() if label.match(line)), "")
        if state.cut_at or (not whole and self._undecided(line)):
            return ""
        if fence := _FENCE.match(line):
            state.fence = fence[1]
        elif (thought := _THOUGHT.search(line)) and _outside_code(line[: thought.start()]):
            state.text += line[: thought.start()].rstrip(" ")
            return line[thought.start() :]
        state.text += line if whole else _without_partial(_without_partial(line, _CLOSE), _OPEN)
        return ""

    def _undecided(self, line: str) -> bool:
        if len(line) > _LONGEST_LABEL:
            return False
        start = _undressed(line)
        return _OPEN.startswith(line.lstrip()) or any(s.startswith(start) for s in self._label_starts)
