"""What a reply in a game says. Its text is its answer, so editing the text changes the move."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from chatlab_tui.core.answers import read_field
from chatlab_tui.core.game_types import Field, FieldValue, Form
from chatlab_tui.core.messages import Message
from chatlab_tui.text import well_formed


class GameAnswer(dict[str, Any]):
    """The values of a reply's fields, by name. `text` is the whole reply."""

    text = ""

    def __bool__(self) -> bool:
        return True  # even with no fields: only a missing answer is false


@lru_cache(maxsize=20_000)  # a game is replayed at every step
def _values(text: str, fields: tuple[Field, ...]) -> dict[str, FieldValue] | None:
    values: dict[str, FieldValue] = {}
    for field in fields:
        value = read_field(text, field, [other.name for other in fields if other is not field])
        if value is None:
            return None
        if names := dict(zip(field.choices, field.means, strict=False)):
            value = tuple(names[label] for label in value) if isinstance(value, tuple) else names[str(value)]
        values[field.name] = value
    return values


def read_form(text: str, form: Form) -> GameAnswer | None:
    """None unless every field is readable. Labels come back as the names that they stand for."""
    if not text.strip() or (values := _values(text, form.fields)) is None:
        return None
    answer = GameAnswer(values)
    answer.text = text
    return answer


def answer_of(message: Message) -> GameAnswer | None:
    if not (message.part and message.part.is_reply):
        return None
    # The last line of a reply that was cut short may be cut short too: "price: 4" of "price: 47".
    whole = message.status == "complete" or (message.status == "truncated" and not message.part.form.fields)
    return read_form(message.text, message.part.form) if whole or message.edited else None


def as_words(value: FieldValue) -> str:
    return ", ".join(value) if isinstance(value, tuple) else str(value)


def as_lines(text: str, form: Form) -> str:
    """A reply under a schema, as the lines that people and agents read. Other text stays as it is."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        given = json.loads(text)
        values = ((field.name, given[field.name]) for field in form.fields)
        return well_formed(
            "\n".join(f"{name}: {as_words(tuple(v) if isinstance(v, list) else v)}" for name, v in values)
        )
    return text


def is_unreadable(message: Message) -> bool:
    asked = bool(message.part and message.part.form.fields)
    return asked and message.status in ("complete", "truncated") and answer_of(message) is None
