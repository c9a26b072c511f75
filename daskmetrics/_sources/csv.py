"""A label column of a small text table, as `labels.csv#cluster`."""

import csv
import re
from collections.abc import Iterator

import numpy as np

from daskmetrics._files import Location
from daskmetrics._sources.base import Coded, Source
from daskmetrics._sources.csv_header import extent, find_header, numbered_rows
from daskmetrics._sources.csv_labels import clean, read_cells
from daskmetrics._sources.memory import in_memory
from daskmetrics._sources.values import as_labels
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError, LimitError

MAX_BYTES = 2**30
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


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


def _cells(text: str, column: str, name: str) -> Iterator[str | None]:
    """The column's cells, with None for the blank lines of a one-column table."""
    (delimiter, header_line, header), place = find_header(text, column, name)
    line, column, named = header_line, header[place], extent(header)
    last: tuple[int, list[str]] | None = None
    try:
        for line, row in numbered_rows(text, delimiter):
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
