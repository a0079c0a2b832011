"""A dataset's rows, from CSV, JSON Lines, a JSON array or a list of tables. All give the same values."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from chatlab_tui.core.errors import InputError
from chatlab_tui.core.experiment_types import Row, Value, as_text, fingerprint
from chatlab_tui.text import one_line, plural, well_formed

MAX_BYTES = 100_000_000
MAX_ROWS = 100_000
MAX_COLUMNS = 200
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?")
_JSON_FORMS = "Give one object on each line, or one array of objects."
_DECIMAL_COMMA = re.compile(r"-?[\d.]*\d,\d+")


class Record(NamedTuple):
    place: str  # for messages, such as "line 7"
    values: dict[str, Value]


class Dataset(NamedTuple):
    name: str
    records: list[Record]
    columns: list[str]
    semicolons: bool = False

    def rows(self, used: Collection[str], sent: Collection[str]) -> tuple[Row, ...]:
        """Every row needs the `used` columns. Those that are `sent` to the agents tell it from the others."""
        rows, seen = list[Row](), Counter[str]()
        for place, values in self.records:
            for column in used:
                if column not in values:
                    raise InputError(f'{place} has no "{column}".')
                if self.semicolons and _DECIMAL_COMMA.fullmatch(text := str(values[column])):
                    raise InputError(
                        f'{place}: the comma in "{text}" may mark decimals or thousands. '
                        "Write the number with a decimal point, and no comma."
                    )
            key = fingerprint({column: values[column] for column in sent})
            seen[key] += 1
            whole = values if list(values) == self.columns else {c: values.get(c, "") for c in self.columns}
            rows.append(Row(key if seen[key] == 1 else f"{key}-{seen[key]}", len(rows) + 1, whole))
        return tuple(rows)


def read_dataset(path: Path) -> Dataset:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES // 10**6} MB.")
        if data.startswith(b"PK\x03\x04"):
            raise InputError("this is a workbook or an archive. Save the sheet as CSV UTF-8.")
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    suffix = path.suffix.lower()
    opens = "" if suffix in (".csv", ".tsv") else text.lstrip()[:1]
    if opens == "[":
        return dataset_of(_json(text, 1), path.name)
    if re.match(r"\s*\{\s*\n", text) and opens:
        raise InputError(f"it opens with an object of several lines. {_JSON_FORMS}")
    if opens == "{" or suffix in (".json", ".jsonl", ".ndjson"):
        return _dataset(path.name, _json_lines(text))
    header = next((line for line in io.StringIO(text) if line.strip(' \t\n,;"')), "")
    delimiter = max(",;\t", key=re.sub(r'"[^"]*"', "", header).count)
    return _dataset(path.name, _csv(text, delimiter))._replace(semicolons=delimiter == ";")


def dataset_of(items: Iterable[object], name: str) -> Dataset:
    return _dataset(name, ((f"row {number}", item) for number, item in enumerate(items, 1)))


def _dataset(name: str, items: Iterable[tuple[str, object]]) -> Dataset:
    records, columns = list[Record](), dict[str, str]()
    for place, item in items:
        if not isinstance(item, dict):
            raise InputError(f'{place} must hold named values, such as {{"question": "…"}}.')
        names = (well_formed(str(key)).strip() for key in item)
        values = {columns.setdefault(n, n): _value(v) for n, v in zip(names, item.values(), strict=True)}
        if any(str(value).strip() for value in values.values()):
            records.append(Record(place, values))
        if len(records) > MAX_ROWS or len(columns) > MAX_COLUMNS:
            raise InputError(f"a dataset holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS} columns.")
    if not records:
        raise InputError(
            "it has no rows. CSV needs a line that names the columns, and then one for each row."
        )
    return Dataset(name, records, list(columns))


def _value(cell: object) -> Value:
    """CSV has only text, so in every format a cell is a number if it reads back as it was written."""
    if isinstance(cell, list | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    text = "" if cell is None or cell != cell else as_text(cell) if isinstance(cell, Value) else str(cell)
    text = well_formed(text)
    if found := _NUMBER.fullmatch(text):
        number = float(text) if found[1] else int(text)
        return number if str(number) == text else text
    return {"true": True, "false": False}.get(text, text)


def _json(text: str, first_line: int) -> list[object]:
    try:
        found: list[object] = json.loads(text, parse_constant=lambda name: None, parse_float=str)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(
            f"line {line} is not valid JSON ({error.msg}, column {error.colno}). {_JSON_FORMS}"
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"line {first_line}: it is nested too deeply, or holds too long a number.") from None
    return found


def _json_lines(text: str) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"line {number}", _json(line, number)


def _trimmed(cell: str) -> str:
    """A cell of several lines may be code, whose indentation counts."""
    return cell if "\n" in cell.strip() else cell.strip()


def _csv(text: str, delimiter: str) -> Iterator[tuple[str, object]]:
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    names, start = list[str](), 1
    try:
        for cells in reader:
            place, start = f"line {start}", reader.line_num + 1
            if not any(map(str.strip, cells)):
                continue
            if not names:
                names, heading = [cell.strip() for cell in cells], place
                if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
                    raise InputError(f'{place}: two columns are called "{one_line(twice[0], 40)}".')
                width = max(index for index, name in enumerate(names, 1) if name)
            elif len(cells) < width or any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{place} has {plural(len(cells), 'cell')}, but {heading} names {width}. "
                    f"The names must come first, and a cell that holds {delimiter!r} needs quotes around it."
                )
            elif [cell.strip() for cell in cells] == names:
                raise InputError(f"{place} repeats the names of the columns. Remove it.")
            else:
                yield place, {name: _trimmed(cell) for name, cell in zip(names, cells, strict=False) if name}
    except csv.Error:
        raise InputError(
            f"line {start}: a quotation mark is not closed, or text follows it. In a cell, double it."
        ) from None
