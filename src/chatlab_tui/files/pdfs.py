"""The text of a PDF."""

import threading
from contextlib import closing

import pypdfium2  # type: ignore[import-untyped]

from chatlab_tui.core.errors import InputError

MAX_PAGES = 1000
_one_at_a_time = threading.Lock()  # PDFium is not safe in two threads


def page_texts(data: bytes, limit: int) -> list[str]:
    """`limit` is in characters, for all pages together."""
    texts, size = [], 0
    try:
        with _one_at_a_time, closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise InputError(f"it has {len(document):,} pages, and the limit is {MAX_PAGES:,}.")
            for page in document:
                with closing(page):
                    text = page.get_textpage().get_text_range()
                # U+FFFE stands for the hyphen of a word that was broken across lines.
                texts.append(text.replace("\r\n", "\n").replace("\ufffe", "").replace("\0", "").strip())
                if (size := size + len(text)) > limit:
                    raise InputError(f"its text is longer than the limit of {limit:,} characters.")
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise InputError("this PDF needs a password. Save a copy without one.") from None
        raise InputError("this PDF is damaged or cut off.") from None
    return texts
