"""Other programs that the config names: MCP servers, and how any program is found and given its secrets."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from chatlab_tui import paths
from chatlab_tui.config import secrets
from chatlab_tui.core.errors import InputError
from chatlab_tui.text import well_formed

_VARIABLE = re.compile(r"\$\{(\w+)\}")


class ToolServer(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A `[tools.NAME]` table."""

    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    # Its tools that run without asking; "*" is all.
    preapproved: tuple[str, ...] | str = field(name="allow", default=())
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 60  # seconds to start, and for one call


def is_preapproved(name: str, preapproved: Sequence[str] | str) -> bool:
    """Whether the `allow` key of a server or a coding agent lets this call run without asking."""
    names = [preapproved] if isinstance(preapproved, str) else preapproved
    return name in names or "*" in names


def check_command(command: Sequence[str]) -> None:
    if not command or not command[0].strip() or any("\0" in word for word in command):
        raise InputError('"command" needs a program and its arguments, such as ["python", "bot.py"].')


def home_folder() -> Path:
    """Return where programs start: beside the config, so that the working folder never decides what runs."""
    folder = paths.config_file().absolute().parent
    return folder if folder.is_dir() else Path.home()


def located_command(command: Sequence[str]) -> list[str]:
    """Return the command with a relative path to its program taken from `home_folder`."""
    program, *arguments = command
    if "/" in program:
        program = str(home_folder() / paths.expanded(program))
    return [program, *arguments]


def note_secrets_in(table: Mapping[str, str]) -> None:
    """Keep the secrets of an `env` or `headers` table, and those of the variables that it names."""
    for name, template in table.items():
        variables = _VARIABLE.findall(template)
        for variable in variables:
            secrets.note_setting(variable, os.environ.get(variable, ""))
        if len(variables) == 1 and secrets.names_a_secret(name):
            secrets.keep_variable_secret(variables[0])
        if all(variable in os.environ for variable in variables):
            secrets.note_setting(name, _expand(template))


def with_variables(table: Mapping[str, str]) -> dict[str, str]:
    """Return an `env` or `headers` table with each ${NAME} taken from the environment."""
    note_secrets_in(table)
    return {name: _expand(template) for name, template in table.items()}


def _expand(template: str) -> str:
    def value_of(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"the variable {match[1]} is not set.")
        return os.environ[match[1]]

    return _VARIABLE.sub(value_of, template)


def checked_folder(path: Path) -> str:
    """Return the folder that the user opens to agents, in the form in which it is stored."""
    if not os.path.isdir(path):  # noqa: PTH112  (pathlib raises on a name that is too long)
        raise InputError(f"{path}: there is no such folder.")
    real = os.path.realpath(path)
    if well_formed(real) != real:
        raise InputError("That folder's name is not UTF-8 text.")
    return real
