"""Reading a diff. unidiff reads the hunks; git's headers are read here, since a name may hold anything."""

import codecs
import os
import re
from typing import Literal

from msgspec import Struct
from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

from chatlab_tui.core.errors import InputError
from chatlab_tui.core.review.records import ChangedFile, Hunk
from chatlab_tui.files.reading import shown_name
from chatlab_tui.text import one_line

_GIT_HEADER = "diff --git "
_SECTION_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_COMBINED = re.compile(r"^diff --(cc|combined) ", re.MULTILINE)
_COLOR = re.compile(r"\x1b\[[0-9;]*m")
_HEADER_LINE = re.compile(
    r"^(?P<key>(?:rename|copy) (?:from|to)|new file mode|deleted file mode|---|\+\+\+) (?P<value>.*)",
    re.MULTILINE,
)
_BINARY = re.compile(r"^(Binary files |GIT binary patch)", re.MULTILINE)
_SUBMODULE = re.compile(r"^(index \S+|new file mode|deleted file mode) 160000$", re.MULTILINE)
_NO_FILE = "/dev/null"


class FileDiff(Struct, frozen=True):
    file: ChangedFile
    kind: Literal["text", "binary", "submodule"] = "text"


def decoded(data: bytes) -> str:
    return data.decode(errors="replace").replace("\r\n", "\n")


def read_diff(data: bytes) -> list[FileDiff]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell saves one
        data = data.decode("utf-16", "replace").encode()
    text = decoded(data).removeprefix("\ufeff")
    if text.startswith("\x1b["):
        text = _COLOR.sub("", text)
    if _COMBINED.search(text):
        raise InputError("That is the combined diff of a merge. Give a diff against one parent.")
    diffs = []
    for section in _SECTION_START.split(text):
        if section.startswith(_GIT_HEADER):
            diffs += _git_section(section)
        else:
            diffs += map(_plain_file, _parsed(section))
    if text.strip() and not diffs:
        raise InputError("That is not a diff. Give one as `git diff` or `diff -u` prints it.")
    return diffs


def _parsed(text: str) -> PatchSet:
    lines = [line + "\n" for line in text.removesuffix("\n").split("\n")]
    try:
        return PatchSet(lines)
    except UnidiffParseError as error:
        raise InputError(f"The diff is damaged or cut short: {one_line(str(error), 200)}") from None


def _hunks(patched: PatchedFile) -> tuple[Hunk, ...]:
    hunks = []
    for hunk in patched:
        lines = [
            line.line_type + line.value.removesuffix("\n")
            for line in hunk
            if line.line_type in ("+", "-", " ")
        ]
        # A hunk that leaves no line behind gives the number of the line before it.
        start = hunk.target_start if hunk.target_length else hunk.target_start + 1
        hunks.append(Hunk(hunk.source_start, start, "\n".join(lines)))
    return tuple(hunks)


def _unquoted(name: str) -> str:
    """Return a name that git may have written as a string of C."""
    name = name.partition("\t")[0]
    if len(name) < 2 or not (name.startswith('"') and name.endswith('"')):
        return name
    try:
        data = name[1:-1].encode().decode("unicode_escape").encode("latin-1")
    except UnicodeError:
        return name
    return shown_name(os.fsdecode(data))


def _without_prefix(name: str) -> str:
    return name.partition("/")[2] or name


def _git_path(first_line: str, fields: dict[str, str]) -> str:
    if named := fields.get("rename to") or fields.get("copy to"):
        return named
    names = first_line.removeprefix(_GIT_HEADER)
    middle = len(names) // 2
    old = _unquoted(names[:middle])
    new = _unquoted(names[middle + 1 :])
    if old == new:
        return new
    if _without_prefix(old) == _without_prefix(new):
        return _without_prefix(new)
    # `git diff --no-index` compares files of different names.
    marked = [fields[key] for key in ("+++", "---") if fields.get(key, _NO_FILE) != _NO_FILE]
    return _without_prefix(marked[0] if marked else names.rpartition(" ")[2])


def _git_section(section: str) -> list[FileDiff]:
    header, first_hunk, rest = section.partition("\n@@ ")
    fields = {match["key"]: _unquoted(match["value"]) for match in _HEADER_LINE.finditer(header)}
    status: Literal["changed", "new", "deleted", "renamed"] = "changed"
    if "rename from" in fields:
        status = "renamed"
    elif "new file mode" in fields:
        status = "new"
    elif "deleted file mode" in fields:
        status = "deleted"

    patched = list(_parsed(f"--- a\n+++ b{first_hunk}{rest}"))
    file = ChangedFile(
        path=_git_path(header.partition("\n")[0], fields),
        status=status,
        old_path=fields.get("rename from", ""),
        hunks=_hunks(patched[0]),
    )
    kind: Literal["text", "binary", "submodule"] = "text"
    if _SUBMODULE.search(header):
        kind = "submodule"
    elif _BINARY.search(header) or "\0" in rest:
        kind = "binary"
    return [FileDiff(file, kind), *map(_plain_file, patched[1:])]


def _plain_file(patched: PatchedFile) -> FileDiff:
    """Read a file of a diff that git did not write."""
    old = _unquoted(patched.source_file)
    new = _unquoted(patched.target_file)
    has_prefixes = (old.startswith("a/") or old == _NO_FILE) and (new.startswith("b/") or new == _NO_FILE)
    path = old if new == _NO_FILE else new
    if has_prefixes:
        path = _without_prefix(path)
    status: Literal["changed", "new", "deleted"] = "changed"
    if old == _NO_FILE:
        status = "new"
    elif new == _NO_FILE:
        status = "deleted"
    file = ChangedFile(path=path, status=status, hunks=_hunks(patched))
    return FileDiff(file, "binary" if patched.is_binary_file else "text")


def new_file(path: str, data: bytes) -> FileDiff:
    """Return the diff that adds a file."""
    if b"\0" in data:
        return FileDiff(ChangedFile(path=path, status="new"), "binary")
    text = "+" + decoded(data).removesuffix("\n").replace("\n", "\n+")
    hunks = (Hunk(0, 1, text),) if data else ()
    return FileDiff(ChangedFile(path=path, status="new", hunks=hunks))
