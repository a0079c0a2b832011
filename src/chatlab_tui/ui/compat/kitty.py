"""The kitty keyboard protocol, of which Textual asks for more than it can read.

It has terminals report all text as escape codes, gives up on one longer than 32 characters, which five
characters from an input method are, and fails on one that names a key in two layouts.
"""

import re

TEXTUALS_REQUEST = "\x1b[>25u"
OUR_REQUEST = "\x1b[>5u"  # Esc and shortcuts are unambiguous, and name their key in the US layout too
_KEY = re.compile(r"\x1b\[(\d{1,7})(?::\d*(?::(\d{0,7}))?)?(?:;(\d{0,3})(?::(\d))?(?:;([\d:]*))?)?u")
_UNFINISHED = re.compile(r"\x1b\[\d[\d:;]*\Z")
_SHORTCUT = 0b111110  # every modifier but Shift and the locks
_RELEASE = "3"


def _character(code: str) -> str:
    number = int(code[:8] or 0)
    return chr(number) if 32 <= number <= 0x10FFFF and not 0xD800 <= number <= 0xDFFF else ""


def _plain(key: re.Match[str]) -> str:
    code, in_us_layout, held, event, text = key.groups("")
    modifiers = max(int(held or 1) - 1, 0) & (_SHORTCUT | 1)
    if event == _RELEASE:
        return ""
    if text and not modifiers & _SHORTCUT:
        return "".join(map(_character, text.split(":")))
    if int(code) > 127 and modifiers & _SHORTCUT:
        code = in_us_layout or code
    if int(code) >= 32 and not _character(code):
        return ""
    return f"\x1b[{code};{modifiers + 1}u" if modifiers else f"\x1b[{code}u"


class Keys:
    def __init__(self) -> None:
        self._held = ""

    def plain(self, new: str) -> str:
        """Input with its text as text, and its keys in the protocol's simplest form."""
        text = self._held + new
        cut = unfinished.start() if (unfinished := _UNFINISHED.search(text)) else len(text)
        self._held = text[cut:]
        return _KEY.sub(_plain, text[:cut])
