"""Removing the characters that a reader cannot see, so that text is read as it looks."""

import unicodedata

from chatlab_tui.text.patterns import lazy_pattern

# Unicode's "default ignorable" characters that are not format characters, and the blank Braille cell.
_BLANK = lazy_pattern(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    "\U000e0000-\U000e0fff]"
)
_LINE_ENDS = "\r\v\f\x85\u2028\u2029"
# Joiners, variation selectors and the tags of flags. They are part of the spelling of emoji and of
# scripts such as Persian.
_SHAPING = lazy_pattern("([\u200c\u200d\ufe00-\ufe0f\U000e0020-\U000e01ef]+)")
_SHAPED_CATEGORIES = ("Lo", "Mn", "Mc", "So")


def _as_seen(character: str) -> str:
    if character in "\n\t":
        return character
    if character in _LINE_ENDS:
        return "\n"
    category = unicodedata.category(character)
    if category == "Zs":
        return " "
    if category in ("Cc", "Cf") or _BLANK.match(character):
        return ""
    return character


def without_invisible(text: str) -> str:
    """Returns the text with no invisible characters, and with one kind of space and of line end."""
    if text.isascii() and text.isprintable():
        return text
    replacements = {ord(character): _as_seen(character) for character in set(text)}
    return text.replace("\r\n", "\n").translate(replacements)


def without_stray_invisible(text: str) -> str:
    """Like `without_invisible`, but keeps the characters that shape an emoji or a word."""
    pieces = _SHAPING.split(text)
    kept = [without_invisible(pieces[0])]
    for shaping, following in zip(pieces[1::2], pieces[2::2], strict=True):
        before = kept[-1]
        if before and unicodedata.category(before[-1]) in _SHAPED_CATEGORIES:
            kept.append(shaping)
        kept.append(without_invisible(following))
    return "".join(kept)
