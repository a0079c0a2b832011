"""How model families mark reasoning in their text, where the server has not set it apart."""

import re

from chatlab_tui.text.patterns import lazy_pattern

_TAGS = ("think", "thinking", "thought", "thoughts", "reasoning", "scratchpad", "inner_monologue")
_SPELLED = [spelling for tag in _TAGS for spelling in (tag, tag.title(), tag.upper())]
_SPELLED += ["seed:think", "mm:think"]
_HARMONY_FINAL = "<|channel|>final<|message|>"
_HARMONY_ENDS = ("<|end|>", "<|call|>", "<|start|>assistant", _HARMONY_FINAL)

# Each opening mark, and those that close it.
PAIRS: dict[str, tuple[str, ...]] = {f"<{tag}>": (f"</{tag}>",) for tag in _SPELLED} | {
    "[THINK]": ("[/THINK]",),  # Magistral
    "[THINKING]": ("[/THINKING]",),
    "◁think▷": ("◁/think▷",),  # Kimi
    "<|channel>thought": ("<channel|>",),  # Gemma
    "<unused94>": ("<unused95>",),  # MedGemma
    "<|channel|>analysis": _HARMONY_ENDS,  # gpt-oss
    "<|channel|>commentary": _HARMONY_ENDS,
    "<|START_THINKING|>": ("<|END_THINKING|>",),  # Command
    "<|begin_of_thought|>": ("<|end_of_thought|>",),  # OpenThinker
    "<|inner_prefix|>": ("<|inner_suffix|>",),  # Apertus
    "<|think|>": ("<|/think|>", "<|end|>", "<|content|>"),  # Solar
}
# gpt-oss's, from a server that drops special tokens. It opens only a whole reply.
FIRST_PAIRS: dict[str, tuple[str, ...]] = {"analysis": ("assistantfinal",)}
# Granite's. The first is an ordinary sentence unless the second follows.
GRANITE = ("Here is my thought process:", "Here is my response:")
# Some templates put the opening mark in the prompt, so a pair's last closing mark also counts without one.
_LONE_CLOSINGS = {closings[-1] for closings in (PAIRS | FIRST_PAIRS).values()} - {"<|content|>"}
_LONE_CLOSINGS.add("[BEGIN FINAL RESPONSE]")  # Apriel
# What may stand round the reply itself. Plain tags count only after reasoning.
_WRAPPERS = {
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
    "<|START_TEXT|>": "<|END_TEXT|>",
    "<|begin_of_solution|>": "<|end_of_solution|>",
    "<|start|>assistant": "<|end|>",
    _HARMONY_FINAL: "<|return|>",
    "<|begin|>assistant": "<|end|>",
    "<|content|>": "[END FINAL RESPONSE]",
}
_PLAIN_WRAPPERS = {f"<{tag}>": f"</{tag}>" for tag in ("answer", "response", "output")}


def _any_of(*marks: str) -> str:
    """Return a pattern for any of these marks, which prefers the longest."""
    longest_first = sorted(marks, key=len, reverse=True)
    return "|".join(map(re.escape, longest_first))


OPENING = lazy_pattern(_any_of(*PAIRS))
FIRST_OPENING = lazy_pattern(r"analysis(?=[A-Z][a-z']* \w)")
LONE_CLOSING = lazy_pattern(_any_of(*_LONE_CLOSINGS))
CLOSINGS = {opening: lazy_pattern(_any_of(*closings)) for opening, closings in (PAIRS | FIRST_PAIRS).items()}
WRAPPER = lazy_pattern(_any_of(*_WRAPPERS))
PLAIN_WRAPPER = lazy_pattern(_any_of(*_PLAIN_WRAPPERS))
ANY_MARK = lazy_pattern(
    "|".join((OPENING.pattern, FIRST_OPENING.pattern, LONE_CLOSING.pattern, WRAPPER.pattern, GRANITE[0]))
)
_MARKS = set(PAIRS).union(*PAIRS.values(), *_WRAPPERS.items(), *_PLAIN_WRAPPERS.items())
_BEGINNINGS = {mark[:length] for mark in _MARKS for length in range(1, len(mark))}
_LONGEST = max(map(len, _MARKS))
_FIRST_CHARACTER = lazy_pattern(r"[<\[◁]")  # of any mark


def without_partial(text: str) -> str:
    """Return the text without an end that may turn out to be the beginning of a mark."""
    for found in _FIRST_CHARACTER.finditer(text, max(0, len(text) - _LONGEST)):
        if text[found.start() :] in _BEGINNINGS:
            return text[: found.start()]
    return text


def without_ends(text: str, plain: str) -> str:
    """Return a reply without the marks that close it. `plain` is the plain tag that opened it, if one did."""
    ends = tuple(_WRAPPERS.values())
    if plain:
        ends += (_PLAIN_WRAPPERS[plain],)
    while text.endswith(ends):
        end = next(end for end in ends if text.endswith(end))
        text = text.removesuffix(end).rstrip()
    return text
