"""A column of a text table's cells as labels or numbers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._core.labels import Labels
from daskmetrics._io.csv.labels import BARE_GAP, MISSING, Kind, as_kind, clean, is_number, kind_of
from daskmetrics._io.csv.rows import Rows
from daskmetrics._io.values import as_features, as_labels
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


def _are_plain_integers(cells: Any) -> bool:
    return bool(
        pc.all(pc.match_substring_regex(cells, r"^(0|-?[1-9]\d{0,17})$"), min_count=0).as_py()
    )


def label_kind(cells: Any, tables: Sequence[Rows], name: str) -> Kind:
    """`cells` are the distinct ones of a column, in all the files that have it."""
    if _are_plain_integers(cells):
        return "whole"
    distinct = list(dict.fromkeys(map(clean, written := cells.to_pylist())))
    if tables[0].opening.quotes_text:
        _check_spaces(written, name)
    elif BARE_GAP in distinct and _are_codes(distinct) and any(t.holds_bare("NA") for t in tables):
        raise InputError(
            f"{name} holds NA among other short codes, in a file that quotes no text, so it may be "
            'a label or a missing one. Write "NA" in quotes for a label, or leave the cell empty.'
        )
    return kind_of(distinct, name)


def to_labels(cells: Any, kind: Kind, name: str) -> Labels:
    if kind == "whole" and _are_plain_integers(cells):
        return as_labels(cells.cast(pa.int64()).to_numpy(), name)
    return as_labels(np.array(as_kind(list(map(clean, cells.to_pylist())), kind), object), name)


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


def check_marks(cells: Any, title: str, marks: set[str], delimiter: str, name: str) -> None:
    """`marks` gathers the decimal marks that a column of features has used."""
    marks |= {mark for mark in ".," if pc.any(pc.match_substring(cells, mark)).as_py()}
    if "," in marks and ("." in marks or delimiter == ","):
        raise InputError(
            f"{name}: the commas in {title!r} may mark decimals or thousands. Save plain numbers."
        )


def to_numbers(cells: Any, title: str, name: str) -> Array:
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), ",", ".")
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
