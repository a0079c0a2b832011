"""Other programs that the config names: MCP servers, and how any program is found and given its secrets."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from chatlab_tui import paths
from chatlab_tui.config import api_keys
from chatlab_tui.core.errors import InputError
from chatlab_tui.text import well_formed

_VARIABLE = re.compile(r"\$\{(\w+)\}")
SECRET_NAME = re.compile("key|token|secret|passw|credential|authorization", re.IGNORECASE)


class ToolServer(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A `[tools.NAME]` table."""

    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    allow: tuple[str, ...] | str = ()  # its tools that run without asking; "*" is all
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 60  # seconds to start, and for one call


def is_allowed(name: str, allow: Sequence[str] | str) -> bool:
    return bool({name, "*"} & ({allow} if isinstance(allow, str) else {*allow}))


def check_command(command: Sequence[str]) -> None:
    if not (command and command[0].strip()) or any("\0" in word for word in command):
        raise InputError('"command" needs a program and its arguments, such as ["python", "bot.py"].')


def home_folder() -> Path:
    """Where programs start: beside the config, so that the working folder never decides what is run."""
    folder = paths.config_file().absolute().parent
    return folder if folder.is_dir() else Path.home()


def located_command(command: Sequence[str]) -> list[str]:
    program = str(home_folder() / paths.expanded(command[0])) if "/" in command[0] else command[0]
    return [program, *command[1:]]


def filled(table: Mapping[str, str]) -> dict[str, str]:
    """With each ${NAME} taken from the environment. What looks secret is from now on never shown."""

    def value_of(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"the variable {match[1]} is not set.")
        if SECRET_NAME.search(match[1]):
            api_keys.keep_secret(os.environ[match[1]])
        return os.environ[match[1]]

    values = {name: _VARIABLE.sub(value_of, value) for name, value in table.items()}
    for name in filter(SECRET_NAME.search, values):
        api_keys.keep_secret(values[name].removeprefix("Bearer "))
    return values


def checked_folder(path: Path) -> str:
    """The folder that the user opens to agents, as it is stored."""
    if not os.path.isdir(path):  # noqa: PTH112  (pathlib raises on a name that is too long)
        raise InputError(f"{path}: there is no such folder.")
    if well_formed(real := os.path.realpath(path)) != real:
        raise InputError("That folder's name is not UTF-8 text.")
    return real
