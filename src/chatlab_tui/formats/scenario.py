"""This cast and this transcript as a new starting point."""

import re

from chatlab_tui.config.scenarios import scenario_toml
from chatlab_tui.config.settings import Config
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.changes import Archive

# TOML escapes the other control codes. These can only stand in a quoted string, where an escape is exact.
_C1 = re.compile("[\x80-\x9f]")


def write(archive: Archive, config: Config) -> str:
    if not archive.setup.agents:
        raise InputError("A scenario needs an agent, and this conversation has none.")
    text = scenario_toml(archive.setup, archive.path(), config)
    return _C1.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
