"""A Jupyter notebook's cells and text outputs. Its plots are set aside, to be attached as pictures."""

import re
from typing import Any

import nbformat

from chatlab_tui.files.readers.output import Output, Refusal
from chatlab_tui.text import fenced
from chatlab_tui.text.decoding import decode

MAX_PLOTS = 20
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TEXT_TYPES = ("text/markdown", "text/plain", "text/latex")
_COLOR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_DATA_ADDRESS = re.compile(r"data:[\w/+.-]+;base64,[A-Za-z0-9+/=]{100,}")


def read(data: bytes, output: Output) -> None:
    try:
        notebook = nbformat.convert(nbformat.reader.reads(decode(data)), 4)  # type: ignore[no-untyped-call]
        language = notebook.metadata.get("language_info", {}).get("name", "")
        for number, cell in enumerate(notebook.cells, 1):
            _write_cell(cell, number, language, output)
    except (Refusal, MemoryError):
        raise
    except Exception:  # any part of it may be missing, or of the wrong type
        raise Refusal("this notebook is damaged or cut off, or holds a merge conflict.") from None


def _write_cell(cell: Any, number: int, language: str, output: Output) -> None:
    output.write(f"[Cell {number}, {cell.cell_type}]")
    source = _plain(cell.source)
    output.write(fenced(source, language) if cell.cell_type == "code" else source)
    for bundle in cell.get("attachments", {}).values():
        output.write(_bundle_text(bundle, output))
    for result in cell.get("outputs", []):
        output.write("[Output]", _plain(_result_text(result, output)))
    output.write("")


def _result_text(result: Any, output: Output) -> str:
    if result.output_type == "stream":
        return str(result.text)
    if result.output_type == "error":
        return "\n".join(result.get("traceback", [])) or f"{result.ename}: {result.evalue}"
    return _bundle_text(result.get("data", {}), output)


def _bundle_text(bundle: dict[str, Any], output: Output) -> str:
    """Return the best of the forms in which one output is saved."""
    for media_type in _PICTURE_TYPES:
        if media_type not in bundle:
            continue
        if len(output.plots) == MAX_PLOTS:
            return f"[A plot, which is left out: only the first {MAX_PLOTS} are attached.]"
        output.plots.append("".join(bundle[media_type]))
        return f"[Plot {len(output.plots)}]"

    texts = [str(bundle[media_type]) for media_type in _TEXT_TYPES if media_type in bundle]
    # For HTML that a cell displays, the plain form is only the name of an object.
    if "text/html" in bundle and (not texts or texts[0].startswith("<IPython.")):
        from markdownify import markdownify

        return markdownify(bundle["text/html"], table_infer_header=True)
    if texts:
        return texts[0]
    return f"[Left out: {', '.join(bundle)}]"


def _plain(text: str) -> str:
    text = _DATA_ADDRESS.sub("data:(left out)", text)
    return _COLOR_CODE.sub("", text).strip("\n")
