"""What Word files, spreadsheets, notebooks and PDF forms become."""

from pathlib import Path

import pytest

from chatlab_tui.core.attachments import reader_of
from chatlab_tui.files.finding import find
from chatlab_tui.files.reading import from_bytes
from tests.support.app_exports import zipped
from tests.support.documents import docx, notebook, package, plot, xlsx
from tests.support.media import pdf
from tests.support.openings import complaint

pytestmark = pytest.mark.slow


def words(data):
    file = from_bytes(data, "no extension")
    return file.attachment.words(reader_of(file.contents))


def test_a_word_file_gives_its_text_and_tables():
    data = docx("Pay 5 * 3 to my_account.", [["Item", "Price"], ["Tea", "3,50 €"]])
    assert words(data) == "Pay 5 * 3 to my_account.\n\n| Item | Price |\n| --- | --- |\n| Tea | 3,50 € |"
    assert from_bytes(data, "a.docx").contents[0].data == data


def test_a_word_file_keeps_its_footer_and_its_columns():
    text = words(docx([["a|b", "c"]], footer="Acme Ltd"))
    assert text == "| a\\|b | c |\n| --- | --- |\n\n[Page footer] Acme Ltd"


def test_a_workbook_gives_each_sheet_with_numbers_as_excel_shows_them():
    data = xlsx(Items=[["Tea, green", 7, 0.1 + 0.2], [], ["007", 123456789012]], Blank=[], Notes=[["Paid"]])
    assert words(data) == '[Sheet Items]\n"Tea, green",7,0.3\n\n007,123456789012\n\n[Sheet Notes]\nPaid'


def test_a_notebook_gives_its_cells_and_outputs_and_its_plots_as_pictures():
    printed = {"output_type": "stream", "name": "stdout", "text": ["12 rows\n"]}
    failed = {"output_type": "error", "ename": "E", "evalue": "", "traceback": ["\x1b[31mKeyError\x1b[0m"]}
    data = notebook(printed, plot(), failed, plot(b"\x89PNG cut"))
    assert words(data) == (
        "[Cell 1, markdown]\n# Sales\nBy month.\n\n[Cell 2, code]\n```python\ndraw()\n```\n"
        "[Output]\n12 rows\n"
        "[Output]\n[Plot 1]\n[Output]\nKeyError\n[Output]\n[Plot 2, which is damaged and left out]"
    )
    Path("a.ipynb").write_bytes(data)
    found = [(file.attachment.name, file.attachment.kind) for file in find("a.ipynb").files]
    assert found == [("a.ipynb", "document"), ("a.ipynb plot 1", "image")]


def test_other_json_stays_as_it_is():
    assert words(b'{"cells": [1, 2]}') == '{"cells": [1, 2]}'


def test_a_filled_form_gives_its_values():
    annotations = [
        "/Subtype /Widget /FT /Tx /T (f1) /TU (Full name) /V <FEFF005A006F00EB>",
        "/Subtype /Widget /FT /Tx /T (phone)",
        "/Subtype /Widget /FT /Btn /T (agrees) /V /Yes /AS /Yes /AP << /N << /Yes 5 0 R >> >>",
        "/Subtype /Widget /FT /Ch /Ff 2097152 /T (days) /Opt [(Mon) (Tue) (Wed)] /V [(Mon) (Wed)]",
        "/Subtype /FreeText /Contents (Signed in Oslo)",
    ]
    assert words(pdf("Application", annotations=annotations)).split("\n") == [
        "[Page 1]",
        "Application",
        "[Form field] Full name (f1): Zoë",
        "[Form field] phone: (empty)",
        "[Form field] agrees: Yes",
        "[Form field] days: Mon, Wed",
        "[Annotation] Signed in Oslo",
    ]


OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: docx("Hello")[:-40], "damaged or cut off"),
        (lambda: docx("<unclosed>"), "damaged or cut off"),
        (lambda: xlsx(A=[["x"]])[:400], "damaged or cut off"),
        (lambda: notebook(plot())[:900], "notebook is damaged"),
        (lambda: docx(" " * 40_000_000), "zip bomb"),
        (lambda: docx(), "holds no text"),
        (lambda: zipped({"a.txt": b"x"}), "zip file"),
        (lambda: package("ppt/presentation.xml", {}), "as a PDF"),
        (lambda: OLD_OFFICE + "EncryptedPackage\0".encode("utf-16-le"), "needs a password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(make, cause):
    assert cause in complaint(from_bytes, make(), "thing")
