"""Putting a JSON Schema in the form that vendors' structured output takes.

What is sent may allow more or less than the user's schema. The reply is validated against the user's.
"""

from collections.abc import Collection, Iterator
from typing import Any

Schema = dict[str, Any]
# Keywords that only narrow one value. Vendors differ in which they take.
LIMITS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}
    | {"pattern", "format", "minItems", "maxItems", "uniqueItems"}
)
_NOTES = frozenset({"$schema", "$id", "$comment", "default", "examples"})
_TABLES = ("properties", "$defs", "definitions")
# An older draft, or an imported conversation, may give these another shape.
_SHAPES: dict[str, type] = {"required": list, "anyOf": list, **dict.fromkeys(_TABLES, dict)}
_UNDERSTOOD = frozenset(
    {"type", "enum", "const", "title", "description", "required", "additionalProperties"}
    | {"items", "anyOf", "$ref", *_TABLES}
)


def _all_parts(schema: object) -> Iterator[object]:
    yield schema
    if not isinstance(schema, dict):
        return
    inner = list(schema.get("anyOf", ()))
    if "items" in schema:
        inner.append(schema["items"])
    for table in _TABLES:
        inner += schema.get(table, {}).values()
    for part in inner:
        yield from _all_parts(part)


def _is_object(schema: Schema) -> bool:
    kind = schema.get("type")
    return "properties" in schema or kind == "object" or (isinstance(kind, list) and "object" in kind)


def _part_can_be_closed(part: object) -> bool:
    if not isinstance(part, dict) or not part.keys() <= _UNDERSTOOD | LIMITS | _NOTES:
        return False
    if not all(isinstance(part[key], kind) for key, kind in _SHAPES.items() if key in part):
        return False
    if not _is_object(part):
        return True
    if not all(name in list(part.get("properties", ())) for name in part.get("required", ())):
        return False
    # An object with keys of the model's choosing would have to come back empty.
    lists_its_keys = "properties" in part and part.get("additionalProperties", False) is False
    return lists_its_keys and "anyOf" not in part and "$ref" not in part


def can_be_closed(schema: Schema) -> bool:
    """Return whether the objects can be held to their listed properties, with no loss to the answer."""
    return all(map(_part_can_be_closed, _all_parts(schema)))


def closed(schema: Schema, without: Collection[str] = ()) -> Schema:
    """Return a schema that `can_be_closed`, with no other properties allowed and without these keywords."""
    result = {key: value for key, value in schema.items() if key not in _NOTES and key not in without}
    if "items" in schema:
        result["items"] = closed(schema["items"], without)
    if "anyOf" in schema:
        result["anyOf"] = [closed(part, without) for part in schema["anyOf"]]
    for table in _TABLES:
        if table in schema:
            result[table] = {name: closed(part, without) for name, part in schema[table].items()}
    if _is_object(schema):
        result["additionalProperties"] = False
    return result


def _requires_everything(schema: Schema) -> bool:
    for part in _all_parts(schema):
        if isinstance(part, dict) and set(part.get("properties", ())) != set(part.get("required", ())):
            return False
    return True


def openai_format(schema: Schema) -> Schema:
    """Return the named schema of OpenAI's two APIs. Its strict mode refuses any optional property."""
    if _is_object(schema) and can_be_closed(schema) and _requires_everything(schema):
        return {"name": "answer", "strict": True, "schema": closed(schema)}
    return {"name": "answer", "strict": False, "schema": schema}
