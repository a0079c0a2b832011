"""The marks that stand for citations and cards in ChatGPT's text. Each becomes links, words or nothing."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.text import one_line

_MARK = re.compile(
    r"""
    (?P<space> [ ]? )
    (?P<mark> \ue200 [^\ue200\ue201]* \ue201        # a citation or a card, between private characters
            | \ue200 \w+ (?: \ue202 [\w-]* )+       # one that has lost its end
            | (?: \ue202 turn \d+ [a-z_]+ \d+ )+    # or both its ends
            | 【 \d+ (?::\d+)? † [^【】]* 】 )        # a citation in an older export
    """,
    re.VERBOSE,
)
_LONE_CHARACTER = re.compile(r"\ue200[a-z_]*|[\ue201-\ue20f]")
_ENTITY = re.compile(r'\ue200\w*entity\ue202\["[^"]*", ?"(?P<name>[^"]*)"')


class Marks:
    def __init__(self, metadata: Node, is_from_model: bool) -> None:
        self._metadata = metadata
        self._is_from_model = is_from_model

    def replaced(self, text: str) -> str:
        if _MARK.search(text):
            markdown = self._markdown_by_mark(text)
            text = _MARK.sub(lambda found: _replacement(found, markdown), text)
        # In what a person has pasted, a lone private character may be an icon of their font.
        return _LONE_CHARACTER.sub("", text) if self._is_from_model else text

    def _markdown_by_mark(self, text: str) -> dict[str, str]:
        markdown: dict[str, str] = {}
        for citation in self._metadata.get("citations").items():
            start = citation.get("start_ix").value
            end = citation.get("end_ix").value
            if isinstance(start, int) and isinstance(end, int):
                markdown[text[start:end]] = _links(citation.get("metadata"))
        for reference in self._metadata.get("content_references").items():
            if words := reference.get("alt").text() or _links(reference):
                markdown[reference.get("matched_text").text().strip()] = words
        return markdown


def _replacement(found: re.Match[str], markdown: dict[str, str]) -> str:
    words = _MARK.sub("", markdown.get(found["mark"], ""))
    if not words and (entity := _ENTITY.match(found["mark"])):
        words = entity["name"]
    return found["space"] + words if words else ""


def _links(reference: Node) -> str:
    """Returns the pages that a reference names, as Markdown links in brackets."""
    links: dict[str, str] = {}  # by address
    for url, title in _pages(reference):
        if url.startswith(("http://", "https://")) and url not in links:
            label = one_line(title or url.split("/")[2], 100).replace("[", "(").replace("]", ")")
            links[url] = f"[{label}]({quote(url, safe=':/?#@!$&*+,;=%')})"
    return f"({', '.join(links.values())})" if links else ""


def _pages(reference: Node) -> Iterator[tuple[str, str]]:
    """Yields the address and the title of each."""
    for page in (reference, *reference.get("items").items()):
        if page.has("url"):
            yield page.get("url").text(), page.get("title").text()
    if not reference.has("url", "items"):
        for url in reference.get("safe_urls").items():
            yield url.text(), ""
