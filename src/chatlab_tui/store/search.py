"""Finding messages in all conversations. The index offers candidates, and their text has the last word."""

import heapq
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any

from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.listing import Hit, word_start
from chatlab_tui.core.messages import Message
from chatlab_tui.store import contents
from chatlab_tui.store.conversation import MESSAGE, SETUP
from chatlab_tui.store.database import Database
from chatlab_tui.store.migrations import SEEN
from chatlab_tui.store.search_index import indexed_form
from chatlab_tui.text import fold, one_line, well_formed

MAX_QUERY = 1000  # characters
_BEFORE, _LENGTH = 24, 120  # of a snippet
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
    terms, hits = fold(well_formed(query)).split(), list[Hit]()
    if not terms:
        return hits
    for _, body, on_path, conversation_id, setup_body in _candidates(database, terms, limit, experiments):
        message = database.decode(MESSAGE, body)
        if not (place := _place(database, message, terms)):
            continue
        setup = database.decode(SETUP, setup_body)
        snippet, marks = _snippet(*place, terms)
        hits.append(
            Hit(
                conversation=conversation_id,
                title=setup.title,
                message=message.id,
                speaker=setup.speaker(message.speaker).name,
                on_path=bool(on_path),
                snippet=snippet,
                marks=marks,
            )
        )
        if len(hits) == limit:
            break
    return hits


def _place(database: Database, message: Message, terms: list[str]) -> tuple[str, str] | None:
    """The text that holds every term, with the name of its file if it has one."""
    read = partial(contents.read, database)
    for text, name in chain(
        [(message.gist, "")], ((file.words(read), file.name) for file in message.attachments)
    ):
        folded = fold(text)
        if all(term in folded for term in terms):
            return text, name
    return None


def _phrase(term: str) -> str:
    """The term in FTS5's language; empty if the index holds nothing of it. No quote survives indexing."""
    spelled = indexed_form(term)
    if not any(map(str.isalnum, spelled)):
        return ""
    # A word is found by its start, except that one letter would match most of the index.
    return f'"{spelled}"*' if spelled[-2:].count(" ") == 0 and len(spelled) > 1 else f'"{spelled}"'


def _candidates(database: Database, terms: list[str], limit: int, experiments: bool) -> Iterator[Any]:
    match = " ".join(filter(None, map(_phrase, dict.fromkeys(terms))))
    queries = [(_INDEXED, match), (_IN_FILES, match)] if match else [(_SCANNED, terms[0])]
    found = (_rows(database, sql, wanted, limit, experiments) for sql, wanted in queries)
    return (next(same) for _, same in groupby(heapq.merge(*found, reverse=True), lambda row: row[0]))


def _rows(database: Database, sql: str, wanted: str, limit: int, experiments: bool) -> Iterator[Any]:
    before, size = 2**62, limit + 20
    while True:
        rows = database.rows(sql, experiments, wanted, before, size)
        yield from rows
        if len(rows) < size:
            return
        before, size = rows[-1][0], min(size * 4, 20_000)


def _unfolded(text: str, position: int) -> int:
    """The place in `text` of this place in its folded form, which can be longer or shorter."""
    if text.isascii():
        return position
    low, high, folded = 0, len(text), 0
    while low < high:
        middle = (low + high + 1) // 2
        if (reach := folded + len(fold(text[low:middle]))) <= position:
            low, folded = middle, reach
        else:
            high = middle - 1
    return low


def _snippet(text: str, file_name: str, terms: list[str]) -> tuple[str, tuple[tuple[int, int], ...]]:
    line = one_line(text)
    # A term that starts a word is the likelier reason for the hit than the same letters inside one.
    pattern = re.compile("|".join(map(word_start, sorted(terms, key=len, reverse=True))))
    first = pattern.search(fold(line))
    at = _unfolded(line, first.start()) if first else 0
    if at > _BEFORE:
        line = "…" + line[line.find(" ", at - _BEFORE, at) + 1 or at - _BEFORE // 2 :]
    line = one_line(f"{one_line(file_name, 40)}: {line}" if file_name else line, _LENGTH)
    spans = (match.span() for match in pattern.finditer(fold(line)))
    return line, tuple((_unfolded(line, start), _unfolded(line, end)) for start, end in spans)
