"""Reading a game's answer that is a JSON object under a schema."""

import json
import re
from collections.abc import Iterator
from typing import Any

from chatlab_tui.core.answers.json_schemas import first_error
from chatlab_tui.text import well_formed

Schema = dict[str, Any]
_OBJECT_START = re.compile(r'\{\s*["}]')
_MOST_FALSE_STARTS = 1000
_DECODER = json.JSONDecoder(strict=False)  # models write real line breaks and tabs in strings


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield the outermost JSON objects in a text. Of a broken one, the whole objects inside are yielded."""
    at = 0
    false_starts = 0
    while false_starts < _MOST_FALSE_STARTS:
        start = _OBJECT_START.search(text, at)
        if start is None:
            return
        try:
            value, at = _DECODER.raw_decode(text, start.start())
            # An escape can stand for half of a surrogate pair, which could not be stored or printed.
            value = json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
        except (ValueError, RecursionError):
            false_starts += 1
            at = start.start() + 1
        else:
            yield value


def read_object(text: str, schema: Schema) -> dict[str, Any] | None:
    """Return the one object in a reply that fits the schema. With two that differ, there is no answer."""
    fitting = [value for value in json_objects(text) if first_error(value, schema) is None]
    if not fitting or any(value != fitting[0] for value in fitting):
        return None
    return fitting[0]


def with_all_required(schema: Schema) -> Schema:
    """Return the schema that a model is held to. Left the choice, a small one omits what is optional."""
    full = dict(schema)
    if isinstance(schema.get("items"), dict):
        full["items"] = with_all_required(schema["items"])
    properties = schema.get("properties")
    if isinstance(properties, dict):
        full["properties"] = {
            name: with_all_required(inner) if isinstance(inner, dict) else inner
            for name, inner in properties.items()
        }
        full["required"] = list(properties)
    return full
