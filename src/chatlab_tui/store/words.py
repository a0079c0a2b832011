"""The full-text index. It keeps no text of its own, so removing a row means naming its words again."""

import re
from collections.abc import Iterable

from chatlab_tui.core.messages import Message
from chatlab_tui.core.text import fold
from chatlab_tui.store.database import Database

# Thai, Lao, Burmese, Khmer, kana, Han and Hangul: no spaces to split on, or endings glued to the word.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff])"
)


def indexed_form(text: str) -> str:
    """Part of the stored format: a change here needs a migration that rebuilds the index."""
    folded = fold(text)
    return folded if folded.isascii() else _UNSPACED.sub(r" \1 ", folded)


def _searchable(rows: Iterable[tuple[int, Message]]) -> Iterable[tuple[int, str]]:
    return ((key, indexed_form(m.text)) for key, m in rows if m.text and not m.deleted)


def index(database: Database, rows: Iterable[tuple[int, Message]]) -> None:
    database.many("INSERT INTO words (rowid, text) VALUES (?, ?)", _searchable(rows))


def unindex(database: Database, rows: Iterable[tuple[int, Message]]) -> None:
    database.many("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", _searchable(rows))
