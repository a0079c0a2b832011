"""The text of a PDF, an office file or a notebook. A child process reads it, since it can hang or crash."""

import json
import signal
import subprocess
import sys
from typing import Literal, NamedTuple

from chatlab_tui.core.errors import InputError

MAX_CHARACTERS = 50_000_000
MAX_SECONDS = 30
MAX_MEMORY_BYTES = 2_000_000_000

Reader = Literal["pdf", "office", "notebook"]  # the modules in `readers/`
_NOUNS: dict[Reader, str] = {"pdf": "PDF", "office": "document", "notebook": "notebook"}


class Document(NamedTuple):
    text: str
    pages: int
    plots: list[str]  # in base64


def read_document(data: bytes, reader: Reader) -> Document:
    task = {
        "reader": reader,
        "characters": MAX_CHARACTERS,
        "seconds": MAX_SECONDS,
        "memory": MAX_MEMORY_BYTES,
    }
    # -P keeps it from importing anything in the user's folder.
    command = [sys.executable, "-P", "-m", f"{__package__}.readers", json.dumps(task)]
    child = subprocess.run(
        command, input=data, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=False
    )
    noun = _NOUNS[reader]
    if child.returncode == -signal.SIGALRM:
        raise InputError(f"this {noun} could not be read in {MAX_SECONDS:g} s.")
    if child.returncode:
        raise InputError(f"this {noun} crashed its reader. It is damaged, or needs too much memory.")
    answer = json.loads(child.stdout)
    if "problem" in answer:
        raise InputError(answer["problem"])
    return Document(**answer)
