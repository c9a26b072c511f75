"""Which line of a text table is its header, and which delimiter it has."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from daskmetrics._sources.base import listing
from daskmetrics._sources.csv_labels import clean, is_number
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError

_DELIMITERS = ",;\t|"
_OPENING_ROWS = 50


class Row(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]


def numbered_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    return ((reader.line_num, cells) for cells in reader)


def extent(cells: list[str]) -> int:
    """Up to the last filled cell: a title is padded on the right, an unnamed index on the left."""
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def find_header(text: str, column: str, name: str) -> tuple[Row, int]:
    """The first widest row that names the column, and the column's place in it."""
    if not text.strip():
        raise InputError(f"{name} is in an empty file. Export the table again.")
    rows = [row for delimiter in _DELIMITERS for row in _opening_rows(text, delimiter)]
    spelt = {cell for row in rows for cell in row.cells if cell.casefold() == column.casefold()}
    column = spelt.pop() if len(spelt) == 1 else column
    naming = [row for row in rows if column and column in row.cells]
    if not naming:
        raise InputError(f"{name} names no column. {_cure(_first_widest(rows))}")
    header = _first_widest(naming)
    if header.cells.count(column) > 1:
        raise InputError(f"{name} is ambiguous: two columns have that name. Rename one.")
    place = header.cells.index(column)
    _doubt(header, place, [row for row in rows if row.delimiter == header.delimiter], name)
    return header, place


def _opening_rows(text: str, delimiter: str) -> Iterator[Row]:
    try:
        for line, cells in islice(numbered_rows(text[: 1 << 20], delimiter), _OPENING_ROWS):
            yield Row(delimiter, line, list(map(clean, cells)))
    except csv.Error:  # quotes make no sense with this delimiter
        return


def _first_widest(rows: list[Row]) -> Row:
    return max(rows, key=lambda row: (extent(row.cells), -row.line), default=Row(",", 0, []))


def _all_numbers(row: Row) -> bool:
    return bool(row.cells) and all(map(is_number, row.cells))


def _cure(header: Row) -> str:
    choice = f"put one of {listing(header.cells)}."
    if _all_numbers(header):
        return f"If the file has no header, add a line of names. If it has, after # {choice}"
    return f"After #, {choice}"


def _doubt(header: Row, place: int, rows: list[Row], name: str) -> None:
    """A label may equal the name that was asked for, and its row is no header."""
    column = header.cells[place : place + 1]
    sharing = [row for row in rows if row != header and row.cells[place : place + 1] == column]
    rivals = [row for row in rows if row in sharing or extent(row.cells) >= extent(header.cells)]
    above = [row for row in rivals if row.line < header.line]
    repeats = any(row.line > header.line and row.cells != header.cells for row in sharing)
    if above and (repeats or any(map(is_number, header.cells))):
        raise InputError(
            f"{name}: line {header.line} has that name, but may be data under the header in line "
            f"{above[0].line}. {_cure(above[0])} Or remove the lines above the true header."
        )
    if _all_numbers(header):
        warn(
            f"{name}: line {header.line} is taken for the header, though it holds only numbers. "
            "If it is data, add a line of names above it."
        )
