"""Pictures and PDFs to attach."""

import io
import random

from PIL import Image


def picture(size=(40, 30), format="PNG", noise=False, color="red", **options):
    pixels = random.Random(1).randbytes(size[0] * size[1] * 3) if noise else None
    image = Image.frombytes("RGB", size, pixels) if noise else Image.new("RGB", size, color)
    image.save(output := io.BytesIO(), format, **options)
    return output.getvalue()


def pdf(*pages, annotations=()):
    """With one line of text on each page. `annotations` are the insides of the first page's dictionaries."""
    marks = " ".join(f"{4 + 2 * len(pages) + n} 0 R" for n in range(len(annotations)))
    form = f" /AcroForm << /Fields [{marks}] >>" if annotations else ""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R{form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for n, text in enumerate(pages):
        drawing = f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET"
        page = f"/Parent 2 0 R /MediaBox [0 0 612 792] /Contents {5 + 2 * n} 0 R"
        if annotations and n == 0:
            page += f" /Annots [{marks}]"
        objects.append(f"<< /Type /Page {page} /Resources << /Font << /F1 3 0 R >> >> >>")
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream")
    objects += [f"<< /Type /Annot /Rect [72 600 300 620] {inside} >>" for inside in annotations]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    count = len(objects) + 1
    ending = f"trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {count}\n{table}{ending}".encode()
