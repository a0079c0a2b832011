"""Attachments, folded into one line."""

from collections.abc import Sequence

from chatlab_tui.core.attachments import Attachment
from chatlab_tui.text import byte_size, looks, one_line
from chatlab_tui.text.lines import clipped, printable, span_cells
from chatlab_tui.text.looks import Spans

_GAP = "    "


def _label(file: Attachment, name: str) -> Spans:
    return (f"▸ {printable(one_line(name))}", looks.LINK), (f"  {file.facts}{_GAP}", looks.MUTED)


def file_labels(files: Sequence[Attachment], width: int) -> list[Spans]:
    """One for each file, or for as many as fit and then one for the rest."""
    labels = [_label(file, file.name) for file in files]
    if sum(map(span_cells, labels)) > width + len(_GAP):
        labels = [_label(file, file.name.rpartition("/")[2]) for file in files]
    for shown in range(min(len(files), width // 8), 0, -1):
        size = byte_size(sum(file.size for file in files[shown:]))
        rest: list[Spans] = [((f"+ {len(files) - shown} more, {size}{_GAP}", looks.MUTED),)] * (
            shown < len(files)
        )
        spare = width + len(_GAP) - sum(map(span_cells, (*labels[:shown], *rest)))
        if spare >= 0:
            return [*labels[:shown], *rest]
        if shown == 1:
            name, facts = labels[0]
            return [(*clipped((name,), max(12, span_cells((name,)) + spare)), facts), *rest]
    return labels[:1]


def file_line(files: Sequence[Attachment], width: int) -> Spans:
    *spans, (last, look) = (span for label in file_labels(files, width) for span in label)
    return clipped((*spans, (last.removesuffix(_GAP), look)), width)


def file_at(files: Sequence[Attachment], width: int, column: int) -> Attachment | None:
    for file, label in zip(files, file_labels(files, width), strict=False):
        if (column := column - span_cells(label)) < 0:
            return file
    return None
