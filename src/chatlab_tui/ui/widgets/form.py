"""Compact labelled fields, and turning a setting into text and back."""

import tomllib
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, inspect
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label

from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.history.changes import plain
from chatlab_tui.text import one_line, visible

_TRUTH = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, dict):
        return msgspec.json.format(msgspec.json.encode(value), indent=0).decode() if value else ""
    return "" if value is None else str(value).removesuffix(".0" if isinstance(value, float) else "")


def from_text(kind: type[Struct], name: str, text: str) -> Any:
    """The value of a field of `kind`, as typed. Empty text is the field's default."""
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    field = next(field for field in described.fields if field.name == name)
    shape = field.type.types[0] if isinstance(field.type, inspect.UnionType) else field.type
    text = text.strip()
    if isinstance(shape, inspect.DictType):
        return _table(name, text)
    if not text or (text.lower() in ("default", "none", "auto") and not isinstance(shape, inspect.StrType)):
        return "" if field.required else field.default
    if isinstance(shape, inspect.CollectionType):
        return tuple(filter(None, map(str.strip, text.split(","))))
    if isinstance(shape, inspect.BoolType | inspect.LiteralType):
        known = _TRUTH if isinstance(shape, inspect.BoolType) else {str(v): v for v in shape.values}
        if text.lower() not in known:
            raise InputError(f'{name}: "{text}" is not known. {did_you_mean(text, known)}')
        return known[text.lower()]
    if isinstance(shape, inspect.IntType | inspect.FloatType):
        whole = isinstance(shape, inspect.IntType)
        try:
            return int(text) if whole else float(text.removeprefix("$"))
        except ValueError:
            raise InputError(f'{name}: "{text}" is not a {"whole " * whole}number.') from None
    return text


def _table(name: str, text: str) -> Any:
    inside = text[1:-1] if text.startswith("{") and text.endswith("}") else text
    try:
        return msgspec.json.decode(f"{{{inside}}}")
    except msgspec.DecodeError:
        try:
            return plain(tomllib.loads(f"table = {{{inside}}}")["table"])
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
        self.options, self._value = list(options), value or options[0]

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


class Row(Horizontal):
    """Fields side by side, each after its label."""

    DEFAULT_CSS = """
    Row {
        height: auto;
        & > Label { width: auto; padding: 0 1 0 2; color: $primary; }
        & > Label:first-child { padding: 0 1 0 0; }
    }
    """

    def __init__(self, *fields: tuple[str, Widget], label_width: int = 8) -> None:
        super().__init__()
        self._fields, self._label_width = fields, label_width

    def compose(self) -> ComposeResult:
        for index, (label, field) in enumerate(self._fields):
            text = Label(Content(label))
            if index == 0:
                text.styles.width = self._label_width
            yield text
            yield field
