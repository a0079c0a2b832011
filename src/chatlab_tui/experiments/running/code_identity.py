"""Describing the user's functions and programs, so that a sweep can tell when one has changed."""

import ast
import dis
import hashlib
import inspect
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

from chatlab_tui import paths
from chatlab_tui.config.programs import home_folder, located_command

_LARGEST_HASHED = 20_000_000  # bytes; a larger file is known by its size and time
_LARGEST_SCRIPT = 1_000_000  # bytes
_DEEPEST = 12  # levels of values within values
_OUTPUT_REDIRECTION = re.compile(r">>?\s*\S+")
_WORD = re.compile(r"""[^\s'"`;|&()<>=]+""")


def file_digest(path: Path) -> str:
    """A hash of the file's contents, or the reason why it cannot be read."""
    try:
        status = path.stat()
        if status.st_size > _LARGEST_HASHED:
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        return str(error.strerror)


def describe_function(function: Callable[..., Any]) -> object:
    """The function's code and constants, its file, and the modules beside it that the file imports."""
    reader = _FunctionReader()
    code = reader.describe(function, depth=0)
    return [code, _digests_with_dependencies(reader.files)]


def describe_command(command: Sequence[str]) -> object:
    """The command's words, the files that they name, and what those files name or import in turn."""
    program, *arguments = located_command(command)
    files = _files_named(arguments, home_folder())
    if found := shutil.which(program):
        files.append(Path(found))
    return [list(command), _digests_with_dependencies(files)]


class _FunctionReader:
    """A file does not say all: it may hold two lambdas, or make many closures, and a notebook has none."""

    def __init__(self) -> None:
        self.files: list[Path] = []
        self._seen: set[FunctionType] = set()

    def describe(self, value: object, depth: int) -> object:
        if value is None or isinstance(value, str | bytes | int | float):
            return repr(value)
        if depth > _DEEPEST:
            return "…"
        if isinstance(value, FunctionType):
            return self._describe_function(value, depth)
        parts = [self.describe(part, depth + 1) for part in _parts_of(value)]
        if isinstance(value, frozenset):
            parts.sort(key=repr)
        return [type(value).__name__, parts]

    def _describe_function(self, function: FunctionType, depth: int) -> object:
        if function in self._seen:
            return function.__qualname__
        self._seen.add(function)
        parts = [function.__code__, function.__defaults__, *(function.__kwdefaults__ or {}).values()]
        values = _outer_values(function)
        if _is_file(function.__code__.co_filename):
            self.files.append(Path(function.__code__.co_filename))
        else:
            # Elsewhere the file says what a list or a dict starts as, and the rest is a running state.
            values = [_frozen(value) for value in values]
        return [self.describe(part, depth + 1) for part in [*parts, *values]]


def _parts_of(value: object) -> Sequence[object]:
    """The things that decide what a value does. Lists, dicts and unknown objects have none."""
    if isinstance(value, tuple | frozenset):
        return list(value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, partial):
        return [value.func, value.args, tuple(value.keywords.items())]
    if isinstance(value, MethodType):
        return [value.__func__, *_attributes(value.__self__)]
    if callable(value) and not isinstance(value, type):
        return [type(value).__dict__.get("__call__"), *_attributes(value)]
    return []


def _attributes(value: object) -> list[object]:
    return list(getattr(value, "__dict__", {}).values())


def _frozen(value: object) -> object:
    if isinstance(value, dict):
        return tuple(value.items())
    if isinstance(value, list):
        return tuple(value)
    return value


def _outer_values(function: FunctionType) -> list[object]:
    """The values that a function reads from outside itself. Those it also assigns are only its state."""
    instructions = list(_instructions(function.__code__))
    assigned = {each.argval for each in instructions if each.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    values: dict[str, object] = {}
    for instruction in instructions:
        if instruction.opname == "LOAD_GLOBAL":
            value = function.__globals__.get(instruction.argval)
            is_imported = inspect.isfunction(value) and value.__globals__ is not function.__globals__
            if not is_imported:
                values[instruction.argval] = value
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            values[name] = cell.cell_contents
    return [value for name, value in values.items() if name not in assigned]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _digests_with_dependencies(files: Sequence[Path]) -> list[str]:
    """The hashes of these files and of all that they lead to. Paths are left out, so a checkout may move."""
    digests: dict[Path, str] = {}
    pending = list(files)
    while pending:
        path = pending.pop().resolve()
        if path not in digests:
            digests[path] = file_digest(path)
            pending += _dependencies(path)
    return sorted(digests.values())


def _dependencies(path: Path) -> list[Path]:
    """The modules that a Python file imports from beside itself, or the files that a shell script names."""
    try:
        if path.stat().st_size > _LARGEST_SCRIPT:
            return []
        source = path.read_bytes()
    except OSError:
        return []
    interpreter = source.partition(b"\n")[0].strip() if source.startswith(b"#!") else b""
    if path.suffix == ".py" or b"python" in interpreter:
        return _imported_files(source, path.parent)
    if path.suffix == ".sh" or interpreter.endswith(b"sh"):
        return _files_named([source.decode(errors="replace")], home_folder())
    return []


def _imported_files(source: bytes, folder: Path) -> list[Path]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return []
    top = folder
    while _is_file(top / "__init__.py") and top != top.parent:
        top = top.parent
    files = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                files += _module_files(alias.name, top)
        elif isinstance(node, ast.ImportFrom):
            base = folder if node.level else top
            for _ in range(node.level - 1):  # each further dot of a relative import goes one folder up
                base = base.parent
            for alias in node.names:  # each may be a module itself
                files += _module_files(f"{node.module or ''}.{alias.name}", base)
    return files


def _module_files(dotted_name: str, folder: Path) -> list[Path]:
    """The files under `folder` that importing this name would run."""
    candidates = []
    for part in dotted_name.strip(".").split("."):
        candidates += [folder / f"{part}.py", folder / part / "__init__.py"]
        folder = folder / part
    return [path for path in candidates if _is_file(path)]


def _files_named(texts: Sequence[str], folder: Path) -> list[Path]:
    """The files and Python modules that these arguments or lines of shell name, but not those written to."""
    files = []
    for text in texts:
        for word in [text, *_WORD.findall(_OUTPUT_REDIRECTION.sub(" ", text))]:
            if "\0" in word:
                continue
            path = folder / paths.expanded(word)
            files += [each for each in (path, path / "__main__.py") if _is_file(each)]
            if all(part.isidentifier() for part in word.split(".")):  # as in: python -m bot
                files += _module_files(word, folder)
    return files


def _is_file(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  (pathlib raises on a name that is too long)
