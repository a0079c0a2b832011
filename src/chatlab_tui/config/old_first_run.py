"""Recognising a config that an earlier version's welcome screen wrote.

It stored its choice as `default_model`, which would outrank any key that the user sets later. chatlab never
changes a config that exists, so such a file is read as if it said `fallback_model`.
"""

import re
import stat
from pathlib import Path
from typing import Any

from chatlab_tui.core.downloads import OFFERS
from chatlab_tui.text.decoding import decode

_AS_WRITTEN = re.compile(
    r"""
    default_model\ =\ "[^"\n]+"\n
    (?: \n \[providers\.server\d*\]\n  kind\ =\ "compatible"\n  base_url\ =\ "[^"\n]+"\n )*
    """,
    re.VERBOSE,
)


def is_old_first_choice(path: Path, data: dict[str, Any]) -> bool:
    """Returns whether the file is as the welcome screen wrote it, with nothing added."""
    if "default_model" not in data or not path.is_file():
        return False
    if not _AS_WRITTEN.fullmatch(decode(path.read_bytes())):
        return False
    # A person might type the same line, but hardly with an offered model's long name, or in a private file.
    is_offered = any(data["default_model"] == f"local/{offer.id}" for offer in OFFERS)
    return is_offered or stat.S_IMODE(path.stat().st_mode) == 0o600
