"""Telling the files that no person wrote."""

import re
from pathlib import PurePosixPath

from chatlab_tui.core.review.records import ChangedFile

_LOCK_FILE = re.compile(
    r"""
      .* [.-] (lock|lockb|lockfile) (\.(json|ya?ml|hcl))?
    | pylock\.(.*\.)?toml | npm-shrinkwrap\.json | go\.(work\.)?sum | Package\.resolved
    """,
    re.VERBOSE,
)
_GENERATED_NAME = re.compile(
    r"""
      .*\.min\.(js|css) | .*\.(js|css)\.map
    | .*_pb2(_grpc)?\.pyi? | .*\.pb\.(go|cc|h) | .*\.(g|freezed)\.dart | .*[._]generated\.\w+
    """,
    re.VERBOSE,
)
_GENERATED_FOLDERS = {"node_modules", "__pycache__", "__generated__"}
_MARK = re.compile(
    r"""
    \s* (\#|//|/?\*|<!--|--|;) .*   # in a comment
    ( @generated\b | generated\b .* \bdo\ not\ (edit|modify) | \bdo\ not\ (edit|modify)\b .* generated )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_HEAD_LINES = 5


def is_lock_file(path: str) -> bool:
    return bool(_LOCK_FILE.fullmatch(PurePosixPath(path).name))


def is_generated(file: ChangedFile, text: str | None) -> bool:
    """`text` is the whole file, if it is known. A mark that a change adds to an old file does not count."""
    path = PurePosixPath(file.path)
    if _GENERATED_NAME.fullmatch(path.name) or not _GENERATED_FOLDERS.isdisjoint(path.parts[:-1]):
        return True
    first_lines: list[str] = []
    if file.hunks and file.hunks[0].start <= 1:
        first_lines = file.hunks[0].lines
    if text:
        head = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    else:
        head = [line[1:] for line in first_lines[:_HEAD_LINES]]
    marks = [line for line in head if _MARK.match(line[:300])]
    if file.status == "new":
        return bool(marks)
    return any(f"+{mark}" not in first_lines for mark in marks)
