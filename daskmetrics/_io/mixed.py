"""Tables whose columns hold numbers, text, categories and bools, as one matrix of floats.

A category becomes a whole number that follows from its label alone, so that blocks need not agree
on a list of them. Gaps become NaN.
"""

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.features import dense
from daskmetrics._core.schema import FEATURES
from daskmetrics._io import frames
from daskmetrics._io.csv.labels import is_number
from daskmetrics._io.files import StorageOptions
from daskmetrics._io.opening import open_source
from daskmetrics._io.path_lists import is_path_list
from daskmetrics._io.paths import TableColumns, table_columns
from daskmetrics._io.source import Absent, Piece, Purpose, Region, Source
from daskmetrics._io.values import as_features, as_labels
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError

_LOOKED_AT = 2000  # rows
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d?/\d\d?/\d\d)([T ].*)?")
_TIMES = re.compile("date|time|duration|period", re.IGNORECASE)
_AMOUNT = re.compile(r"[-+]?[$€£¥]? ?-?\d[\d., ]*[%$€£¥]?")


@dataclass(kw_only=True, repr=False)
class MixedTable(Source):
    parts: Sequence[Source]
    are_categories: Sequence[bool]

    @classmethod
    def of(cls, name: str, parts: Mapping[str, Source], are_categories: Sequence[bool]) -> Source:
        first, *_ = sources = list(parts.values())
        for title, part in parts.items():
            if part.shape[1:] not in ((), (1,)):
                raise InputError(
                    f"The column {title!r} of {name} holds lists. Beside text or categories, give "
                    "each number a column of its own."
                )
        chunk_rows = max(part.chunks[0] if part.chunks else 0 for part in sources)
        places = np.flatnonzero(are_categories).tolist()
        return cls(
            name=name,
            shape=(first.shape[0], len(parts)),
            dtype=np.dtype(np.float64),
            chunks=(chunk_rows, len(parts)) if chunk_rows else None,
            in_process=any(part.in_process for part in sources),
            columns=tuple(parts),
            origin=first.origin,
            categorical={place: partial(sources.__getitem__, place) for place in places},
            parts=sources,
            are_categories=are_categories,
        )

    def read(self, region: Region, absent: Absent) -> Piece:
        rows, places = region[0], range(len(self.parts))[region[1]]
        columns = np.empty((len(places), rows.stop - rows.start))
        for column, place in zip(columns, places, strict=True):
            piece, name = self.parts[place].read_rows((rows,), absent), self.parts[place].name
            if self.are_categories[place]:
                column[:] = _codes(piece, name)
            else:
                column[:] = dense(as_features(piece, name, keep_sparse=False)).ravel()
        return columns.T

    def fingerprint(self) -> str | None:
        return self.parts[0].fingerprint()

    def marks(self) -> list[str | None]:
        return self.parts[0].marks()

    def paths(self) -> list[str]:
        return [self.name, *self.parts[0].paths()]


def _codes(piece: Piece, name: str) -> Array:
    """Two of a million categories share their 53 bits in one case of 18,000."""
    labels = as_labels(piece, name).coded()
    texts = (str(label).encode(errors="surrogatepass") for label in labels.names.tolist())
    codes = [
        int.from_bytes(hashlib.blake2b(t, digest_size=8).digest()) >> 11 if t else np.nan
        for t in texts
    ]
    return np.array([*codes, np.nan], np.float64)[labels.keys]


def open_features(data: Any, options: StorageOptions, mixed: bool) -> Source:
    """`mixed` says whether a table may have columns that are no numbers."""
    if mixed and (isinstance(data, str | os.PathLike) or is_path_list(data)):
        return _from_files(data, options)
    data = frames.collected(data)
    if mixed:
        _check_frame(data)
        if any(are_categories := frames.are_categories(data)):
            return _from_frame(data, are_categories)
    source = open_source(data, FEATURES, "features", options)
    return replace(source, columns=tuple(map(str, frames.column_names(data))) or source.columns)


def _check_frame(frame: Any) -> None:
    for place, (name, kind) in enumerate(frames.column_types(frame)):
        if _TIMES.match(str(kind)):
            raise _dates(name)
        _check_texts(name, frames.first_texts(frame, place, _LOOKED_AT))


