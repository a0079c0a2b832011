"""LaTeX as Unicode, through pylatexenc, which is loaded with the first formula."""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from chatlab_tui.text.patterns import lazy_pattern

_SIGN = lazy_pattern(r"\\[A-Za-z{]|[\^=<>]|_[{\w]\b|_\{")  # a command, an operator or a script
_WORD = lazy_pattern(r"(?<![\\{A-Za-z])[A-Za-z]{4,}")
_TEXT = lazy_pattern(r"\\(?:text\w*|math\w+|operatorname)\{[^{}]*\}|\\(?:begin|end)\{\w+\*?\}")
_SHORT_TERM = lazy_pattern(r"\s*[A-Za-z](?:\b[\w ()+*/,.'-]*)?|\d+[a-z]\b[\w ()+*/.-]*")  # f(x), or 2x + 1
_ONE_TERM = lazy_pattern(r"\w[⁰-₉²³¹]*|[\d.]+|[∂d]\w")  # what needs no brackets in a fraction
_SCRIPT = lazy_pattern(
    r"""
    (?<!\\) (?P<mark> [_^] ) \s*
    (?: \{ (?P<group> (?: [^{}] | \{[^{}]*\} )* ) \} | (?P<single> \\[A-Za-z]+ | [^\s\\{}] ) )
    """,
    re.VERBOSE,
)
_MAX_SCRIPT_DEPTH = 3
_RAISED = dict(
    zip(
        "0123456789+-−=()abcdefghijklmnoprstuvwxyzT∘′*",
        "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀ°′*",
        strict=True,
    )
)
_LOWERED = dict(zip("0123456789+-−=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True))
_PLAIN = {
    "left": "",
    "right": "",
    "displaystyle": "",
    "limits": "",
    "lt": "<",
    "gt": ">",
    "implies": "⟹",
    "iff": "⟺",
    "bmod": " mod ",
    "mid": "|",
    "|": "‖",
    "ne": "≠",
    "le": "≤",
    "ge": "≥",
}
_FUNCTIONS = ("det", "gcd", "dim", "ker", "deg", "arg", "Pr", "sec", "csc", "cot")


def is_likely(source: str, bracketed: bool = False) -> bool:
    """Whether the text between two marks is a formula. Money, shell variables and brackets have them too."""
    if bracketed and not re.search(r"[\\^_=+<>]", source):
        return False
    if _WORD.search(_TEXT.sub("", source)):
        return False
    return bool(_SIGN.search(source) or _SHORT_TERM.fullmatch(source))


@lru_cache(maxsize=512)
def in_unicode(source: str) -> str:
    """Returns a line for each row of the formula. If any of it is not understood, it returns nothing."""
    converter, reading, writing = _converter()
    if not _is_understood(source, writing):
        return ""
    try:
        text = converter.latex_to_text(_prepared(source), latex_context=reading, tolerant_parsing=False)
    except Exception:  # it has no one error for input that it cannot read
        return ""
    return "\n".join(" ".join(row.split()) for row in text.split("\n") if row.strip())


def _is_understood(source: str, writing: Any) -> bool:
    for command in re.findall(r"\\([A-Za-z]+)", source):
        if command not in ("begin", "end") and not writing.get_macro_spec(command):
            return False
    has_other_environment = re.search(r"\\begin\{(?!align|equation|gather)", source)
    return source.count("{") == source.count("}") and not has_other_environment


def _prepared(source: str) -> str:
    """Rewrites a formula so that pylatexenc, which reads it as prose, keeps its meaning and its spaces."""
    source = source.replace("\n", " ")
    source = re.sub(r"\\(?:begin|end)\{[a-z]+\*?\}|(?<!\\)&", "", source)  # environments and alignment
    source = re.sub(r"(?<!\\)%", r"\\%", source)  # or it would start a comment
    source = source.replace("--", "-{}-").replace("''", "'{}'")  # or they would be a dash and a quote
    source = re.sub(r" (?=\\)|(?<=\}) ", "~", source)
    source = re.sub(r"(\\[A-Za-z]+) (?![{\[])(?<!frac )(?<!sqrt )", r"\1{} ", source)
    for _ in range(_MAX_SCRIPT_DEPTH):
        source = _SCRIPT.sub(_script_command, source)
    return source


def _script_command(script: re.Match[str]) -> str:
    command = "chatlabraised" if script["mark"] == "^" else "chatlablowered"
    return rf"\{command}{{{script['group'] or script['single'] or ''}}}"


def _shifted(mark: str, text: str) -> str:
    """Returns the text raised or lowered. If Unicode lacks a letter for that, the mark stays before it."""
    letters = _RAISED if mark == "^" else _LOWERED
    text = "".join(text.split())
    if all(letter in letters for letter in text):
        return "".join(letters[letter] for letter in text)
    return mark + (text if len(text) == 1 else f"({text})")


def _grouped(text: str) -> str:
    text = text.strip()
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


def _fraction(numerator: str, denominator: str) -> str:
    """The library's own fraction has no brackets, and so changes the meaning."""
    return f"{_grouped(numerator)}/{_grouped(denominator)}"


def _root(degree: str, radicand: str) -> str:
    return f"{_shifted('^', degree)}√{_grouped(radicand)}"


# For each command: its arguments in pylatexenc's notation, and the function that writes them.
_COMMANDS: dict[str, tuple[str, Callable[..., str]]] = {
    "frac": ("{{", _fraction),
    "dfrac": ("{{", _fraction),
    "tfrac": ("{{", _fraction),
    "boxed": ("{", str),
    "operatorname": ("{", str),
    "textrm": ("{", str),
    "boldsymbol": ("{", str),
    "sqrt": ("[{", _root),
    "binom": ("{{", "C({}, {})".format),
    "pmod": ("{", " (mod {})".format),
    "chatlabraised": ("{", partial(_shifted, "^")),
    "chatlablowered": ("{", partial(_shifted, "_")),
}


def _writer(write: Callable[..., str]) -> Callable[[Any, Any], str]:
    def text_of(node: Any, l2tobj: Any) -> str:  # pylatexenc passes the converter under this name
        arguments = [l2tobj.nodelist_to_text([part]) if part else "" for part in node.nodeargd.argnlist]
        return write(*arguments)

    return text_of


@cache
def _converter() -> tuple[Any, Any, Any]:
    """Returns pylatexenc's converter, and its tables of how to read and how to write each command."""
    from pylatexenc import latex2text, latexwalker, macrospec  # type: ignore[import-untyped]

    readers = [macrospec.MacroSpec(name, arguments) for name, (arguments, _) in _COMMANDS.items()]
    writers = [latex2text.MacroTextSpec(name, text) for name, text in _PLAIN.items()]
    writers += [latex2text.MacroTextSpec(name, name) for name in _FUNCTIONS]
    writers += [latex2text.MacroTextSpec(name, _writer(write)) for name, (_, write) in _COMMANDS.items()]

    reading = latexwalker.get_default_latex_context_db()
    reading.add_context_category("own", prepend=True, macros=readers)
    writing = latex2text.get_default_latex_context_db()
    writing.add_context_category("own", prepend=True, macros=writers)
    return latex2text.LatexNodes2Text(writing, strict_latex_spaces="based-on-source"), reading, writing
