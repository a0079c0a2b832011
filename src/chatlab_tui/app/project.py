"""The project that the user is working in, by which `ask -c` and `show` find their conversation."""

import os
from pathlib import Path


def current_project() -> bytes | None:
    """Return the root of the git repository around the working folder, or else that folder.

    It is bytes because a path need not be UTF-8. It is None if the folder cannot be told.
    """
    try:
        here = Path.cwd()
        for folder in (here, *here.parents):
            if (folder / ".git").exists():
                return os.fsencode(folder)
    except OSError:
        return None
    return os.fsencode(here)