def _from_frame(frame: Any, are_categories: list[bool]) -> Source:
    names = frames.column_names(frame)
    if len(set(map(str, names))) < len(names):
        raise InputError("X has two columns of one name. Rename one.")

    def column(place: int) -> Source:
        purpose: Purpose = "labels" if are_categories[place] else "features"
        return open_source(frame[names[place]], f"The column {names[place]!r} of X", purpose)

    if not hasattr(frame, "map_partitions"):
        parts = {str(name): column(place) for place, name in enumerate(names)}
        return MixedTable.of(FEATURES, parts, are_categories)
    array = frame.map_partitions(_encoded, are_categories, meta=np.empty((0, len(names))))
    return replace(
        open_source(array, FEATURES, "features"),
        columns=tuple(map(str, names)),
        categorical={at: partial(column, at) for at in np.flatnonzero(are_categories).tolist()},
    )


def _encoded(partition: Any, are_categories: list[bool]) -> Array:
    rows = _from_frame(partition, are_categories).read_rows((slice(0, len(partition)),), Absent())
    return np.ascontiguousarray(rows)


def _from_files(paths: Any, options: StorageOptions) -> Source:
    """A column is one of categories if it cannot be read as numbers."""
    try:
        return _tried(open_source(paths, FEATURES, "features", options))
    except InputError:
        if (table := table_columns(paths, options)) is None:
            raise
    opened = {name: _numbers_or_categories(table, name) for name in table.names}
    parts = {name: source for name, (source, _) in opened.items()}
    source = MixedTable.of(table.name, parts, [is_category for _, is_category in opened.values()])
    return replace(source, sibling=lambda name: table.open(name, "labels"))


def _first_values(source: Source, are_gaps: Callable[[Piece], Array]) -> Piece:
    """Its first rows or, while some column has only gaps, rows from ever further on."""
    (n, *_), start, unseen = source.shape, 0, np.array(True)
    while True:
        piece = source.read_rows((slice(start, min(start + _LOOKED_AT, n)),), Absent())
        unseen = unseen & are_gaps(piece).all(axis=0)
        if start + _LOOKED_AT >= n or not unseen.any():
            return piece
        start = min(2 * start + _LOOKED_AT, n - _LOOKED_AT)


def _tried(source: Source) -> Source:
    """Text in parts is parsed only as it is read."""
    if source.columns and source.shape[0]:
        _first_values(source, lambda own: np.isnan(dense(as_features(own, source.name, False))))
    return source


def _numbers_or_categories(table: TableColumns, name: str) -> tuple[Source, bool]:
    try:
        return _tried(table.open(name, "features")), False
    except InputError as error:
        fault = error
    try:
        source = table.open(name, "labels")
        piece = _first_values(source, lambda own: as_labels(own, source.name).gaps)
        labels = as_labels(piece, source.name)
    except InputError as error:
        raise (fault if table.is_text else error) from None
    if not source.categories:
        texts = list(map(str, labels.take(np.flatnonzero(~labels.gaps)).in_order()))
        # The word among its numbers may come after the rows that were looked at.
        if table.is_text and 2 * sum(map(is_number, texts)) > len(texts):
            raise InputError(f"{fault} If that column holds categories, put a letter before each.")
        _check_texts(name, texts)
    return source, True


def _check_texts(name: Any, texts: Sequence[str]) -> None:
    """Dates and amounts must not count as categories. Plain digits are codes, as postcodes are."""
    if 2 * sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts):
        raise _dates(name)
    amounts = [text for text in texts if _AMOUNT.fullmatch(text)]
    odd = next((text for text in texts if not text.isdigit()), None)
    if odd is not None and 2 * len(amounts) > len(texts):
        raise InputError(
            f"The column {name!r} of X holds text, such as {odd!r}, but looks like amounts. "
            "Convert it to numbers or, if it holds categories, store it as a categorical."
        )


def _dates(name: Any) -> InputError:
    return InputError(
        f"The column {name!r} of X holds dates or times. Convert them to numbers, such as days, "
        "or leave it out."
    )
