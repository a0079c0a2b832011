"""Reading a TOML file into typed structs, with one message that names the file, the key and the fix."""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from chatlab_tui import paths
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.text.decoding import decode

T = TypeVar("T")
# It takes a millisecond, and a sweep checks a scenario for every run.
type_info: Callable[[type], inspect.Type] = cache(inspect.type_info)
MAX_BYTES = 256 * 1024 * 1024
# tomllib needs memory as the square of a key's parts.
_DEEP_KEY = re.compile(
    r"""(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""",
    re.MULTILINE,
)
_PROTOCOL_KEY = re.compile(
    r"^(?:with .{0,80}?: )?(?:phases #(?P<number>\d+)"
    r'(?:\.(?P<key>\w+)|: (?:unknown key )?"(?P<stray>[^"]+)")?'
    r"|run\.(?P<run>protocol|referee|rounds|options|drop_failed|\w+(?=: the protocol)))"
)
_LONG_STRING = re.compile(r"(\"{3}|'{3}).*?\1", re.DOTALL)
_TOP = "to the top of the file, above every [heading]"
_TYPE_WORDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB.")
        text = decode(data, "strict")
        if deep := _DEEP_KEY.search(text):
            line = text.count("\n", 0, deep.start()) + 1
            raise InputError(f"{path}: line {line} has a key of more than 100 dotted parts.")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path}: lists or tables are nested too deeply.") from None
    except ValueError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. {_syntax_hint(text, str(error))}".strip()
        ) from None


def _syntax_hint(text: str, problem: str) -> str:
    place = re.search(r"line (\d+)", problem)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    if line.lstrip().startswith("```"):
        return "Remove the ``` lines that came with the copied text."
    if re.search(r"=\s*[“”‘’„«]", line):
        return 'Use straight quotes ("), not curly ones.'
    if "\u00a0" in line or "\u200b" in line or "\u3000" in line:
        return "That line holds an unusual space. Type it again."
    if "twice" in problem or "overwrite" in problem:
        return (
            "A key or table appears twice. Each of several agents or messages starts with [[two brackets]]."
        )
    if "Invalid value" in problem:
        return "Text needs quotes, and true and false are lower case."
    if "Illegal character" in problem or "Unterminated" in problem:
        return 'Close the quotes; text of several lines goes between """ and """.'
    if "Expected '='" in problem:
        return 'Write it as key = "value".'
    if "scape" in problem or "hex" in problem:
        return "Double each backslash, or use 'single quotes'."
    return ""


@contextmanager
def located(*place: object) -> Iterator[None]:
    """Put a file and key in front of an InputError's message."""
    try:
        yield
    except InputError as error:
        line = place and isinstance(place[0], Path) and _line_of(str(error), place[0])
        raise InputError(": ".join(map(str, (*place, *[f"line {line}"] * bool(line), error)))) from None


def _line_of(problem: str, path: Path) -> int:
    """Of a protocol's key, or else its heading; 0 for any other problem. tomllib keeps no places."""
    if not (found := _PROTOCOL_KEY.search(problem)) or not path.is_file():
        return 0
    text = decode(path.read_bytes()).replace("\r\n", "\n")
    text = _LONG_STRING.sub(lambda string: "\n" * string[0].count("\n"), text)
    table, number = ("phases", int(found["number"])) if found["number"] else ("run", 1)
    headings = list(re.finditer(rf"^[ \t]*\[+[ \t]*{table}[ \t]*\]", text, re.M))
    if len(headings) < number:  # it is written inline
        place = re.search(rf"^[ \t]*{table}\b", text, re.M)
        return text.count("\n", 0, place.start()) + 1 if place else 0
    start, key = headings[number - 1].start(), re.escape(found["key"] or found["stray"] or found["run"] or "")
    end = re.compile(rf"^[ \t]*\[(?!{table}\.)", re.M).search(text, headings[number - 1].end())
    line = re.compile(rf"""^[ \t]*(?:\[{table}\.|["'])?{key}\b""", re.M)
    place = line.search(text, start, end.start() if end else len(text)) if key else None
    return text.count("\n", 0, place.start() if place else start) + 1


def typed(data: object, kind: type[T], within: type | None = None) -> T:
    """`data` as `kind`. Unknown keys are errors: a typo must not be ignored.

    `within` is the shape of the whole file, if `data` is only a part of it.
    """
    _check(data, type_info(kind), "", within or kind)
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        path = re.sub(r"\[(\d+)\]", lambda index: f" #{int(index[1]) + 1}", path.strip("`."))
        problem = re.sub(r"`(\w+)(?: \| null)?`", lambda word: _TYPE_WORDS.get(word[1], word[1]), problem)
        fix = " Leave the quotes out." if re.search("(number|false), got text", problem) else ""
        raise InputError(f"{path}: {problem[0].lower()}{problem[1:]}.{fix}".removeprefix(": ")) from None


