"""Word files, workbooks and notebooks to attach."""

import base64
import json

from tests.support.app_exports import zipped
from tests.support.media import picture

SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONS = f"{SCHEMAS}/officeDocument/2006/relationships"


def relations(*targets):
    rows = "".join(
        f'<Relationship Id="r{number}" Type="{RELATIONS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{rows}</Relationships>'.encode()


def package(main, parts):
    types = f'<Types xmlns="{SCHEMAS}/package/2006/content-types"/>'.encode()
    return zipped({"[Content_Types].xml": types, "_rels/.rels": relations(("officeDocument", main))} | parts)


def docx(*blocks, footer=""):
    """A block is a paragraph's text, or a table's rows."""

    def xml(block):
        if isinstance(block, str):
            return f"<w:p><w:r><w:t>{block}</w:t></w:r></w:p>"
        rows = ["".join(f"<w:tc>{xml(cell)}</w:tc>" for cell in row) for row in block]
        return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"

    body = "".join(map(xml, blocks))
    document = (
        f'<w:document xmlns:w="{SCHEMAS}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>'
    )
    margin = f'<w:ftr xmlns:w="{SCHEMAS}/wordprocessingml/2006/main">{xml(footer)}</w:ftr>'
    parts = {"word/document.xml": document.encode(), "word/footer1.xml": margin.encode()}
    return package("word/document.xml", parts)


def xlsx(**sheets):
    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{place}"><v>{value!r}</v></c>'

    space = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{RELATIONS}"'
    parts = {}
    listed = ""
    for number, (name, rows) in enumerate(sheets.items(), 1):
        data = ""
        for line, row in enumerate(rows, 1):
            cells = "".join(cell(f"{'ABCDEF'[column]}{line}", value) for column, value in enumerate(row))
            data += f'<row r="{line}">{cells}</row>'
        parts[f"xl/worksheets/{number}.xml"] = (
            f"<worksheet {space}><sheetData>{data}</sheetData></worksheet>".encode()
        )
        listed += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
    targets = [("worksheet", path.removeprefix("xl/")) for path in parts]
    parts["xl/_rels/workbook.xml.rels"] = relations(*targets)
    parts["xl/workbook.xml"] = f"<workbook {space}><sheets>{listed}</sheets></workbook>".encode()
    return package("xl/workbook.xml", parts)


def plot(data=None):
    encoded = base64.b64encode(data or picture(noise=True)).decode()
    return {"output_type": "display_data", "data": {"image/png": encoded, "text/plain": "<Figure>"}}


def notebook(*outputs):
    cells = [
        {"cell_type": "markdown", "metadata": {}, "source": ["# Sales\n", "By month."]},
        {"cell_type": "code", "metadata": {}, "source": ["draw()"], "outputs": list(outputs)},
    ]
    metadata = {"language_info": {"name": "python"}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}).encode()
