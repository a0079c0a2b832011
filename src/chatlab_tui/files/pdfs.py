"""The text of a PDF. A child process reads it, because a PDF can hang or crash its reader."""

import json
import signal
import subprocess
import sys

from chatlab_tui.core.errors import InputError

MAX_PAGES = 1000
MAX_SECONDS = 30
MAX_MEMORY_BYTES = 2_000_000_000


def page_texts(data: bytes, max_characters: int) -> list[str]:
    """Return the text of each page. `max_characters` is for all pages together."""
    limits = {
        "pages": MAX_PAGES,
        "characters": max_characters,
        "seconds": MAX_SECONDS,
        "memory": MAX_MEMORY_BYTES,
    }
    # -P keeps it from importing anything in the user's folder.
    command = [sys.executable, "-P", "-m", f"{__package__}.pdf_reader", json.dumps(limits)]
    reader = subprocess.run(
        command, input=data, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=False
    )
    if reader.returncode == -signal.SIGALRM:
        raise InputError(f"this PDF could not be read in {MAX_SECONDS:g} s.")
    if reader.returncode:
        raise InputError("this PDF crashed its reader. It is damaged, or needs too much memory.")
    answer = json.loads(reader.stdout)
    if "problem" in answer:
        raise InputError(answer["problem"])
    pages: list[str] = answer["pages"]
    return pages
