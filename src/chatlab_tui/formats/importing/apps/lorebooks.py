"""The entries of a lorebook, as a character card or a SillyTavern world-info file spells them."""

import re
from collections.abc import Callable, Iterator

from chatlab_tui.core.cast import Fact
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node

_ALWAYS = 100  # percent


def has_entries(book: Node) -> bool:
    if not book.has("entries") or not isinstance(book.get("entries").value, list | dict):
        return False
    first = next(_entries(book), None)
    return first is None or first.has("content", "key", "keys")


def _entries(book: Node) -> Iterator[Node]:
    """A card lists them, and a world-info file holds them by their ids."""
    entries = book.get("entries")
    if isinstance(entries.value, list):
        yield from entries.items()
    else:
        for _, entry in entries.fields():
            yield entry


def facts_in(book: Node, filled: Callable[[str], str], context: ImportContext) -> Iterator[Fact]:
    """`filled` replaces the placeholders in a text."""
    for entry in _entries(book):
        probability = _probability(entry)
        if entry.get("enabled").value is False or entry.get("disable").flag() or probability <= 0:
            continue
        text = filled(entry.get("content").text())
        if not text:
            continue

        keys = _keywords(entry, filled)
        has_patterns = any(re.fullmatch("/.+/[a-z]*", key) for key in keys)
        secondary_keys = entry.get("secondary_keys", "keysecondary").value
        if has_patterns or (entry.get("selective").flag() and secondary_keys):
            context.remark("In a lorebook, only plain keywords count: patterns and secondary keys do not.")
        if probability < _ALWAYS:
            context.remark(
                "A lorebook's entry that was sent only by chance is now sent every time it applies."
            )
        if entry.get("constant").flag():
            yield Fact(text=text)
        elif keys:
            yield Fact(keys=keys, text=text)


def _probability(entry: Node) -> float:
    """Returns the chance, in percent, that the entry is sent. A card keeps it among its extensions."""
    for settings in (entry, entry.get("extensions")):
        if not settings.has("probability"):
            continue
        if settings.get("useProbability").value is False:
            return _ALWAYS
        try:
            return float(str(settings.get("probability").value))
        except ValueError:
            return _ALWAYS
    return _ALWAYS


def _keywords(entry: Node, filled: Callable[[str], str]) -> tuple[str, ...]:
    """They are a list, or one text with commas."""
    given = entry.get("keys", "key")
    words = given.text().split(",") if isinstance(given.value, str) else [key.text() for key in given.items()]
    keywords = [filled(word) for word in words]
    return tuple(keyword for keyword in keywords if keyword)
