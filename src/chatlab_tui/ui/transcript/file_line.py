"""Attachments, folded into one line."""

from collections.abc import Sequence

from chatlab_tui.core.attachments import Attachment
from chatlab_tui.text import byte_size, looks, one_line
from chatlab_tui.text.lines import clipped, printable, span_cells
from chatlab_tui.text.looks import Spans

_GAP = "    "


def _label(file: Attachment, name: str) -> Spans:
    return (f"▸ {printable(one_line(name))}", looks.LINK), (f"  {file.facts}{_GAP}", looks.MUTED)


def _label_for_the_rest(files: Sequence[Attachment]) -> Spans:
    size = byte_size(sum(file.size for file in files))
    return ((f"+ {len(files)} more, {size}{_GAP}", looks.MUTED),)


def file_labels(files: Sequence[Attachment], width: int) -> list[Spans]:
    """A label for each file, or for as many as fit and then one for the rest."""
    room = width + len(_GAP)  # the last label's gap is not drawn
    labels = [_label(file, file.name) for file in files]
    if sum(map(span_cells, labels)) > room:
        labels = [_label(file, file.name.rpartition("/")[2]) for file in files]
    for count in range(min(len(files), width // 8), 0, -1):
        shown = labels[:count]
        if count < len(files):
            shown.append(_label_for_the_rest(files[count:]))
        spare = room - sum(map(span_cells, shown))
        if spare >= 0:
            return shown
        if count == 1:  # not even one fits, so its name is cut
            name, facts = shown[0]
            shown[0] = (*clipped((name,), max(12, span_cells((name,)) + spare)), facts)
            return shown
    return labels[:1]


def file_line(files: Sequence[Attachment], width: int) -> Spans:
    spans = [span for label in file_labels(files, width) for span in label]
    last_text, last_look = spans[-1]
    spans[-1] = (last_text.removesuffix(_GAP), last_look)
    return clipped(tuple(spans), width)


def file_at(files: Sequence[Attachment], width: int, column: int) -> Attachment | None:
    """The file whose label is at this column of the line."""
    end = 0
    for file, label in zip(files, file_labels(files, width), strict=False):
        end += span_cells(label)
        if column < end:
            return file
    return None
