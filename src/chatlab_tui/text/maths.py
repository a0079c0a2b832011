"""LaTeX as Unicode, through pylatexenc, which is loaded with the first formula."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from chatlab_tui.text.patterns import lazy_pattern

_SIGN = lazy_pattern(r"\\[A-Za-z{]|[\^=<>]|_[{\w]\b|_\{")
_WORD = lazy_pattern(r"(?<![\\{A-Za-z])[A-Za-z]{4,}")
_TEXT = lazy_pattern(r"\\(?:text\w*|math\w+|operatorname)\{[^{}]*\}|\\(?:begin|end)\{\w+\*?\}")
_SCRIPT = lazy_pattern(r"(?<!\\)([_^])\s*(?:\{((?:[^{}]|\{[^{}]*\})*)\}|(\\[A-Za-z]+|[^\s\\{}]))")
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
    """Of text between marks that money, shell variables and escaped brackets have too."""
    if bracketed and not re.search(r"[\\^_=+<>]", source):
        return False
    if _WORD.search(_TEXT.sub("", source)):
        return False
    return bool(
        _SIGN.search(source)
        or re.fullmatch(r"\s*[A-Za-z](?:\b[\w ()+*/,.'-]*)?|\d+[a-z]\b[\w ()+*/.-]*", source)
    )


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"\w[⁰-₉²³¹]*|[\d.]+|[∂d]\w", text := text.strip()) else f"({text})"


@cache
def _converter() -> tuple[Any, Any, Any]:
    from pylatexenc import latex2text, latexwalker, macrospec  # type: ignore[import-untyped]

    def of_arguments(name: str, shape: str, write: Callable[..., str]) -> tuple[Any, Any]:
        def text(node: Any, l2tobj: Any) -> str:
            return write(
                *(l2tobj.nodelist_to_text([part]) if part else "" for part in node.nodeargd.argnlist)
            )

        return macrospec.MacroSpec(name, shape), latex2text.MacroTextSpec(name, text)

    # The library's own fraction has no brackets, and so changes the meaning.
    own = [
        *(
            of_arguments(n, "{{", lambda a, b: f"{_grouped(a)}/{_grouped(b)}")
            for n in ("frac", "dfrac", "tfrac")
        ),
        *(of_arguments(name, "{", str) for name in ("boxed", "operatorname", "textrm", "boldsymbol")),
        of_arguments(
            "sqrt", "[{", lambda root, of: (_shifted("^", root) if root else "") + f"√{_grouped(of)}"
        ),
        of_arguments("binom", "{{", "C({}, {})".format),
        of_arguments("pmod", "{", " (mod {})".format),
        of_arguments("chatlabscript", "{{", lambda up, of: _shifted("^" if up == "1" else "_", of)),
    ]
    plain = [
        latex2text.MacroTextSpec(*pair)
        for pair in (*_PLAIN.items(), *zip(_FUNCTIONS, _FUNCTIONS, strict=True))
    ]
    reading, writing = latexwalker.get_default_latex_context_db(), latex2text.get_default_latex_context_db()
    reading.add_context_category("own", prepend=True, macros=[spec for spec, _ in own])
    writing.add_context_category("own", prepend=True, macros=[*plain, *(spec for _, spec in own)])
    return latex2text.LatexNodes2Text(writing, strict_latex_spaces="based-on-source"), reading, writing


def _shifted(mark: str, text: str) -> str:
    letters, text = _RAISED if mark == "^" else _LOWERED, "".join(text.split())
    if all(letter in letters for letter in text):
        return "".join(letters[letter] for letter in text)
    return mark + (text if len(text) == 1 else f"({text})")


@lru_cache(maxsize=512)
def in_unicode(source: str) -> str:
    """One line for each of its rows. Empty if any of it is not understood: it is then shown as written."""
    converter, reading, writing = _converter()
    known = (
        name in ("begin", "end") or writing.get_macro_spec(name)
        for name in re.findall(r"\\([A-Za-z]+)", source)
    )
    if (
        not all(known)
        or source.count("{") != source.count("}")
        or re.search(r"\\begin\{(?!align|equation|gather)", source)
    ):
        return ""
    source = re.sub(r"\\(?:begin|end)\{[a-z]+\*?\}|(?<!\\)&", "", source.replace("\n", " "))
    source = re.sub(r"(?<!\\)%", r"\\%", source).replace("--", "-{}-").replace("''", "'{}'")
    source = re.sub(r" (?=\\)|(?<=\}) ", "~", source)
    source = re.sub(
        r"(\\[A-Za-z]+) (?![{\[])(?<!frac )(?<!sqrt )", r"\1{} ", source
    )  # or the space would be dropped
    for _ in range(3):  # a script within a script
        source = _SCRIPT.sub(
            lambda s: rf"\chatlabscript{{{int(s[1] == '^')}}}{{{s[2] or s[3] or ''}}}", source
        )
    try:
        text = converter.latex_to_text(source, latex_context=reading, tolerant_parsing=False)
    except Exception:  # it has no one error for input that it cannot read
        return ""
    return "\n".join(" ".join(row.split()) for row in text.split("\n") if row.strip())
