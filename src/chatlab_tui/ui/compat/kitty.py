"""The kitty keyboard protocol, of which Textual asks for more than it can read.

It has terminals report all text as escape codes, gives up on one longer than 32 characters, which five
characters from an input method are, and fails on one that names a key in two layouts.
"""

import re

TEXTUALS_REQUEST = "\x1b[>25u"
OUR_REQUEST = "\x1b[>5u"  # Esc and shortcuts are unambiguous, and name their key in the US layout too
_KEY = re.compile(
    r"""
    \x1b\[ (?P<code>\d{1,7})
    (?: :\d* (?: :(?P<us_code>\d{0,7}) )? )?  # the key with Shift, and in the US layout
    (?: ;(?P<modifiers>\d{0,3}) (?: :(?P<event>\d) )? (?: ;(?P<text>[\d:]*) )? )?
    u
    """,
    re.VERBOSE,
)
_UNFINISHED = re.compile(r"\x1b\[\d[\d:;]*\Z")
_SHIFT = 0b1
_SHORTCUT = 0b111110  # every modifier but Shift and the locks
_RELEASE = "3"


def _character(code: str) -> str:
    """The character of a code point, or "" for a control code or a number that is none."""
    number = int(code[:8] or 0)
    is_surrogate = 0xD800 <= number <= 0xDFFF
    if 32 <= number <= 0x10FFFF and not is_surrogate:
        return chr(number)
    return ""


def _simplified(key: re.Match[str]) -> str:
    if key["event"] == _RELEASE:
        return ""
    modifiers = max(int(key["modifiers"] or 1) - 1, 0) & (_SHORTCUT | _SHIFT)
    is_shortcut = bool(modifiers & _SHORTCUT)
    if key["text"] and not is_shortcut:
        return "".join(_character(code) for code in key["text"].split(":"))
    code = key["code"]
    if is_shortcut and int(code) > 127 and key["us_code"]:
        code = key["us_code"]
    if int(code) >= 32 and not _character(code):
        return ""
    return f"\x1b[{code};{modifiers + 1}u" if modifiers else f"\x1b[{code}u"


class KeyTranslator:
    def __init__(self) -> None:
        self._unfinished = ""  # the start of a code whose end has not arrived

    def translate(self, new: str) -> str:
        """Return the input with its text as text, and its keys in the protocol's simplest form."""
        text = self._unfinished + new
        unfinished = _UNFINISHED.search(text)
        cut = unfinished.start() if unfinished else len(text)
        self._unfinished = text[cut:]
        return _KEY.sub(_simplified, text[:cut])
