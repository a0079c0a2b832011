"""The tool `search_files`: the lines that hold a text, and the files that could not be searched."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from chatlab_tui.config.secrets import redact
from chatlab_tui.files.kinds import START_BYTES, kind_of
from chatlab_tui.files.reading import shown_name
from chatlab_tui.files.secret_files import holds_private_key, mask_keys
from chatlab_tui.text import byte_size, plural
from chatlab_tui.text.decoding import decode_blocks

MAX_MATCHES = 100
MAX_FILES = 20_000
MAX_BYTES = 2_000_000_000  # of all files together
_MAX_NAMED = 20  # skipped files
_KEY_START = 300  # characters; a private key may begin in one block and go on in the next
_MATCH_WIDTH = 160
_BLOCK = 1_000_000  # bytes
_OVERLAP = 4000  # characters of a very long line that are read again, for a match across the cut


class _NotText(Exception):
    pass


def search(text: str, entries: Iterable[Path], top: Path) -> str:
    """Return what the model reads. `entries` are files, and the folders that could not be entered."""
    matches: list[str] = []
    skipped: list[str] = []
    notes: list[str] = []
    bytes_left = MAX_BYTES
    for count, path in enumerate(entries, 1):
        name = shown_name(str(path.relative_to(top)))
        if count > MAX_FILES:
            notes.append(f"[Only the {MAX_FILES:,} files before {name} were searched. Name a part.]")
            break
        try:
            if path.is_dir():
                skipped.append(f"{name}/ (cannot be entered)")
                continue
            size = path.stat().st_size
            if size > bytes_left:
                skipped.append(f"{name} (one search reads {byte_size(MAX_BYTES)} at most)")
                continue
            for number, excerpt in _matches_in(path, text.lower()):
                if len(matches) == MAX_MATCHES:
                    return _report(matches, skipped, [f"[Only the first {MAX_MATCHES}. Narrow the search.]"])
                matches.append(f"{name}:{number}: {excerpt}")
            bytes_left -= size
        except _NotText as error:
            skipped.append(f"{name} ({error})")
        except OSError as error:
            skipped.append(f"{name} ({error.strerror})")
    return _report(matches, skipped, notes)


def _report(matches: list[str], skipped: list[str], notes: list[str]) -> str:
    if skipped:
        names = ", ".join(skipped[:_MAX_NAMED])
        if len(skipped) > _MAX_NAMED:
            names += f", and {plural(len(skipped) - _MAX_NAMED, 'other')}"
        notes = [f"[Not searched: {names}.]", *notes]
    if matches:
        return "\n".join(matches + notes)
    if notes:
        return "\n".join(["Nothing matches in the files that were searched.", *notes])
    return "Nothing matches."


def _matches_in(path: Path, wanted: str) -> Iterator[tuple[int, str]]:
    """Yield the number of each line that holds `wanted`, with the part of it around the match."""
    with path.open("rb") as file:
        _check_is_text(file)
        last_match = 0
        end_of_last = ""
        for first_line, block in _blocks(decode_blocks(iter(partial(file.read, _BLOCK), b""))):
            if holds_private_key(f"{end_of_last}\n{block}"):
                raise _NotText("it holds a private key")
            end_of_last = block[-_KEY_START:]
            if wanted not in block.lower():
                continue
            # Keys go first, so that no excerpt holds half of one and no search spells one out.
            for number, line in enumerate(mask_keys(redact(block)).split("\n"), first_line):
                position = line.lower().find(wanted)
                if position >= 0 and number > last_match:
                    last_match = number
                    start = max(0, position - _MATCH_WIDTH // 2)
                    yield number, line[start : start + _MATCH_WIDTH].strip()


def _check_is_text(file: IO[bytes]) -> None:
    kind = kind_of(file.read(START_BYTES))
    file.seek(0)
    if kind == "pdf":
        raise _NotText("a PDF, which read_file can read")
    if kind == "office":
        raise _NotText("a document, which read_file can read")
    if kind not in ("text", "notebook"):
        raise _NotText("not text")


def _blocks(pieces: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield a text of any size in blocks of whole lines, each with the number of its first line."""
    first_line = 1
    unfinished_line = ""
    for piece in pieces:
        whole_lines, line_end, unfinished_line = (unfinished_line + piece).rpartition("\n")
        if line_end:
            yield first_line, whole_lines
            first_line += whole_lines.count("\n") + 1
        if len(unfinished_line) > _BLOCK:
            yield first_line, unfinished_line
            unfinished_line = unfinished_line[-_OVERLAP:]
    yield first_line, unfinished_line
