"""Turning TOML data into typed structs. A mistake gets one message, which names the key and the fix."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from chatlab_tui.config.toml_files import located
from chatlab_tui.core.errors import InputError, did_you_mean

T = TypeVar("T")
# It takes a millisecond, and a sweep checks a scenario for every run.
type_info: Callable[[type], inspect.Type] = cache(inspect.type_info)
_TYPE_WORDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


def typed(data: object, kind: type[T], within: type | None = None) -> T:
    """Return `data` as `kind`. Unknown keys are errors, because a typo must not be ignored.

    `within` is the shape of the whole file, if `data` is only a part of it.
    """
    _check(data, type_info(kind), "", within or kind)
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise InputError(_in_plain_words(str(error))) from None


def _in_plain_words(message: str) -> str:
    """Reword a message of msgspec's, such as "Expected `int`, got `str` - at `$.agents[0].max_tokens`"."""
    problem, _, path = message.partition(" - at `$")
    path = re.sub(r"\[(\d+)\]", lambda index: f" #{int(index[1]) + 1}", path.strip("`."))
    problem = re.sub(r"`(\w+)(?: \| null)?`", lambda word: _TYPE_WORDS.get(word[1], word[1]), problem)
    problem = f"{problem[0].lower()}{problem[1:]}."
    if re.search("(number|false), got text", problem):
        problem += " Leave the quotes out."
    return _at(path, problem)


def _at(path: str, problem: str) -> str:
    return f"{path}: {problem}" if path else problem


def _check(data: object, kind: inspect.Type, path: str, file_shape: type) -> None:
    """Find the mistakes for which msgspec has no message, or none that says what to do."""
    if isinstance(kind, inspect.UnionType):
        for member in kind.types:
            if isinstance(data, list) or not isinstance(member, inspect.CollectionType):
                _check(data, member, path, file_shape)
    elif isinstance(kind, inspect.LiteralType):
        if isinstance(data, str) and data not in kind.values:
            hint = did_you_mean(data, map(str, kind.values))
            raise InputError(_at(path, f'"{data}" is not known. {hint}'))
    elif isinstance(kind, inspect.StructType):
        if isinstance(data, dict):
            _check_fields(data, kind, path, file_shape)
        elif path and isinstance(data, str | int | float | list):
            raise InputError(_at(path, f"must be a table. {_how_to_write_table(kind, path)}"))
    elif isinstance(kind, inspect.DictType):
        if isinstance(data, dict):
            _check_named_entries(data, kind.value_type, path, file_shape)
    elif isinstance(kind, inspect.CollectionType):
        if isinstance(data, dict):
            raise InputError(
                _at(path, f"must be a list. Write [[{path}]], with two brackets, above each one.")
            )
        if isinstance(data, list):
            for number, item in enumerate(data, 1):
                _check(item, kind.item_type, f"{path} #{number}", file_shape)


def _check_fields(data: dict[str, Any], kind: inspect.StructType, path: str, file_shape: type) -> None:
    fields = {field.encode_name: field for field in kind.fields}
    for key, value in data.items():
        if key not in fields:
            raise InputError(_at(path, _unknown_key(key, fields, file_shape)))
        _check(value, fields[key].type, f"{path}.{key}".lstrip("."), file_shape)
    for name, field in fields.items():
        if field.required and name not in data:
            raise InputError(_at(path, f'the key "{name}" is missing. Add it.'))


def _check_named_entries(data: dict[str, Any], kind: inspect.Type, path: str, file_shape: type) -> None:
    """Check a table whose keys the user chooses, such as [providers]. Each value is of this kind."""
    for key, value in data.items():
        if not isinstance(kind, inspect.AnyType) and _is_top_level_text(key, file_shape):
            raise InputError(_at(path, _unknown_key(key, (), file_shape)))
        _check(value, kind, f"{path}.{key}", file_shape)
        if isinstance(kind, inspect.StructType):
            with located(f"{path}.{key}"):  # msgspec's own path leaves out a table's name
                typed(value, kind.cls)


def _is_top_level_text(key: str, file_shape: type) -> bool:
    kind = type_info(file_shape)
    if not isinstance(kind, inspect.StructType):
        return False
    return any(field.encode_name == key and isinstance(field.type, inspect.StrType) for field in kind.fields)


def _unknown_key(key: str, known: Iterable[str], file_shape: type) -> str:
    hint = did_you_mean(key, known)
    places = list(_places_for(key, type_info(file_shape)))
    if not places:
        return f'unknown key "{key}". {hint}'
    problem = f'"{key}" is in the wrong place. Move it {" or ".join(places)}.'
    is_a_guess = hint.endswith("?")  # and not the list of all keys
    return f"{problem} {hint}" if is_a_guess else problem


def _places_for(key: str, kind: inspect.Type, path: str = "", heading: str = "") -> Iterator[str]:
    """Yield the places in a file where this key is known."""
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            if field.encode_name == key:
                yield f"under {heading}" if heading else "to the top of the file, above every [heading]"
            inner = f"{path}.{field.encode_name}".lstrip(".")
            yield from _places_for(key, field.type, inner, f"[{inner}]")
    elif isinstance(kind, inspect.DictType):
        yield from _places_for(key, kind.value_type, f"{path}.NAME", f"[{path}.NAME]")
    elif isinstance(kind, inspect.CollectionType):
        yield from _places_for(key, kind.item_type, path, f"[[{path}]]")


def _how_to_write_table(kind: inspect.StructType, path: str) -> str:
    """Give an example. It does not quote the value that was given, which may be an API key."""
    name, number_sign, _ = path.partition(" #")
    heading = f"[[{name}]]" if number_sign else f"[{name}]"
    first = kind.fields[0]
    value = "1" if isinstance(first.type, inspect.IntType | inspect.FloatType) else '"…"'
    return f"Write {heading} on a line of its own, and below it a line such as: {first.encode_name} = {value}"
