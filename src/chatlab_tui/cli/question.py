"""The question that `ask` is given: its words, its files, and what is piped in."""

import os
from collections.abc import Sequence
from contextlib import suppress

import click

from chatlab_tui.cli.inputs import given_files
from chatlab_tui.cli.output import remark, report
from chatlab_tui.core.attachments import LONG_CHARACTERS, File, amount, is_long, reader_of
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.text import one_line

_START_BYTES = 4 * (LONG_CHARACTERS + 1)  # a character takes up to four


def read_question(words: Sequence[str], names: Sequence[str]) -> tuple[str, list[File]]:
    """Return its text and its files. With no words, a short text from a pipe is the question."""
    _check_stray_files(words, names)
    text = " ".join(words)
    was_partly_read = _stdin_was_partly_read()
    files = given_files(names, piped=True)
    if files and "-" not in names and files[0].attachment.name == "stdin" and "stdin" not in names:
        piped = files[0]
        piped_words = _start_of(piped)
        if piped_words and not text.strip() and not is_long(piped_words):
            return checked_text(piped_words), files[1:]
        _tell_of_pipe(piped, piped_words, was_partly_read)
    if not (text.strip() or files):
        raise click.UsageError('There is no question. Give one, as in: chatlab ask "Why is the sky blue?"')
    return checked_text(text, bool(files)), files


def _start_of(file: File) -> str:
    """Return a text file's words, or enough of them to show that it is long."""
    attachment = file.attachment
    if attachment.kind != "text" or not attachment.text:
        return ""
    data = reader_of(file.contents)(attachment.text)
    return data[:_START_BYTES].decode(errors="replace")


def _stdin_was_partly_read() -> bool:
    """Return whether standard input is a file that something has begun to read, as `while read` does."""
    with suppress(OSError):
        return os.lseek(0, 0, os.SEEK_CUR) > 0
    return False


def _tell_of_pipe(piped: File, words: str, is_likely_a_mistake: bool) -> None:
    """In a `while read` loop, standard input holds the loop's remaining lines."""
    sentence = f"Attached standard input ({amount([piped.attachment])})"
    if words.strip():
        sentence += f', which begins "{one_line(words.lstrip(), 40)}"'
    tell = report if is_likely_a_mistake else remark
    tell(f"{sentence}. To attach nothing, add: < /dev/null")


def _check_stray_files(words: Sequence[str], names: Sequence[str]) -> None:
    """A shell spreads `-f *.py` over several arguments, and all but the first would become the question."""
    is_file = os.path.isfile  # pathlib raises on a name that is too long
    strays = [word for word in words if word not in names and is_file(word)]
    if names and strays:
        raise click.UsageError(
            f'{one_line(strays[0])} is a file, but has no -f. Put a pattern in quotes, as in -f "*.py", '
            "and the question too."
        )
    for word in " ".join(words).split()[:500]:
        name = word[1:].rstrip(".,;:!?")
        if word.startswith("@") and is_file(name) and name not in names:
            remark(f"{one_line(name)} is only named. To attach it, add: -f {one_line(name)}")
