"""Which line of a text table is its header, if any, and which columns are asked for."""

import io
import re
from itertools import islice, takewhile
from statistics import mode
from typing import NamedTuple, Self

from daskmetrics._io.column_names import is_by_place, match_columns
from daskmetrics._io.csv.delimiters import (
    DELIMITERS,
    Row,
    extent,
    first_data_row,
    has_row_names,
    may_hide_commas,
    opening_rows,
    repeat_beside_names,
)
from daskmetrics._io.csv.labels import clean, is_number
from daskmetrics._io.files import RangedFile
from daskmetrics._io.source import listing
from daskmetrics.errors import InputError

_OPENING_LINES = 500


class Opening(NamedTuple):
    delimiter: str
    line: int
    """The number of lines above the rows."""
    header: list[str]
    n_bytes: int
    """The length of those lines."""
    width: int
    """The number of cells in most rows, which may end in delimiters that the header lacks."""
    has_rows: bool
    quotes_text: bool
    """Whether its writer quotes all text, as R does, to judge by the header."""
    columns: list[str]
    """The titles that were asked for."""

    @property
    def titles(self) -> list[str]:
        """The header, with a name for a first column that has none, as pandas and R write ids."""
        spare = "@1" if "index" in self.header else "index"
        return [self.header[0] or spare, *self.header[1:]]

    def choose(self, asked: str, name: str) -> Self:
        asked = _spelt(clean(asked), set(self.header))
        names = self.titles if asked == "index" or "@" in asked else self.header
        if not (columns := match_columns(asked, names)):
            raise InputError(f"{name} names no column. After #, put one of {listing(self.titles)}.")
        return self._replace(columns=columns)


def read_opening(file: RangedFile, asked: str, name: str) -> Opening:
    """The columns that are `asked` for show where the header is. It chooses none yet."""
    with file.stream() as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
        lines = list(islice(text, _OPENING_LINES))
    bare, asked = [line.removeprefix("\ufeff") for line in lines], clean(asked)
    if not "".join(bare).strip():
        raise InputError(f"{name} is in an empty file. Export the table again.")
    rows = opening_rows(bare, asked, name)
    if is_by_place(asked) and asked.partition(",")[0] not in _first_widest(rows).cells:
        start = len(list(takewhile(lambda line: line.startswith("# "), bare)))  # NumPy's comments
        first = first_data_row(rows, start, asked == "@1" and '"' not in "".join(bare), name)
        header = Row(first.delimiter, start, [f"@{i + 1}" for i in range(len(first.cells))])
        _check_not_numbered(first, _below(first, rows), name)
        quotes_text = False
    else:
        header = _find_header(rows, asked, name)
        quotes_text = bare[header.line - 1].rstrip().endswith('"')
        header = _with_row_names(header, rows, bare, quotes_text)
    widths = (len(row.cells) for row in (*_below(header, rows), header))
    return Opening(
        delimiter=header.delimiter,
        line=header.line,
        header=header.cells,
        n_bytes=len("".join(lines[: header.line]).encode()),
        width=max(extent(header.cells), mode(widths)),
        has_rows=len(lines) > header.line,
        quotes_text=quotes_text,
        columns=[],
    )


def _below(header: Row, rows: list[Row]) -> list[Row]:
    alike = (row for row in rows if row.delimiter == header.delimiter)
    return [row for row in alike if row.line > header.line and any(row.cells)]


def _find_header(rows: list[Row], asked: str, name: str) -> Row:
    """It is the first widest row that names the columns."""
    if asked == "index" and not any(asked in map(str.casefold, row.cells) for row in rows):
        asked = "*"
    if not asked or "*" in asked:  # no name shows the header, so it fits the rows below it
        fitting = [
            d
            for d in DELIMITERS
            if len({len(r.cells) for r in rows if r.delimiter == d and r.cells}) == 1
        ]
        rows = [row for row in rows if row.delimiter in fitting] or rows
    asked, widest = _spelt(asked, {cell for row in rows for cell in row.cells}), _first_widest(rows)
    if widest.delimiter == " ":  # a row may be wider than its header, by R's row names
        widest = next(row for row in rows if len(row.cells) + 1 >= len(widest.cells))
    candidates = rows
    if not asked:
        candidates = [] if _all_numbers(widest) else [widest]
    matching = [row for row in candidates if match_columns(asked, row.cells)]
    header = _first_widest(matching[:1] if "*" in asked and widest.delimiter == " " else matching)
    if not (columns := match_columns(asked, header.cells)):
        raise InputError(f"{name} names no column. {_advice(widest)}")
    rows = [row for row in rows if row.delimiter == header.delimiter]
    _check_no_rival_header(header, header.cells.index(columns[0]), rows, name)
    _check_not_data(header, below := _below(header, rows), name)
    shapes = {re.sub(r"\d+", "0", row.cells[-1]) for row in below}
    if not asked and re.sub(r"\d+", "0", columns[0]) in shapes:
        raise InputError(
            f"{name}: {columns[0]!r} may be the header or the first label. If it is a label, add "
            f"#@1 to the path. If it is the header, add #{columns[0]}."
        )
    return header


def _with_row_names(header: Row, rows: list[Row], lines: list[str], quotes_text: bool) -> Row:
    """A header of one name is the same by any delimiter, and its labels may hold those."""
    for row in rows:
        if row[1:] == header[1:] and has_row_names(row, below := _below(row, rows)):
            is_plain = row.delimiter != "," or not may_hide_commas(below, lines)
            is_plain = is_plain if len(row.cells) > 1 else repeat_beside_names(below)
            if quotes_text or row.delimiter in "\t " or is_plain:
                return row._replace(cells=["", *row.cells])
    return header


def _spelt(asked: str, cells: set[str]) -> str:
    return _as_spelt(asked, cells) or ",".join(_as_spelt(p, cells) or p for p in asked.split(","))


def _as_spelt(asked: str, cells: set[str]) -> str | None:
    """People type a name in any case."""
    spelt = [cell for cell in cells if cell.casefold() == asked.strip().casefold()]
    return spelt[0] if len(spelt) == 1 else None


def _check_not_numbered(first: Row, below: list[Row], name: str) -> None:
    """pandas heads columns without names 0, 1 and so on. Above whole numbers, that may be a row."""
    cells = first.cells[1:] if not first.cells[0] else first.cells
    is_count = len(cells) > 1 and cells == list(map(str, range(len(cells))))
    if (
        is_count
        and below
        and not any(row.cells[-1].isdigit() and row.cells[0].isdigit() for row in below)
    ):
        raise InputError(
            f"{name}: line {first.line} counts the columns, so it is likely a header. Remove it, "
            "or put a letter in each name."
        )


def _check_not_data(header: Row, below: list[Row], name: str) -> None:
    """Columns may be named by numbers, as by k, if those are unlike the values below them."""
    if not _all_numbers(header):
        return
    columns = zip(*(row.cells for row in (header, *below)), strict=False)
    if any(_could_be_among(top, list(filter(is_number, rest))) for top, *rest in columns):
        raise InputError(
            f"{name}: line {header.line} holds only numbers, so it may be the header or data. If "
            "it is data, name columns by their places, as #@1. Otherwise put a letter in a name."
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
    return f"After #, {choice} If the file has no header, put a column's place, as #@1."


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
