"""Rows of a text table that describe the others: totals, and units under the header."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._io.csv.labels import BARE_GAP, MISSING, clean, is_number
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError

Batch = list[Any]
"""The text of every column, for some rows."""
Records = Callable[[], Iterator[Batch]]

_TOTAL = r"(?i)^\s*((.* |sub-?)?totals?|sum)\b\s*([:(].*)?$"
_SUMMARY = re.compile(r"all|overall|mean|average|median|count|totals? .*", re.IGNORECASE)
_UNIT = re.compile(r"\[.*\]|\(.*\)|-")
_NEIGHBOURS = 50


def without_notes(records: Records, name: str) -> Iterator[Batch]:
    """Leaves out what is surely no record, and refuses what may be none.

    A row that looks odd beside its neighbours is judged by another reading of all the others.
    """
    batches, judge = records(), partial(_is_note, records, name)
    held, start, met_total = _opening(batches), 0, False
    if not held:
        return
    if (_may_be_units(held) or _named_total(held)[0]) and judge(_cells(held, 0), 0, "first"):
        held, start = [column[1:] for column in held], 1
    for batch in chain(batches, [None]):
        if batch is not None:
            held = [pa.concat_arrays(both) for both in zip(held, batch, strict=True)]
        # The last rows wait, since only the end of the file shows which they are.
        n_ready = max(0, len(held[0]) - (1 if batch is None else _NEIGHBOURS))
        totals = [int(row) for row in np.flatnonzero(_named_total(held)[:n_ready]) if start + row]
        if totals and not met_total:
            met_total = True
            judge(_cells(held, totals[0]), start + totals[0], "middle")
        if batch is None:
            is_note = _may_be_total(held) and judge(_cells(held, -1), start + n_ready, "last")
            yield [column[:-1] for column in held] if is_note else held
        else:
            yield [column[:n_ready] for column in held]
            held, start = [column[n_ready:] for column in held], start + n_ready


def _opening(batches: Iterator[Batch]) -> Batch:
    parts: list[Batch] = []
    while sum(len(part[0]) for part in parts) < _NEIGHBOURS and (batch := next(batches, None)):
        parts.append(batch)
    columns = [pa.concat_arrays(column) for column in zip(*parts, strict=True)]
    return columns if columns and len(columns[0]) else []


def _cells(batch: Batch, row: int) -> list[str]:
    return [clean(column[row].as_py()) for column in batch]


def _named_total(batch: Batch) -> Array:
    """Which rows have a word such as "Total" in their first filled cell."""
    first = batch[0]
    for column in batch[1:]:
        if not pc.any(empty := pc.equal(first, "")).as_py():
            break
        first = pc.if_else(empty, column, first)
    if not _may_name_total(first.buffers()[2] or b""):
        return np.zeros(len(first), bool)
    named: Array = pc.match_substring_regex(first, _TOTAL).to_numpy(zero_copy_only=False)
    return named


def _may_name_total(content: Any) -> bool:
    """Looking at the bytes is far quicker than the pattern, most of all if they hold no letter."""
    if np.frombuffer(content, np.uint8).max(initial=0) < ord("A"):
        return False
    lowered = bytes(content).lower()
    return b"total" in lowered or b"sum" in lowered


def _is_gap(cell: str) -> bool:
    return cell.lower() in MISSING or cell in ("", BARE_GAP)


def _value(cell: str) -> float:
    return float(cell.replace(",", ".")) if is_number(cell) else np.nan


def _may_be_units(batch: Batch) -> bool:
    top = _cells(batch, 0)
    if len(batch[0]) < 3 or any(map(is_number, top)):
        return False
    return any(
        _UNIT.fullmatch(cell) or (not _is_gap(cell) and not np.isnan(_values(c[1:9])).all())
        for cell, c in zip(top, batch, strict=True)
    )


def _may_be_total(batch: Batch) -> bool:
    if len(batch[0]) < 2:
        return False
    cells = _cells(batch, -1)
    if _is_named(cells):
        return True
    return len(batch[0]) > 10 and any(
        is_number(cell) and abs(_value(cell)) > 3 * _greatest(_values(c[-_NEIGHBOURS:][:-1]))
        for cell, c in zip(cells, batch, strict=True)
    )


def _is_named(cells: list[str]) -> bool:
    word = next(filter(None, cells), "")
    return bool(re.match(_TOTAL, word) or _SUMMARY.fullmatch(word))


def _values(column: Any) -> Array:
    """The column as numbers, with NaN where a cell is no number."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(column), ",", ".")
    numeric = pc.match_substring_regex(cells, r"^-?\d+(\.\d+)?([eE][+-]?\d\d?)?$")
    values: Array = pc.if_else(numeric, cells, "nan").cast(pa.float64()).to_numpy()
    return values


