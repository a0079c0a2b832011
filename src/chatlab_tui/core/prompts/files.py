"""How attachments go into a request: as text, or as pictures and PDFs at a place in the text."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from chatlab_tui.core.attachments import Attachment, MediaKind, ReadContent
from chatlab_tui.core.messages import Message
from chatlab_tui.core.requests import Media
from chatlab_tui.text import fenced

_HEADINGS = {"text": "File", "pdf": "The text of the PDF", "document": "The text of"}


def with_files(
    message: Message, read: ReadContent, native: Collection[MediaKind] = ()
) -> tuple[str, list[Media]]:
    """Its files and then its text, which is the order that vendors advise.

    The kinds in `native` are sent in the vendor's own form, and the others as words.
    """
    text = ""
    media = []
    for file in message.attachments:
        if file.kind in native:
            text += f"{'Picture' if file.kind == 'image' else 'PDF'} {file.name}:"
            media.append(Media(len(text), file, read(file.digest)))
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


def moved(media: Sequence[Media], by: int) -> list[Media]:
    """For when `by` characters are put in front of their text."""
    return [replace(each, at=each.at + by) for each in media]
