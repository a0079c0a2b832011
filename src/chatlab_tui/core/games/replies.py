"""What a reply in a game says. Its text is its answer, so editing the text changes the move."""

import json
from functools import lru_cache
from typing import Any

from chatlab_tui.core.game_types import Field, FieldValue, Form
from chatlab_tui.core.messages import Message
from chatlab_tui.text import well_formed


class GameAnswer(dict[str, Any]):
    """The values of a reply's fields, by name. `text` is the whole reply."""

    text = ""

    def __bool__(self) -> bool:
        return True  # even with no fields: only a missing answer is false


@lru_cache(maxsize=20_000)  # a game may be replayed many times
def _values(text: str, fields: tuple[Field, ...]) -> dict[str, FieldValue] | None:
    from chatlab_tui.core.answers import read_field

    values = {}
    for field in fields:
        value = read_field(text, field, [other.name for other in fields if other is not field])
        if value is None:
            return None
        values[field.name] = _unmasked(value, field) if field.means else value
    return values


@lru_cache(maxsize=200)
def _object_as_json(text: str, schema_as_json: str) -> str:
    """Validation is slow, so it is cached. The result is text, so that no referee can change the cache."""
    from chatlab_tui.core.answers.json_answers import read_object

    return json.dumps(read_object(text, json.loads(schema_as_json)))


def _unmasked(value: FieldValue, field: Field) -> FieldValue:
    """The names behind the labels of an anonymous answer."""
    names = dict(zip(field.choices, field.means, strict=False))
    if isinstance(value, tuple):
        return tuple(names[label] for label in value)
    return names[str(value)]


def read_form(text: str, form: Form) -> GameAnswer | None:
    """None unless every field is readable. Labels come back as the names that they stand for."""
    if not text.strip():
        return None
    if form.schema is None:
        values = _values(text, form.fields)
    else:
        values = json.loads(_object_as_json(text, json.dumps(form.schema)))
    if values is None:
        return None
    answer = GameAnswer(values)
    answer.text = text
    return answer


def answer_of(message: Message) -> GameAnswer | None:
    if not (message.game and message.game.is_reply):
        return None
    form = message.game.form
    if message.status == "complete" or message.edited:
        return read_form(message.text, form)
    # The last line of a reply that was cut short may be cut short too: "price: 4" of "price: 47".
    if message.status == "truncated" and not form.is_closed:
        return read_form(message.text, form)
    return None


def as_words(value: FieldValue) -> str:
    return ", ".join(value) if isinstance(value, tuple) else str(value)


def as_lines(text: str, form: Form) -> str:
    """A reply under a schema, as the lines that people and agents read. Other text stays as it is."""
    if form.schema is not None:
        return text
    try:
        given = json.loads(text)
        lines = []
        for field in form.fields:
            value = given[field.name]
            lines.append(f"{field.name}: {', '.join(value) if isinstance(value, list) else value}")
    except (ValueError, KeyError, TypeError, RecursionError):
        return text
    return well_formed("\n".join(lines))


def is_unreadable(message: Message) -> bool:
    """Whether this reply came, was asked for fields, and does not give them."""
    if message.game is None or not message.game.form.is_closed:
        return False
    return message.status in ("complete", "truncated") and answer_of(message) is None
