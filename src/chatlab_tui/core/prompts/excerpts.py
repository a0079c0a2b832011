"""A text that is too large for a request: how much of it is sent, and the tools for the rest."""

from collections.abc import Sequence

from chatlab_tui.core.attachments import Attachment, ReadContent
from chatlab_tui.core.recipes import Excerpt, FileForms
from chatlab_tui.core.tool_types import ToolSpec

MAX_FILE_TOKENS = 600_000  # of all the files in one request, however large or unknown the window is
MIN_CUT_TOKENS = 1000  # a smaller text is always sent whole
MAX_EXCERPT_BYTES = 16_000
_EXPORTED_BYTES = 200_000
_MIN_EXCERPT_BYTES = 600
_BYTES_PER_TOKEN = 3
_TOKENS_AROUND_EXCERPT = 120
_EXCERPTS_SHARE = 0.25  # of the room for files
_FILLED_SHARE = 0.75  # of that room, so that some is left for the talk

# For what is not planned for a window: a judge's transcript, or an export.
AS_TEXT = FileForms(excerpt=Excerpt(MAX_FILE_TOKENS, MAX_EXCERPT_BYTES))

_FILE = {"type": "string", "description": "The attached file's name or id."}
SEARCH = ToolSpec(
    name="search_attachment",
    description="Find the lines that hold a text, in the whole of an attached file. Case is ignored.",
    parameters={
        "type": "object",
        "properties": {
            "file": _FILE,
            "text": {"type": "string"},
            "regex": {
                "type": "boolean",
                "description": "The text is a regular expression, like error|fatal.",
            },
            "line": {"type": "integer", "description": "The line to start at. By default it is the first."},
        },
        "required": ["file", "text"],
    },
)
READ = ToolSpec(
    name="read_attachment",
    description="Read a part of an attached file, with line numbers.",
    parameters={
        "type": "object",
        "properties": {
            "file": _FILE,
            "line": {"type": "integer", "description": "The first line to read."},
            "column": {"type": "integer", "description": "Where to start within a very long line."},
        },
        "required": ["file", "line"],
    },
)


def file_id(file: Attachment) -> str:
    """Return what tells a file from another version with the same name."""
    return file.digest[:8]


def tokens_of(file: Attachment, forms: FileForms) -> int:
    if file.kind in forms.native:
        return file.media_tokens
    if forms.excerpt and forms.cuts(file):
        return forms.excerpt.size // _BYTES_PER_TOKEN + _TOKENS_AROUND_EXCERPT
    return file.tokens


def total_tokens(files: Sequence[Attachment], forms: FileForms) -> int:
    return sum(tokens_of(file, forms) for file in files)


def choose_excerpt(files: Sequence[Attachment], forms: FileForms, room: int, tools: bool) -> Excerpt | None:
    """Cut the largest texts until the files fit in `room` tokens. Return None if none can be cut."""
    texts = [file for file in files if file.text and file.kind not in forms.native]
    sizes = sorted((file.tokens for file in texts if file.tokens > MIN_CUT_TOKENS), reverse=True)
    excerpt = None
    for count, smallest in enumerate(sizes, 1):
        tokens_each = min(room * _EXCERPTS_SHARE / count, smallest / 2)
        size = min(int(tokens_each * _BYTES_PER_TOKEN), MAX_EXCERPT_BYTES)
        excerpt = Excerpt(above=smallest - 1, size=max(size, _MIN_EXCERPT_BYTES), tools=tools)
        if total_tokens(files, FileForms(forms.native, excerpt)) <= room * _FILLED_SHARE:
            break
    return excerpt


def text_for_people(file: Attachment, read: ReadContent) -> str:
    """Return a file's text for an export that people read. Of a very large one, the start and the end."""
    if file.text is None or file.tokens <= MAX_FILE_TOKENS:
        return file.words(read)
    start, end = start_and_end(read(file.text), _EXPORTED_BYTES)
    return f"{start}\n[The middle of this large file is left out. The json export holds all of it.]\n{end}"


def start_and_end(text: bytes, size: int) -> tuple[str, str]:
    """Return at most `size` bytes in all, in whole lines unless a line is very long."""
    half = min(size, len(text)) // 2
    start = text[:half]
    end = text[len(text) - half :]
    if b"\n" in start[half // 2 :]:
        start = start.rpartition(b"\n")[0]
    if b"\n" in end[: half // 2]:
        end = end.partition(b"\n")[2]
    return start.decode(errors="ignore"), end.decode(errors="ignore").removesuffix("\n")
