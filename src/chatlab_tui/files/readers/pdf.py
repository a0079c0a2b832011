"""A PDF's text, with what has been typed into its form or written on its pages."""

import ctypes
from collections.abc import Callable
from contextlib import closing
from typing import Any

import pypdfium2
from pypdfium2 import raw as pdfium

from chatlab_tui.files.readers.output import Output, Refusal

MAX_PAGES = 1000


def read(data: bytes, output: Output) -> None:
    try:
        _read_pages(pypdfium2.PdfDocument(data), output)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise Refusal("this PDF needs a password. Save a copy without one.") from None
        raise Refusal("this PDF is damaged or cut off.") from None


def _read_pages(document: Any, output: Output) -> None:
    if len(document) > MAX_PAGES:
        raise Refusal(f"it has {len(document):,} pages, and the limit is {MAX_PAGES:,}.")
    document.init_forms()
    output.pages = len(document)
    for number, page in enumerate(document, 1):
        with closing(page):
            printed = page.get_textpage().get_text_range().strip()
            text = "\n".join([printed, *_annotation_lines(page, document.formenv)])
        # U+FFFE stands for the hyphen of a word that was broken across lines.
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufffe", "").replace("\0", "").strip()
        if text:
            output.write(f"[Page {number}]", text, "")


def _annotation_lines(page: Any, form: Any) -> list[str]:
    lines: list[str] = []
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        line = _annotation_line(annotation, form)
        pdfium.FPDFPage_CloseAnnot(annotation)
        if line:
            lines.append(line)
    return list(dict.fromkeys(lines))  # each button of a radio group gives the group's value


def _annotation_line(annotation: Any, form: Any) -> str:
    subtype = pdfium.FPDFAnnot_GetSubtype(annotation)
    if subtype == pdfium.FPDF_ANNOT_WIDGET:
        return _field_line(annotation, form) if form else ""
    if subtype in (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP):
        return ""
    # A form that has no fields is filled in with text boxes, which are annotations like a comment.
    words = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    return f"[Annotation] {words}" if words else ""


def _field_line(field: Any, form: Any) -> str:
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, field)
    if kind in (pdfium.FPDF_FORMFIELD_PUSHBUTTON, -1):  # -1: it belongs to no field
        return ""
    name = _string(pdfium.FPDFAnnot_GetFormFieldName, form, field)
    if label := _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, field):
        name = f"{label} ({name})"

    value = _string(pdfium.FPDFAnnot_GetFormFieldValue, form, field)
    if kind in (pdfium.FPDF_FORMFIELD_LISTBOX, pdfium.FPDF_FORMFIELD_COMBOBOX):
        value = ", ".join(_chosen_options(field, form)) or value
    return f"[Form field] {name}: {value or '(empty)'}"


def _chosen_options(field: Any, form: Any) -> list[str]:
    return [
        _string(pdfium.FPDFAnnot_GetOptionLabel, form, field, index)
        for index in range(pdfium.FPDFAnnot_GetOptionCount(form, field))
        if pdfium.FPDFAnnot_IsOptionSelected(form, field, index)
    ]


def _string(function: Callable[..., int], *arguments: object) -> str:
    """Call one of PDFium's functions that write UTF-16 into a buffer, first to learn the buffer's size."""
    size = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").strip()
