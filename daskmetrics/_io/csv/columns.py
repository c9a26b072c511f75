"""Columns of a text table in one file, as `labels.csv#cluster`, which are read into memory."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from daskmetrics._io.column_names import check_columns
from daskmetrics._io.csv.cells import check_marks, label_kind, to_labels, to_numbers
from daskmetrics._io.csv.header import read_opening
from daskmetrics._io.csv.ids import csv_ids
from daskmetrics._io.csv.rows import Rows, as_utf8
from daskmetrics._io.files import RangedFile
from daskmetrics._io.memory import in_memory
from daskmetrics._io.row_ids import Origin
from daskmetrics._io.source import Coded, Purpose, Source
from daskmetrics._io.versions import identity, pin
from daskmetrics._kernels import Array
from daskmetrics.errors import LimitError

MAX_BYTES = 2**34


def open_csv(file: RangedFile, asked: str, purpose: Purpose, beside: str) -> Source:
    """`beside` names the columns that show where the header is."""
    location = file.location
    name, version = f"{location}#{asked}".rstrip("#"), pin(location, [location])
    with as_utf8(file):
        if (Path(location.url).stat().st_size if location.is_local else file.size) > MAX_BYTES:
            raise LimitError(f"{location} is over 16 GiB. Store it as Parquet or Zarr.")
        opening = read_opening(file, beside, name).choose(asked, name)
        check_columns(opening.columns, opening.titles, purpose, name)
        rows = Rows(file, opening, name)
        values = (_labels if purpose == "labels" else _features)(rows)
    version.check()
    origin = Origin(identity(location), partial(csv_ids, rows, version))
    return in_memory(values, name, origin=origin, columns=tuple(opening.columns))


def _labels(rows: Rows) -> Coded:
    with ThreadPoolExecutor(1) as coder:  # while the next batch is parsed
        parts = list(coder.map(lambda batch: batch[0].dictionary_encode(), rows))
    coded = pa.chunked_array(parts, pa.dictionary(pa.int32(), pa.string())).combine_chunks()
    kind = label_kind(coded.dictionary, [rows], rows.name)
    return Coded(coded.indices.to_numpy(), to_labels(coded.dictionary, kind, rows.name))


def _features(rows: Rows) -> Array:
    marks = {title: set[str]() for title in rows.opening.columns}
    parts = [np.empty((0, len(marks)))]
    for batch in rows:
        columns = list(zip(marks, batch, strict=True))
        for title, cells in columns:
            check_marks(cells, title, marks[title], rows.opening.delimiter, rows.name)
        parts.append(np.stack([to_numbers(c, title, rows.name) for title, c in columns], axis=1))
    return np.concatenate(parts)
