"""Text tables that are parts of one input.

Text tells neither its rows nor its types, so the client goes through each file once. It keeps only
the distinct cells of a column of labels, and tasks read the files again.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._io import arrow
from daskmetrics._io.csv.cells import check_marks, label_kind, to_labels, to_numbers
from daskmetrics._io.csv.header import Opening, read_opening
from daskmetrics._io.csv.labels import BARE_GAP, Kind
from daskmetrics._io.csv.rows import Rows, as_utf8
from daskmetrics._io.files import RangedFile
from daskmetrics._io.parts.finding import Files
from daskmetrics._io.source import Coded, Piece, Purpose
from daskmetrics._io.tables.file import FileColumns, Footer
from daskmetrics.errors import InputError

_READERS = 4


@dataclass(kw_only=True, repr=False)
class _TextColumns(FileColumns):
    opening: Opening
    titles: list[str]
    kind: Kind

    def read_group(
        self, group: int, columns: Sequence[str], rows: slice, streams: bool
    ) -> list[list[Any]]:
        places = list(map(self.titles.index, columns))
        batches = Rows(self.file, self.opening, self.name).batches()
        cells = ([_with_nulls(batch[place]) for place in places] for batch in batches)
        return arrow.cut_batches(cells, rows, arrow.compact if len(self.shape) == 1 else _plain)

    def labels(self, column: Any) -> Piece:
        if self.columns[0] in self.constants:
            return super().labels(column)
        labels = to_labels(column.dictionary.cast(pa.string()), self.kind, self.name)
        return Coded(column.indices.fill_null(-1).to_numpy(), labels)

    def features(self, columns: list[Any]) -> Piece:
        return super().features(
            [
                cells if title in self.constants else self._numbers(title, cells)
                for title, cells in zip(self.columns, columns, strict=True)
            ]
        )

    def _numbers(self, title: str, cells: Any) -> Any:
        return pa.array(to_numbers(cells.fill_null(""), title, self.name))


def _plain(cells: Any) -> Any:
    return cells


def _with_nulls(cells: Any) -> Any:
    return pc.if_else(pc.equal(cells, BARE_GAP), None, cells)


def _is_empty_part(file: RangedFile) -> bool:
    """Spark writes a file even for a partition without rows."""
    if not file.location.url.rpartition("/")[2].startswith("part-"):
        return False
    with file.location.failures(f"open {file.location}"), file.stream() as stream:
        return not stream.read(1)


def _stored(asked: str, files: Files) -> str:
    if asked in (keys := files.parts[0].partition):
        return ""
    return ",".join(name for name in asked.split(",") if name.strip() not in keys)


def read_openings(files: Files, asked: str, beside: str) -> list[Opening | None]:
    """`beside` shows where the header is. An empty part has none."""
    stored, shown = _stored(asked, files), _stored(beside, files)
    is_partition = bool(beside and not shown)

    def opening_of(file: RangedFile) -> Opening | None:
        if _is_empty_part(file):
            return None
        name = f"{file.location}#{asked}".rstrip("#")
        with as_utf8(file):
            opening = read_opening(file, "*" if is_partition else shown, name)
        return opening if asked and not stored else opening.choose(stored, name)

    with ThreadPoolExecutor(_READERS) as pool:
        openings = list(pool.map(opening_of, (part.file for part in files.parts)))
    filled = list(filter(None, openings))
    if is_partition and len({frozenset(opening.header) for opening in filled}) > 1:
        raise InputError(
            f"The files of {files.name} begin with different lines, so those may be rows. Give "
            "each file a header."
        )
    if len({_folded(opening.columns) for opening in filled}) > 1:
        raise InputError(
            f"The files of {files.name} have different columns for {asked!r}. Name each column."
        )
    return openings


def _folded(titles: list[str]) -> frozenset[str]:
    return frozenset(map(str.casefold, titles))


def _survey(marks: dict[str, set[str]] | None, rows: Rows) -> Any:
    """Counts the rows, and gives the distinct labels. `marks` gathers those of features."""
    distinct = [pa.array([], pa.string())]
    with as_utf8(rows.file):
        for batch in rows:
            for title, cells in zip(rows.opening.columns, batch, strict=True):
                if marks is None:
                    distinct.append(cells.unique())
                else:
                    own = marks.setdefault(title.casefold(), set())
                    check_marks(cells, title, own, rows.opening.delimiter, rows.name)
    return pa.chunked_array(distinct).unique()


def read_footers(files: Files, asked: str, beside: str, purpose: Purpose) -> list[Footer | None]:
    name, openings = f"{files.name}#{asked}".rstrip("#"), read_openings(files, asked, beside)
    tables = [
        opening and Rows(part.file, opening, f"{part.file.location}#{asked}".rstrip("#"))
        for part, opening in zip(files.parts, openings, strict=True)
    ]
    if not (filled := list(filter(None, tables))):
        raise InputError(f"{name} has only empty files. Export the table again.")
    with ThreadPoolExecutor(_READERS) as pool:
        found = pool.map(partial(_survey, None if purpose == "labels" else {}), filled)
        cells = pa.chunked_array(list(found)).unique()
    kind, chosen = label_kind(cells, filled, name), filled[0].opening.columns
    text_bytes = 0 if kind == "whole" else -(-cells.nbytes // len(cells))
    return [_footer(rows, chosen, kind, text_bytes) if rows else None for rows in tables]


def _footer(rows: Rows, chosen: list[str], kind: Kind, text_bytes: int) -> Footer:
    opening, spelt = rows.opening, {title.casefold(): title for title in chosen}
    titles = [spelt[t.casefold()] if t in opening.columns else t for t in opening.titles]
    return Footer(
        make=partial(_TextColumns, opening=opening, titles=titles, kind=kind),
        schema=pa.schema([(title, pa.string()) for title in titles if title]),
        chosen=chosen,
        sizes=[rows.n_rows],
        chunk_rows=max(1, rows.n_rows),
        text_bytes=text_bytes,
        index=[] if opening.header[0] else titles[:1],
    )
