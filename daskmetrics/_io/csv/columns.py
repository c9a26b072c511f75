"""Columns of a text table, as `labels.csv#cluster`."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._io.column_names import check_columns
from daskmetrics._io.csv.header import Opening, read_opening
from daskmetrics._io.csv.ids import csv_ids
from daskmetrics._io.csv.labels import BARE_GAP, MISSING, clean, is_number, read_cells
from daskmetrics._io.csv.rows import Rows
from daskmetrics._io.files import Location, RangedFile
from daskmetrics._io.memory import in_memory
from daskmetrics._io.row_ids import Origin
from daskmetrics._io.source import Coded, Purpose, Source
from daskmetrics._io.values import as_features, as_labels
from daskmetrics._io.versions import identity, pin
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError, LimitError

MAX_BYTES = 2**34


def open_csv(location: Location, asked: str, purpose: Purpose) -> Source:
    name = f"{location}#{asked}".rstrip("#")
    version = pin(location, [location])
    with location.failures(f"read {location}"):
        stored = RangedFile.of(location)
        if (Path(location.url).stat().st_size if location.is_local else stored.size) > MAX_BYTES:
            raise LimitError(f"{location} is over 16 GiB. Store it as Parquet or Zarr.")
        try:
            opening = read_opening(stored, clean(asked), name)
            check_columns(opening.columns, opening.header, purpose, name)
            rows = Rows(stored, opening, name)
            values = (_labels if purpose == "labels" else _features)(rows, opening, name)
        except (UnicodeDecodeError, pa.ArrowInvalid) as error:
            if "utf8" not in str(error).lower().replace("-", ""):
                raise
            raise InputError(f"{location} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    version.check()
    ids = partial(csv_ids, rows, opening, version)
    return in_memory(values, name, origin=Origin(identity(location), ids))


def _labels(rows: Rows, opening: Opening, name: str) -> Coded:
    with ThreadPoolExecutor(1) as coder:  # while the next batch is parsed
        parts = list(coder.map(lambda batch: batch[0].dictionary_encode(), rows))
    kind = pa.dictionary(pa.int32(), pa.string())
    coded = pa.chunked_array(parts, kind).combine_chunks()
    codes, cells = coded.indices.to_numpy(), coded.dictionary
    if pc.all(pc.match_substring_regex(cells, r"^(0|-?[1-9]\d{0,17})$")).as_py():
        return Coded(codes, as_labels(cells.cast(pa.int64()).to_numpy(), name))
    cleaned = list(map(clean, written := cells.to_pylist()))
    distinct = list(dict.fromkeys(cleaned))
    if opening.quotes_text:
        _check_spaces(written, name)
    elif BARE_GAP in distinct and _are_codes(distinct) and rows.holds_bare("NA"):
        raise InputError(
            f"{name} holds NA among other short codes, in a file that quotes no text, so it may be "
            'a label or a missing one. Write "NA" in quotes for a label, or leave the cell empty.'
        )
    labels = dict(zip(distinct, read_cells(distinct, name), strict=True))
    return Coded(codes, as_labels(np.array([labels[cell] for cell in cleaned], object), name))


def _are_codes(labels: list[str]) -> bool:
    """Whether most labels are short codes, among which NA may be Namibia or North America."""
    filled = [label for label in labels if label not in ("", BARE_GAP, "NA")]
    codes = [label for label in filled if re.fullmatch("[A-Z]{2,5}", label)]
    return "NA" not in labels and len(codes) > len(filled) / 2


def _check_spaces(cells: list[str], name: str) -> None:
    """Spaces are padding, unless a writer took care to put them within quotes."""
    spellings: dict[str, str] = {}
    for cell in cells:
        label = cell.strip(" ")
        if (first := spellings.setdefault(label, cell)) != cell and label and not is_number(label):
            raise InputError(
                f"{name} holds both {first!r} and {cell!r}, which may or may not be one label. "
                "Spell them alike or, to keep them apart, save the table as Parquet."
            )


def _features(rows: Rows, opening: Opening, name: str) -> Array:
    marks = {title: set[str]() for title in opening.columns}
    parts = [
        np.stack([_numbers(c, title, marks[title], opening, name) for title, c in columns], axis=1)
        for columns in (zip(opening.columns, batch, strict=True) for batch in rows)
    ]
    return np.concatenate([np.empty((0, len(marks))), *parts])


def _numbers(cells: Any, title: str, marks: set[str], opening: Opening, name: str) -> Array:
    """`marks` gathers the decimal marks that the column has used."""
    cells = pc.utf8_trim_whitespace(cells)
    marks |= {mark for mark in ".," if pc.any(pc.match_substring(cells, mark)).as_py()}
    if "," in marks and ("." in marks or opening.delimiter == ","):
        raise InputError(
            f"{name}: the commas in {title!r} may mark decimals or thousands. Save plain numbers."
        )
    cells = pc.replace_substring(cells, ",", ".") if "," in marks else cells
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        gaps = pc.is_in(pc.utf8_lower(cells), pa.array([*MISSING, "", BARE_GAP]))
        cells = pc.if_else(gaps, None, cells)
        if text := next((c for c in cells.to_pylist() if c and not _is_float(c)), None):
            raise InputError(
                f"{name}: {title!r} holds {text!r}, but features are numbers. Name only such "
                "columns, and remove any row of units or totals."
            ) from None
        numbers = cells.cast(pa.float64())
    values: Array = numbers.to_numpy(zero_copy_only=False)
    whole = [
        int(c) for c in cells.filter(abs(values) >= 2**53).to_pylist() if c.lstrip("+-").isdigit()
    ]
    # This refuses those that a float would round.
    as_features(np.array(whole, object), name, keep_sparse=False)
    return values


def _is_float(cell: str) -> bool:
    try:
        pa.scalar(cell).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True