def _greatest(values: Array) -> float:
    return float(np.nanmax(abs(values), initial=0))


@dataclass
class _Column:
    """One cell of an odd row, and how it compares with the rest of its column."""

    cell: str
    n_equal: int = -1
    n_numbers: int = 0
    n_texts: int = 0
    n_units: int = 0
    greatest: float = 0
    """The greatest magnitude in the rows that are not named as totals."""
    sum_above: float = 0
    sum_below: float = 0

    def add(self, column: Any, places: Array, is_total: Array) -> None:
        """`places` counts rows from the odd one."""
        column, values = pc.utf8_trim_whitespace(column), _values(column)
        self.n_equal += pc.sum(pc.equal(column, self.cell), min_count=0).as_py()
        texts = column.filter(np.isnan(values) & (places != 0))
        gaps = pc.is_in(pc.utf8_lower(texts), pa.array([*MISSING, "", BARE_GAP]))
        self.n_texts += len(texts) - gaps.true_count
        self.n_units += pc.match_substring_regex(texts, f"^({_UNIT.pattern})$").true_count
        self.n_numbers += int((~np.isnan(values) & (places != 0)).sum())
        self.greatest = max(self.greatest, _greatest(values[~is_total & (places != 0)]))
        self.sum_above += float(np.nansum(values[places < 0]))
        self.sum_below += float(np.nansum(values[places > 0]))

    @property
    def recurs(self) -> bool:
        return self.n_equal > 0

    @property
    def is_fraction(self) -> bool:
        return is_number(self.cell) and not _value(self.cell).is_integer()

    def is_sum(self, of_below: bool, margin: float) -> bool:
        """Small whole numbers are sums by chance, so one must exceed the others by `margin`."""
        value, total = _value(self.cell), self.sum_below if of_below else self.sum_above
        stands_out = self.is_fraction or abs(value) > margin * self.greatest
        is_close = abs(value - total) <= (1e-6 * abs(total) if self.is_fraction else 1e-6)
        return is_close and stands_out and self.n_numbers > 2 and not self.recurs


def _compare(records: Records, cells: list[str], row: int) -> list[_Column]:
    columns, start = list(map(_Column, cells)), 0
    for batch in records():
        places, is_total = np.arange(len(batch[0])) + (start - row), _named_total(batch)
        for column, values in zip(columns, batch, strict=True):
            column.add(values, places, is_total)
        start += len(places)
    return columns


def _is_note(records: Records, name: str, cells: list[str], row: int, place: str) -> bool:
    columns = _compare(records, cells, row)
    if place == "first" and not _is_named(cells):
        kind, verdict = "a row of units, or a header", _are_units(columns)
    else:
        kind, verdict = "a total", _is_total(columns, place)
    if verdict is None:
        shown = ", ".join(cells[:8]).replace(BARE_GAP, "NA")
        raise InputError(
            f"{name}: the row {shown!r} looks like {kind}. Remove it or, if it is a record, move "
            "it to another place in the file or save the table as Parquet."
        )
    return verdict


def _are_units(columns: list[_Column]) -> bool | None:
    """Whether the odd row holds units, or None if that is in doubt."""
    filled = [column for column in columns if not _is_gap(column.cell)]
    units = [c for c in filled if _UNIT.fullmatch(c.cell) and not c.n_units]
    if len(columns) > 1 and units and len(units) == len(filled):
        return True
    over_numbers = any(c.n_numbers > 1 and not c.n_texts for c in filled)
    return None if over_numbers or len(units) > 1 else False


def _is_total(columns: list[_Column], place: str) -> bool | None:
    """Whether the odd row is a total, or None if that is in doubt."""
    named = _is_named([column.cell for column in columns])
    word = next((column for column in columns if column.cell), columns[0])
    others = [column for column in columns if column is not word]
    if not named:
        return None if any(c.is_sum(of_below=False, margin=3) for c in columns) else False
    if any(c.is_sum(of_below=place == "first", margin=1) for c in others):
        return True if place != "middle" and not word.recurs else None
    if word.recurs or place == "middle" or not (others or re.search(r"\d", word.cell)):
        return False
    # A record has labels that other rows have too. Its measurements are its own.
    labels = [column for column in others if not column.is_fraction]
    return False if labels and all(column.recurs for column in labels) else None
