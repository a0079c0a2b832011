"""How attachments go into a request: as text, or as pictures and PDFs at a place in the text."""

from collections.abc import Sequence

from msgspec.structs import replace

from chatlab_tui.core.attachments import Attachment, ReadContent, count_lines
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.excerpts import AS_TEXT, READ, SEARCH, file_id, start_and_end
from chatlab_tui.core.recipes import Excerpt, FileForms
from chatlab_tui.core.requests import Media
from chatlab_tui.text import fenced

_HEADINGS = {"text": "File", "pdf": "The text of the PDF", "document": "The text of"}


def with_files(message: Message, read: ReadContent, forms: FileForms = AS_TEXT) -> tuple[str, list[Media]]:
    """Its files and then its text, which is the order that vendors advise."""
    text = ""
    media = []
    for file in message.attachments:
        if file.kind in forms.native:
            text += f"{'Picture' if file.kind == 'image' else 'PDF'} {file.name}:"
            media.append(Media(len(text), file, read(file.digest)))
        elif forms.excerpt and forms.cuts(file):
            text += _as_excerpt(file, read, forms.excerpt)
        else:
            text += _as_words(file, read)
        text += "\n\n"
    if not message.text:
        return text.removesuffix("\n\n"), media
    return text + message.text, media


def _as_words(file: Attachment, read: ReadContent) -> str:
    if file.kind == "image":
        return f"(A picture is attached here, {file.name}, but you cannot see it.)"
    if file.text is None:
        return f"(A PDF is attached here, {file.name}, but it holds no text, and you cannot see its pages.)"
    words = fenced(file.words(read).removesuffix("\n"))
    return f"{_HEADINGS[file.kind]} {file.name}:\n{words}"


def _as_excerpt(file: Attachment, read: ReadContent, excerpt: Excerpt) -> str:
    assert file.text
    text = read(file.text)
    start, end = start_and_end(text, excerpt.size)
    lines = count_lines(text)
    last_of_start = start.count("\n") + 1
    first_of_end = lines - end.count("\n")
    if excerpt.tools:
        advice = (
            f"Use {SEARCH.name} and {READ.name} to see the rest before you answer anything about it. "
            f"Its id is {file_id(file)}."
        )
    else:
        advice = "You cannot see the rest. Say so if your answer could depend on it."
    return (
        f"{_HEADINGS[file.kind]} {file.name} is too large to show whole. It starts:\n{fenced(start)}\n"
        f"It ends:\n{fenced(end)}\n"
        f"(It has {len(text)} bytes, and its last line is number {lines}. What lies between line "
        f"{last_of_start} and line {first_of_end} is left out here. {advice})"
    )


def moved(media: Sequence[Media], by: int) -> list[Media]:
    """For when `by` characters are put in front of their text."""
    return [replace(each, at=each.at + by) for each in media]
