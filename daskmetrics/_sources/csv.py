"""A label column of a small text table, as `labels.csv#cluster`."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from daskmetrics._files import Location
from daskmetrics._sources.base import Coded, Source, listing
from daskmetrics._sources.cells import clean, read_cells
from daskmetrics._sources.memory import in_memory
from daskmetrics._sources.values import as_labels
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError, LimitError

MAX_BYTES = 2**30
_DELIMITERS = ",;\t|"
_HEADER_ROWS = 50
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)

Row = tuple[int, list[str]]


def open_csv(location: Location, column: str) -> Source:
    with location.failures(f"read {location}"), location.open() as file:
        filesystem, path = location.filesystem()
        if (filesystem.size(path) or 0) > MAX_BYTES:
            raise LimitError(f"{location} is over 1 GiB. Store it as Parquet or Zarr.")
        try:
            text = file.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{location} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    name = f"{location}#{column}"
    cells = list(_cells(text, clean(column), name))
    while cells and cells[-1] is None:
        cells.pop()
    index: dict[str, int] = {}
    codes = np.array([index.setdefault(cell or "", len(index)) for cell in cells], np.int32)
    categories = as_labels(np.array(read_cells(list(index), name), object), name)
    return in_memory(Coded(codes, categories), name)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    return ((reader.line_num, row) for row in reader)


def _opening_rows(text: str, delimiter: str) -> Iterator[Row]:
    try:
        for line, row in islice(_rows(text[: 1 << 20], delimiter), _HEADER_ROWS):
            yield line, list(map(clean, row))
    except csv.Error:  # quotes make no sense with this delimiter
        return


def _find_header(text: str, column: str, name: str) -> tuple[str, int, list[str], str]:
    """The first widest row that names the column: its delimiter, line, cells and that name."""
    rows = [(mark, *row) for mark in _DELIMITERS for row in _opening_rows(text, mark)]
    if not text.strip():
        raise InputError(f"{name} is in an empty file. Export the table again.")
    spelt = {cell for *_, cells in rows for cell in cells if cell.casefold() == column.casefold()}
    column = spelt.pop() if len(spelt) == 1 else column
    naming = [row for row in rows if column and column in row[2]]
    _, _, header = best = max(
        naming or rows, key=lambda row: (sum(map(bool, row[2])), -row[1]), default=(",", 0, [])
    )
    if not naming:
        raise InputError(f"{name} names no column. After #, put one of {listing(header)}.")
    # A data row may repeat the name and be fuller than a header with an unnamed index column.
    wide = [row for row in naming if row[0] == best[0] and sum(map(bool, row[2])) > 1]
    best = wide[0] if wide else best
    if best[2].count(column) > 1:
        raise InputError(f"{name} is ambiguous: two columns have that name. Rename one.")
    return *best, column


def _cells(text: str, column: str, name: str) -> Iterator[str | None]:
    """The column's cells, with None for the blank lines of a one-column table."""
    delimiter, line, header, column = _find_header(text, column, name)
    header_line, place = line, header.index(column)
    named = max(i for i, cell in enumerate(header) if cell) + 1
    last: Row | None = None
    try:
        for line, row in _rows(text, delimiter):
            if line <= header_line:
                continue
            if not "".join(row).strip():
                if len(header) == 1:  # a spreadsheet saves an empty cell just so
                    yield "" if row else None
            elif len(row) < named or "".join(row[len(header) :]).strip():
                raise InputError(
                    f"{name}: line {line} has {len(row)} cells but the header has {len(header)}. "
                    f"Remove notes and totals, and quote cells that contain {delimiter!r}."
                )
            elif clean(row[place]) == column and list(map(clean, row)) == header:
                raise InputError(f"{name}: line {line} repeats the header. Remove it.")
            else:
                last = line, row
                yield clean(row[place])
    except csv.Error as error:
        raise InputError(f"{name}: after line {line}, {error}. Check the quotes there.") from None
    if last and _TOTAL.fullmatch(clean(last[1][0])):
        warn(f"{name}: line {last[0]} looks like a total, but is scored. If it is one, remove it.")
