"""Telling a file's kind from its first bytes, never from its name."""

import re
from typing import Literal

from chatlab_tui.text.decoding import decode

Kind = Literal["text", "binary", "zip", "picture", "pdf", "office", "notebook"]

START_BYTES = 65_536  # as many as it takes to tell
_BINARY_WITHIN = 8000  # characters, as for git. A later NUL is a hole that a crash has left in a log.
_PICTURE = re.compile(
    rb"""
      \x89PNG
    | \xff\xd8\xff      # JPEG
    | GIF8[79]a
    | RIFF....WEBP
    | BM....\0\0\0\0
    | II\*\0 | MM\0\*   # TIFF
    | ....ftypavif
    """,
    re.DOTALL | re.VERBOSE,
)
_ZIP = b"PK\x03\x04"
_OFFICE_PART = re.compile(
    rb"\[Content_Types\]\.xml|_rels/\.rels|docProps/|word/\w+|xl/\w{5}|vnd\.oasis\.opendocument"
)
_OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_NOTEBOOK_START = re.compile(r'\s*\{\s*"(cells|metadata|nbformat|nbformat_minor|worksheets)"\s*:')
_NOTEBOOK_KEY = re.compile(r'"cell_type"\s*:\s*"(code|markdown|raw)"|"nbformat"\s*:\s*\d')


def kind_of(data: bytes) -> Kind:
    start = data[:START_BYTES]
    if start.startswith(b"%PDF-"):
        return "pdf"
    if _PICTURE.match(start):
        return "picture"
    if start.startswith(_ZIP):
        return "office" if _OFFICE_PART.search(start) else "zip"
    if start.startswith(_OLD_OFFICE):
        return "office"
    text = decode(start)
    if "\0" in text[:_BINARY_WITHIN]:
        return "binary"
    if _NOTEBOOK_START.match(text) and _NOTEBOOK_KEY.search(text):
        return "notebook"
    return "text"