def _homes(key: str, kind: inspect.Type, path: str = "", heading: str = "") -> Iterator[str]:
    """The places in a file where this key is known."""
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            if field.encode_name == key:
                yield f"under {heading}" if heading else _TOP
            inner = f"{path}.{field.encode_name}".lstrip(".")
            yield from _homes(key, field.type, inner, f"[{inner}]")
    elif isinstance(kind, inspect.DictType):
        yield from _homes(key, kind.value_type, f"{path}.NAME", f"[{path}.NAME]")
    elif isinstance(kind, inspect.CollectionType):
        yield from _homes(key, kind.item_type, path, f"[[{path}]]")


def _stray_key(key: str, known: Iterable[str], whole: type) -> str:
    hint = did_you_mean(key, known)
    if homes := " or ".join(_homes(key, type_info(whole))):
        return f'"{key}" is in the wrong place. Move it {homes}. {hint if hint.endswith("?") else ""}'.strip()
    return f'unknown key "{key}". {hint}'


def _is_top_text(key: str, whole: type) -> bool:
    kind = type_info(whole)
    fields = kind.fields if isinstance(kind, inspect.StructType) else ()
    return any(field.encode_name == key and isinstance(field.type, inspect.StrType) for field in fields)


def _table_example(kind: inspect.StructType, path: str) -> str:
    """The value that was given is not quoted: it may be a key."""
    name, numbered, _ = path.partition(" #")
    first = kind.fields[0]
    value = "1" if isinstance(first.type, inspect.IntType | inspect.FloatType) else '"…"'
    heading = f"[[{name}]]" if numbered else f"[{name}]"
    return f"Write {heading} on a line of its own, and below it a line such as: {first.encode_name} = {value}"


def _check(data: object, kind: inspect.Type, path: str, whole: type) -> None:
    where = f"{path}: " if path else ""
    if isinstance(kind, inspect.UnionType):
        for member in kind.types:
            if not isinstance(member, inspect.CollectionType) or isinstance(data, list):
                _check(data, member, path, whole)
    elif isinstance(kind, inspect.LiteralType) and isinstance(data, str) and data not in kind.values:
        raise InputError(f'{where}"{data}" is not known. {did_you_mean(data, map(str, kind.values))}')
    elif isinstance(kind, inspect.StructType) and path and isinstance(data, str | int | float | list):
        raise InputError(f"{where}must be a table. {_table_example(kind, path)}")
    elif isinstance(kind, inspect.StructType) and isinstance(data, dict):
        fields = {field.encode_name: field for field in kind.fields}
        for key, value in data.items():
            if key not in fields:
                raise InputError(where + _stray_key(key, fields, whole))
            _check(value, fields[key].type, f"{path}.{key}".lstrip("."), whole)
        for name, field in fields.items():
            if field.required and name not in data:
                raise InputError(f'{where}the key "{name}" is missing. Add it.')
    elif isinstance(kind, inspect.DictType) and isinstance(data, dict):
        for key, value in data.items():
            if not isinstance(kind.value_type, inspect.AnyType) and _is_top_text(key, whole):
                raise InputError(where + _stray_key(key, (), whole))
            _check(value, kind.value_type, f"{path}.{key}", whole)
            if isinstance(kind.value_type, inspect.StructType):
                with located(f"{path}.{key}"):  # msgspec's own path leaves out a table's name
                    typed(value, kind.value_type.cls)
    elif isinstance(kind, inspect.CollectionType):
        if isinstance(data, dict):
            raise InputError(f"{where}must be a list. Write [[{path}]], with two brackets, above each one.")
        for number, item in enumerate(data if isinstance(data, list) else (), 1):
            _check(item, kind.item_type, f"{path} #{number}", whole)


def write_toml(path: Path, data: dict[str, Any], comment: str = "") -> None:
    """Privately: it may hold a key, or an address with a password."""
    import tomli_w

    text = tomli_w.dumps(data)
    if comment:
        text = f"# {comment}\n{text}"
    try:
        paths.write_private(path, text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def find_file(name: str, known: dict[str, Path], kind: str) -> Path:
    """A file, or else a bundled one."""
    path = paths.expanded(name)
    try:
        if path.exists() and not path.is_dir():
            return path
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    if name in known:
        return known[name]
    settings = {os.path.realpath(file) for file in (paths.config_file(), paths.keys_file())}
    nearby = sorted(file.name for file in Path().glob("*.toml") if os.path.realpath(file) not in settings)
    hint = did_you_mean(name, [*nearby, *known])
    raise InputError(f'"{name}" is neither a file nor a bundled {kind}. {hint}')
