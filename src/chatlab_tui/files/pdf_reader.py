"""The child process of `pdfs.py`: it takes a PDF on standard input, and prints its pages' texts as JSON."""

import json
import resource
import signal
import sys
from contextlib import closing, suppress

import pypdfium2  # type: ignore[import-untyped]


class _TooLong(Exception):
    pass


def _limit_this_process(seconds: float, memory: int) -> None:
    # The kernel ends it at the alarm, even inside PDFium and after chatlab itself has been killed.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the limit is lower already, or this is macOS
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))


def _page_texts(data: bytes, max_pages: int, max_characters: int) -> list[str]:
    document = pypdfium2.PdfDocument(data)
    if len(document) > max_pages:
        raise _TooLong(f"it has {len(document):,} pages, and the limit is {max_pages:,}.")
    texts = []
    size = 0
    for page in document:
        with closing(page):
            text = page.get_textpage().get_text_range()
        size += len(text)
        if size > max_characters:
            raise _TooLong(f"its text is longer than the limit of {max_characters:,} characters.")
        # U+FFFE stands for the hyphen of a word that was broken across lines.
        texts.append(text.replace("\r\n", "\n").replace("\ufffe", "").replace("\0", "").strip())
    return texts


def _answer(data: bytes, max_pages: int, max_characters: int) -> dict[str, object]:
    try:
        return {"pages": _page_texts(data, max_pages, max_characters)}
    except _TooLong as error:
        return {"problem": str(error)}
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            return {"problem": "this PDF needs a password. Save a copy without one."}
        return {"problem": "this PDF is damaged or cut off."}


def main() -> None:
    limits = json.loads(sys.argv[1])
    _limit_this_process(limits["seconds"], limits["memory"])
    print(json.dumps(_answer(sys.stdin.buffer.read(), limits["pages"], limits["characters"])))


if __name__ == "__main__":
    main()
