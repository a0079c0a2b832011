"""Compact labelled fields, and turning a setting into text and back."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Struct, inspect
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label

from chatlab_tui.core.cast import AGENT_SETTINGS, AgentSettings
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.history.changes import plain
from chatlab_tui.text import one_line, visible

_TRUTH = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


def as_text(value: object) -> str:
    """A setting's value as the user would type it."""
    if value is None or value == {}:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, dict):
        return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return str(value)


def _field_of(kind: type[Struct], name: str) -> tuple[inspect.Field, inspect.Type]:
    """A field of `kind`, and its type without the `| None`."""
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    field = next(field for field in described.fields if field.name == name)
    if isinstance(field.type, inspect.UnionType):
        return field, field.type.types[0]
    return field, field.type


def choices_of(kind: type[Struct], name: str) -> Sequence[str]:
    """The values of a field that has only a few, in the order of their declaration. Empty for any other."""
    if kind is AgentSettings and AGENT_SETTINGS[name].choices:
        return AGENT_SETTINGS[name].choices
    annotation = get_type_hints(kind)[name]
    if bool in (annotation, *get_args(annotation)):
        return ("yes", "no")
    choices = []
    for member in (annotation, *get_args(annotation)):
        if get_origin(member) is Literal:
            choices += [str(value) for value in get_args(member)]
    return choices


def from_text(kind: type[Struct], name: str, text: str) -> Any:
    """The value of a field of `kind`, from what the user typed. Empty text is the field's default."""
    field, shape = _field_of(kind, name)
    text = text.strip()
    if isinstance(shape, inspect.DictType):
        return _parse_table(name, text)
    asks_for_default = text.lower() in ("default", "none", "auto") and not isinstance(shape, inspect.StrType)
    if not text or asks_for_default:
        return "" if field.required else field.default
    if isinstance(shape, inspect.CollectionType):
        items = [item.strip() for item in text.split(",")]
        return tuple(item for item in items if item)
    if isinstance(shape, inspect.BoolType):
        return _parse_choice(name, text, _TRUTH)
    if isinstance(shape, inspect.LiteralType):
        return _parse_choice(name, text, {str(value): value for value in shape.values})
    try:
        if isinstance(shape, inspect.IntType):
            return int(text)
        if isinstance(shape, inspect.FloatType):
            return float(text.removeprefix("$"))
    except ValueError:
        wanted = "whole number" if isinstance(shape, inspect.IntType) else "number"
        raise InputError(f'{name}: "{text}" is not a {wanted}.') from None
    return text


def _parse_choice(name: str, text: str, known: Mapping[str, object]) -> object:
    if text.lower() not in known:
        raise InputError(f'{name}: "{text}" is not known. {did_you_mean(text, known)}')
    return known[text.lower()]


def _parse_table(name: str, text: str) -> Any:
    """Read JSON or TOML, with or without the outer braces."""
    if not (text.startswith("{") and text.endswith("}")):
        text = "{" + text + "}"
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text)
    try:
        return plain(tomllib.loads(f"table = {text}")["table"])
    except tomllib.TOMLDecodeError:
        raise InputError(f'{name}: write it like this: top_p = 0.9, stop = ["END"]') from None


class Line(Input):
    DEFAULT_CSS = """
    Line {
        width: 1fr;
        background: $background;
        &:focus { background: $panel; background-tint: initial; }
        &>.input--placeholder { color: $muted; text-style: italic; }
        &:ansi>.input--placeholder { text-style: dim; }
    }
    """

    def __init__(self, value: str = "", placeholder: str = "", password: bool = False) -> None:
        super().__init__(visible(value), placeholder, password=password, compact=True, select_on_focus=False)
        self.cursor_blink = False


class Choice(Widget, can_focus=True):
    """One of a few values, changed with the arrows, the space bar or a click."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Choice {
        width: 1fr;
        height: 1;
        background: $background;
        text-wrap: nowrap;
        &:focus { background: $panel; text-style: bold; }
        &:ansi:focus { text-style: reverse; }
    }
    """
    BINDINGS = [("left", "step(-1)"), ("right,space", "step(1)")]

    class Changed(Message):
        pass

    def __init__(self, options: Sequence[str], value: str = "") -> None:
        super().__init__()
        self.options = list(options)
        self._value = value or options[0]

    @property
    def value(self) -> str:
        return self._value

    @value.setter
    def value(self, value: str) -> None:
        self._value = value or self.options[0]
        self.refresh()

    def action_step(self, offset: int) -> None:
        at = self.options.index(self.value) if self.value in self.options else 0
        self.value = self.options[(at + offset) % len(self.options)]
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_step(1)

    def render(self) -> Content:
        return Content(f"‹ {one_line(self.value)} ›")


class FormRow(Horizontal):
    """Fields side by side, each after its label."""

    DEFAULT_CSS = """
    FormRow {
        height: auto;
        & > Label { width: auto; padding: 0 1 0 2; color: $primary; }
        & > Label:first-child { padding: 0 1 0 0; }
    }
    """

    def __init__(self, *fields: tuple[str, Widget], label_width: int = 8) -> None:
        super().__init__()
        self._fields = fields
        self._label_width = label_width

    def compose(self) -> ComposeResult:
        for index, (label, field) in enumerate(self._fields):
            text = Label(Content(label))
            if index == 0:
                text.styles.width = self._label_width
            yield text
            yield field
