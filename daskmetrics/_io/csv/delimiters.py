"""The first lines of a text table, cut into cells by each delimiter that it may have."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from daskmetrics._io.csv.labels import MISSING, clean, is_number
from daskmetrics.errors import InputError

DELIMITERS = ",;\t|"
_OPENING_ROWS, _JUDGED_ROWS = 50, 20


class Row(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    return ((reader.line_num, cells) for cells in reader)


def extent(cells: list[str]) -> int:
    """Count up to the last filled cell. Titles are padded on the right, an index on the left."""
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    with suppress(csv.Error):  # quotes make no sense with this delimiter
        for line, cells in islice(split_rows(lines, delimiter), _OPENING_ROWS):
            yield Row(delimiter, line, list(map(clean, cells)))


def opening_rows(lines: list[str], asked: str, name: str) -> list[Row]:
    """Spaces part cells only between numbers or quoted texts, since labels have spaces too."""
    delimiters = "\t,;|" if ".tsv" in name.lower() else DELIMITERS  # the first wins a tie
    rows = [row for delimiter in delimiters for row in _rows(lines, delimiter)]
    spaced = list(_rows((line.strip(" \r\n").removeprefix("# ") for line in lines), " "))
    first, *below = [row for row in spaced if row.cells] or [Row(" ", 0, [])]
    if len(numeric := _numeric_columns(data := below[-_JUDGED_ROWS:] or [first])) < 2:
        return rows
    if not all(numeric) and any(len(row.cells) > 1 for row in rows if row.line == data[-1].line):
        return rows
    if has_row_names(first, below) and (numeric[-1] or repeat_beside_names(below)):
        return spaced
    if '"' in lines[first.line - 1] and '"' in lines[data[-1].line - 1]:
        return spaced
    if any([asked.casefold()] == [*map(str.casefold, row.cells)] for row in rows):
        return rows
    return spaced if (any(numeric) if asked else all(numeric)) else rows


def _numeric_columns(rows: list[Row]) -> list[bool]:
    """Which columns hold numbers. Rows of different widths have no columns."""
    if len({len(row.cells) for row in rows}) != 1:
        return []
    columns = zip(*(row.cells for row in rows), strict=True)
    return [all(is_number(cell) or cell.lower() in MISSING for cell in cells) for cells in columns]


def has_row_names(header: Row, below: list[Row]) -> bool:
    """R gives the column of row names no heading, so each row has one cell more."""
    names = {row.cells[0] for row in below} - {""}
    are_wider = {len(row.cells) for row in below} == {len(header.cells) + 1}
    return are_wider and len(names) == len(below) and any(row.cells[-1] for row in below)


def repeat_beside_names(rows: list[Row]) -> bool:
    """Whether the last cells repeat as labels do, in too many rows for that to be chance."""
    return len(rows) >= _JUDGED_ROWS and len({row.cells[-1] for row in rows}) < len(rows) * 0.9


def may_hide_commas(rows: list[Row], lines: list[str]) -> bool:
    """Whether a comma in each row may be part of a cell, as in 0,5 or in Doe, J."""
    are_digits = [all(map(str.isdigit, c)) for c in zip(*(r.cells for r in rows), strict=True)]
    return any(map(all, pairwise(are_digits))) or all(", " in lines[r.line - 1] for r in rows)


def first_data_row(rows: list[Row], start: int, may_be_one_label: bool, name: str) -> Row:
    """The first row below some lines, in a file that has no header to show its delimiter."""
    by_delimiter: dict[str, list[Row]] = {}
    for row in rows:
        if row.line > start and any(row.cells):
            by_delimiter.setdefault(row.delimiter, []).append(row)
    if not by_delimiter:
        raise InputError(f"{name} has no rows. Export the table again.")
    found = _delimiters(by_delimiter, name)
    first, *others = by_delimiter[found[0]]
    may_be_words = found == [" "] and may_be_one_label and not all(_numeric_columns([first]))
    if len(found) > 1 or may_be_words:
        raise InputError(
            f"{name}: it is unclear whether {' or '.join(map(repr, found))} parts the cells of "
            f"line {first.line}. Add a line of names above it, or save it with tabs."
        )
    if others and extent(first.cells) == 1 < min(extent(row.cells) for row in others):
        raise InputError(
            f"{name}: line {first.line} has one cell, so it may be a title or a row. Remove it, or "
            "add a line of names above the rows."
        )
    return first


def _delimiters(by_delimiter: dict[str, list[Row]], name: str) -> list[str]:
    """Those that cut every row alike. Ids often hold bars, and numbers commas."""
    widths = {mark: {len(row.cells) for row in own} for mark, own in by_delimiter.items()}
    parting = [mark for mark in widths if max(widths[mark]) > 1]
    if "\t" in parting:
        return ["\t"]
    parting = [mark for mark in parting if mark != "|" or ".tsv" not in name.lower()]
    even = [mark for mark in parting if len(widths[mark]) == 1]
    if len(even) > 1 and not any(map(_has_other_commas, by_delimiter[even[-1]])):
        even = [mark for mark in even if mark != ","]
    return even or (parting or list(widths))[:1]


def _has_other_commas(row: Row) -> bool:
    return any("," in cell and not is_number(cell) for cell in row.cells)
