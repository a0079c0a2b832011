"""`{{name}}` in the strings of an experiment's file."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec import inspect

from chatlab_tui.config.scenarios import Scenario
from chatlab_tui.config.toml_files import type_info
from chatlab_tui.core.experiment_types import PLACEHOLDER, Value, filled_text

_ANYTHING = inspect.AnyType()
_TEXT = (inspect.StrType, inspect.LiteralType)


def names_in(data: object, without: Collection[str] = ()) -> Iterator[str]:
    """`without` are keys whose text is passed over."""
    if isinstance(data, str):
        yield from PLACEHOLDER.findall(data)
    elif isinstance(data, dict):
        for key, item in data.items():
            if not (key in without and isinstance(item, str)):
                yield from names_in(item, without)
    elif isinstance(data, list):
        for item in data:
            yield from names_in(item, without)


def filled(data: Any, values: Mapping[str, Value], kind: type = Scenario) -> Any:
    """`data`, which is to be read as `kind`, with the values in place. A value is never filled in itself."""
    return _fill(data, values, type_info(kind))


def _fill(data: Any, values: Mapping[str, Value], kind: inspect.Type) -> Any:
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]  # the rest is None, or another kind of number
    if isinstance(data, dict):
        fields = {f.encode_name: f.type for f in kind.fields} if isinstance(kind, inspect.StructType) else {}
        return {key: _fill(item, values, fields.get(key, _ANYTHING)) for key, item in data.items()}
    if isinstance(data, list):
        item_kind = kind.item_type if isinstance(kind, inspect.CollectionType) else _ANYTHING
        return [_fill(item, values, item_kind) for item in data]
    if not isinstance(data, str):
        return data
    if not isinstance(kind, _TEXT) and (alone := PLACEHOLDER.fullmatch(data)):
        return values[alone[1]]
    return filled_text(data, values)
