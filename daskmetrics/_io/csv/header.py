"""Which line of a text table is its header, and which delimiter it has."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from statistics import mode
from typing import NamedTuple

from daskmetrics._io.column_names import match_columns
from daskmetrics._io.csv.labels import clean, is_number
from daskmetrics._io.files import RangedFile
from daskmetrics._io.source import listing
from daskmetrics.errors import InputError

_DELIMITERS = ",;\t|"
_OPENING_ROWS, _OPENING_LINES = 50, 500


class Row(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]


class Opening(NamedTuple):
    delimiter: str
    line: int
    header: list[str]
    columns: list[str]
    """The columns that were asked for."""
    n_bytes: int
    """The length of the file up to the end of the header."""
    width: int
    """The number of cells in most rows, which may end in delimiters that the header lacks."""
    has_rows: bool
    quotes_text: bool
    """Whether its writer quotes all text, as R does, to judge by the header."""


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    return ((reader.line_num, cells) for cells in reader)


def extent(cells: list[str]) -> int:
    """Count up to the last filled cell. Titles are padded on the right, an index on the left."""
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def read_opening(stored: RangedFile, asked: str, name: str) -> Opening:
    """The header is the first widest row that names the columns."""
    with stored.stream() as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        lines = list(islice(text, _OPENING_LINES))
    bare = [line.removeprefix("\ufeff") for line in lines]
    if not "".join(bare).strip():
        raise InputError(f"{name} is in an empty file. Export the table again.")
    delimiters = "\t,;|" if ".tsv" in name.lower() else _DELIMITERS  # the first wins a tie
    rows = [row for delimiter in delimiters for row in _opening_rows(bare, delimiter)]
    if not asked or "*" in asked:  # no name shows the header, so it fits the rows below it
        fitting = [
            d
            for d in _DELIMITERS
            if len({len(r.cells) for r in rows if r.delimiter == d and r.cells}) == 1
        ]
        rows = [row for row in rows if row.delimiter in fitting] or rows
    cells, widest = {cell for row in rows for cell in row.cells}, _first_widest(rows)
    asked = _as_spelt(asked, cells) or ",".join(_as_spelt(p, cells) or p for p in asked.split(","))
    candidates = rows
    if not asked:
        candidates = [] if _all_numbers(widest) else [widest]
    header = _first_widest([row for row in candidates if match_columns(asked, row.cells)])
    if not (columns := match_columns(asked, header.cells)):
        raise InputError(f"{name} names no column. {_advice(widest)}")
    rows = [row for row in rows if row.delimiter == header.delimiter]
    _check_no_rival_header(header, header.cells.index(columns[0]), rows, name)
    below = [row for row in rows if row.line > header.line and any(row.cells)]
    _check_not_data(header, below, name)
    shapes = {re.sub(r"\d+", "0", row.cells[-1]) for row in below}
    if not asked and re.sub(r"\d+", "0", columns[0]) in shapes:
        raise InputError(
            f"{name}: {columns[0]!r} may be the header or the first label. If it is a label, add a "
            f"line above it. If it is the header, add #{columns[0]} to the path."
        )
    width = max(extent(header.cells), mode(len(row.cells) for row in (*below, header)))
    n_bytes, has_rows = len("".join(lines[: header.line]).encode()), len(lines) > header.line
    quotes_text = bare[header.line - 1].rstrip().endswith('"')
    return Opening(
        delimiter=header.delimiter,
        line=header.line,
        header=header.cells,
        columns=columns,
        n_bytes=n_bytes,
        width=width,
        has_rows=has_rows,
        quotes_text=quotes_text,
    )


def _as_spelt(asked: str, cells: set[str]) -> str | None:
    """People type a name in any case."""
    spelt = [cell for cell in cells if cell.casefold() == asked.strip().casefold()]
    return spelt[0] if len(spelt) == 1 else None


def _opening_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    with suppress(csv.Error):  # quotes make no sense with this delimiter
        for line, cells in islice(split_rows(lines, delimiter), _OPENING_ROWS):
            yield Row(delimiter, line, list(map(clean, cells)))


def _check_not_data(header: Row, below: list[Row], name: str) -> None:
    """Columns may be named by numbers, as by k, if those are unlike the values below them."""
    if not _all_numbers(header):
        return
    columns = zip(*(row.cells for row in (header, *below)), strict=False)
    if any(_could_be_among(top, list(filter(is_number, rest))) for top, *rest in columns):
        raise InputError(
            f"{name}: line {header.line} holds only numbers, so it may be the header or data. If "
            "it is data, add a line of names above it. Otherwise put a letter in a name."
        )


def _could_be_among(cell: str, numbers: list[str]) -> bool:
    alike = [n for n in numbers if n.lstrip("+-").isdigit() == cell.lstrip("+-").isdigit()]
    return any(float(cell.replace(",", ".")) <= float(n.replace(",", ".")) for n in alike)


def _first_widest(rows: list[Row]) -> Row:
    return max(rows, key=lambda row: (extent(row.cells), -row.line), default=Row(",", 0, []))


def _all_numbers(row: Row) -> bool:
    return bool(row.cells) and all(map(is_number, row.cells))


def _advice(header: Row) -> str:
    choice = f"put one of {listing(header.cells)}."
    if _all_numbers(header):
        return f"If the file has no header, add a line of names. If it has, after # {choice}"
    return f"After #, {choice}"


def _check_no_rival_header(header: Row, place: int, rows: list[Row], name: str) -> None:
    """A label may equal the name that was asked for, and its row is no header."""
    column = header.cells[place : place + 1]
    sharing = [row for row in rows if row != header and row.cells[place : place + 1] == column]
    rivals = [row for row in rows if row in sharing or extent(row.cells) >= extent(header.cells)]
    above = [row for row in rivals if row.line < header.line]
    repeats = any(row.line > header.line and row.cells != header.cells for row in sharing)
    if above and (repeats or any(map(is_number, header.cells))):
        raise InputError(
            f"{name}: line {header.line} has that name, but may be data under the header in line "
            f"{above[0].line}. {_advice(above[0])} Or remove the lines above the true header."
        )
