"""Word documents as Markdown, and spreadsheets as CSV."""

import csv
import io
import re
import zipfile
from datetime import datetime, time
from typing import Any
from xml.etree import ElementTree

from chatlab_tui.files.readers.output import Output, Refusal

MAX_UNPACKED_BYTES = 400_000_000
_ALWAYS_UNPACKED_BYTES = 30_000_000  # a small file may be as repetitive as it likes
_MAX_PACKING_RATIO = 100
_MARGIN_PART = re.compile(r"word/(?P<place>header|footer)\d*\.xml")
_DAMAGED = "this document is damaged or cut off."
_NEEDS_PASSWORD = "this document needs a password. Save a copy without one."
_OTHER_KIND = "of office files, only .docx and spreadsheets can be attached. Save this one as a PDF."


def read(data: bytes, output: Output) -> None:
    try:
        if data.startswith(b"PK"):
            _read_zip(data, output)
        else:
            _read_compound_file(data, output)
    except (Refusal, MemoryError, ImportError):
        raise
    except Exception as error:  # zipfile, zlib, the XML parser and the libraries each have their own
        if "Cell limit exceeded" in str(error):
            raise Refusal("a sheet spans too many cells. Delete those far from the rest.") from None
        raise Refusal(_DAMAGED) from None


def _read_zip(data: bytes, output: Output) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_size(archive, len(data))
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise Refusal(_NEEDS_PASSWORD)
        if archive.testzip():  # which also finds a part that is larger than it claims
            raise Refusal(_DAMAGED)
        names = archive.namelist()
        media_type = archive.read("mimetype") if "mimetype" in names else b""

    if any(name.startswith("word/") for name in names):
        _read_word(data, output)
        _read_margins(data, output)
    elif any(name.startswith("xl/") for name in names) or b"spreadsheet" in media_type:
        _read_workbook(data, output)
    else:
        raise Refusal(_OTHER_KIND)


def _check_size(archive: zipfile.ZipFile, packed: int) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    megabytes = f"{unpacked // 10**6:,} MB"
    if unpacked > max(_ALWAYS_UNPACKED_BYTES, packed * _MAX_PACKING_RATIO):
        raise Refusal(
            f"this looks like a zip bomb: it unpacks to {megabytes}, {unpacked // packed:,} times its size."
        )
    if unpacked > MAX_UNPACKED_BYTES:
        raise Refusal(f"it unpacks to {megabytes}, and the limit is {MAX_UNPACKED_BYTES // 10**6} MB.")


def _read_compound_file(data: bytes, output: Output) -> None:
    """Read the container of Office's older formats, which also wraps a newer file that has a password."""

    def has_stream(name: str) -> bool:
        return f"{name}\0".encode("utf-16-le") in data

    if has_stream("EncryptedPackage"):
        raise Refusal(_NEEDS_PASSWORD)
    if has_stream("WordDocument") or has_stream("PowerPoint Document"):
        raise Refusal(_OTHER_KIND)
    _read_workbook(data, output)


def _read_word(data: bytes, output: Output) -> None:
    import mammoth
    from markdownify import MarkdownConverter

    class Converter(MarkdownConverter):
        def escape(self, text: str, parent_tags: set[str]) -> str:
            """Leave the text as it was written, but for a bar that would split a table's cell."""
            return text.replace("|", r"\|") if "table" in parent_tags else text

    def without_bytes(image: Any) -> dict[str, str]:
        return {"src": "picture"}

    html = mammoth.convert_to_html(
        io.BytesIO(data),
        convert_image=mammoth.images.img_element(without_bytes),
        style_map="comment-reference => sup",  # without which comments are left out
        include_embedded_style_map=False,
        external_file_access=False,
    ).value
    output.write(Converter(heading_style="atx", table_infer_header=True).convert(html))


def _read_margins(data: bytes, output: Output) -> None:
    """Write the headers and footers, which mammoth leaves out. A letter has its sender there."""
    lines: list[str] = []
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            margin = _MARGIN_PART.fullmatch(name)
            if not margin:
                continue
            for paragraph in ElementTree.fromstring(archive.read(name)).iterfind(".//{*}p"):
                words = "".join(run.text or "" for run in paragraph.iterfind(".//{*}t"))
                if words.strip():
                    lines.append(f"[Page {margin['place']}] {words}")
    output.write("", *dict.fromkeys(lines))


def _read_workbook(data: bytes, output: Output) -> None:
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise Refusal(_NEEDS_PASSWORD) from None
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(about.name)
        if sheet.start is None:
            continue
        hidden = "" if about.visible == SheetVisibleEnum.Visible else ", which is hidden"
        output.write(f"[Sheet {about.name}{hidden}]")
        # The empty rows and columns before the first cell stay, so that a model can tell where cell C7 is.
        for row in sheet.to_python(skip_empty_area=False):
            output.write(_csv_line([_cell_text(value) for value in row]))
        output.write("")


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many digits as Excel shows, so 0.1 + 0.2 is 0.3 and 7.0 is 7
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)


def _csv_line(cells: list[str]) -> str:
    while cells and not cells[-1]:
        cells.pop()
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
