"""Finding messages in all conversations. The index offers candidates, whose text is then checked."""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import Any

from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.listing import Hit
from chatlab_tui.core.labels import speaker_label
from chatlab_tui.core.messages import Message
from chatlab_tui.store import contents
from chatlab_tui.store.conversation import MESSAGE, SETUP
from chatlab_tui.store.database import Database
from chatlab_tui.store.migrations import SEEN
from chatlab_tui.store.search_index import indexed_form
from chatlab_tui.store.snippets import snippet_of
from chatlab_tui.text import fold, well_formed

MAX_QUERY = 1000  # characters
_LARGEST_PAGE = 20_000  # candidates
_COLUMNS = "m.key, m.body, m.on_path, c.id, c.setup"
_CONVERSATION = (
    f"CROSS JOIN conversations AS c ON c.key = m.conversation WHERE (c.experiment = '' OR ? AND {SEEN})"
)
_INDEXED = (
    f"SELECT {_COLUMNS} FROM words CROSS JOIN messages AS m ON m.key = words.rowid {_CONVERSATION} "
    "AND words MATCH ? AND words.rowid > 0 AND words.rowid < ? ORDER BY words.rowid DESC LIMIT ?"
)
_IN_FILES = (
    f"SELECT DISTINCT {_COLUMNS} FROM words CROSS JOIN contents AS f ON f.key = -words.rowid "
    "CROSS JOIN attached AS a ON a.digest = f.digest "
    f"CROSS JOIN messages AS m ON m.conversation = a.conversation AND m.id = a.holder {_CONVERSATION} "
    "AND words MATCH ? AND words.rowid < 0 AND NOT m.deleted AND m.key < ? ORDER BY m.key DESC LIMIT ?"
)
_SCANNED = (
    f"SELECT {_COLUMNS} FROM messages AS m {_CONVERSATION} "
    "AND NOT m.deleted AND instr(m.body, ?) AND m.key < ? ORDER BY m.key DESC LIMIT ?"
)


def find(database: Database, query: str, limit: int, experiments: bool) -> list[Hit]:
    if len(query) > MAX_QUERY:
        raise InputError(f"A search can hold {MAX_QUERY:,} characters, and this has {len(query):,}.")
    terms = fold(well_formed(query)).split()
    if not terms:
        return []
    hits: list[Hit] = []
    for _, body, on_path, conversation_id, setup_body in _candidates(database, terms, limit, experiments):
        message = database.decode(MESSAGE, body)
        matching = _matching_text(database, message, terms)
        if matching is None:
            continue
        text, file_name = matching
        snippet, marks = snippet_of(text, file_name, terms)
        setup = database.decode(SETUP, setup_body)
        hits.append(
            Hit(
                conversation=conversation_id,
                title=setup.title,
                message=message.id,
                speaker=speaker_label(message, setup.speaker(message.speaker).name),
                on_path=bool(on_path),
                snippet=snippet,
                marks=marks,
            )
        )
        if len(hits) == limit:
            break
    return hits


def _matching_text(database: Database, message: Message, terms: list[str]) -> tuple[str, str] | None:
    """Returns the text that holds every term, with the name of its file if it is not the message's own."""
    if _holds_all(message.gist, terms):
        return message.gist, ""
    for file in message.attachments:
        text = file.searched_words(partial(contents.read, database))
        if _holds_all(text, terms):
            return text, file.name
    return None


def _holds_all(text: str, terms: list[str]) -> bool:
    folded = fold(text)
    return all(term in folded for term in terms)


def _index_query(terms: list[str]) -> str:
    """Returns the terms in FTS5's language, without those of which the index holds nothing."""
    phrases: list[str] = []
    for term in dict.fromkeys(terms):
        spelled = indexed_form(term)  # no quote survives this
        if not any(character.isalnum() for character in spelled):
            continue
        # A word is found by its start, except that one letter would match most of the index.
        ends_in_two_letters = len(spelled) > 1 and " " not in spelled[-2:]
        phrases.append(f'"{spelled}"*' if ends_in_two_letters else f'"{spelled}"')
    return " ".join(phrases)


def _candidates(database: Database, terms: list[str], limit: int, experiments: bool) -> Iterator[Any]:
    """Yields the row of each message that may match, once, and newest first."""
    query = _index_query(terms)
    if not query:
        yield from _rows(database, _SCANNED, terms[0], limit, experiments)
        return
    in_messages = _rows(database, _INDEXED, query, limit, experiments)
    in_files = _rows(database, _IN_FILES, query, limit, experiments)
    last_key = None
    for row in heapq.merge(in_messages, in_files, reverse=True):
        if row[0] != last_key:
            yield row
        last_key = row[0]


def _rows(database: Database, sql: str, wanted: str, limit: int, experiments: bool) -> Iterator[Any]:
    """Reads in pages that grow, since the first is nearly always enough."""
    before = 2**62
    size = limit + 20
    while True:
        rows = database.rows(sql, experiments, wanted, before, size)
        yield from rows
        if len(rows) < size:
            return
        before = rows[-1][0]
        size = min(size * 4, _LARGEST_PAGE)
