"""The other columns of a text table, which may identify its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._io.csv.labels import BARE_GAP
from daskmetrics._io.csv.rows import Rows
from daskmetrics._io.row_ids import Ids
from daskmetrics._io.versions import Version


def csv_ids(rows: Rows, version: Version) -> Iterator[Ids]:
    for place, title in enumerate(rows.opening.header[: len(rows.head)]):
        if place not in rows.places and (title or not place):
            yield Ids(title, rows.n_rows, _Cursor(rows, place, version).read, is_index=not title)


@dataclass
class _Cursor:
    """Reads a column of the file again, a batch at a time. It is quick for rows in their order."""

    rows: Rows
    place: int
    version: Version
    _batches: Iterator[list[Any]] | None = None
    _held: Any = field(default_factory=lambda: pa.array([], pa.string()))
    _start: int = 0

    def read(self, span: slice) -> Any:
        head = self.rows.head[self.place]
        cells = head[span] if span.stop <= len(head) else self._from_file(span)
        return pc.if_else(pc.equal(cells, BARE_GAP), None, cells)

    def _from_file(self, span: slice) -> Any:
        if self._batches is None or span.start < self._start:
            self._batches, self._held, self._start = self.rows.batches(), self._held[:0], 0
        try:
            with self.version.table.failures(f"read {self.version.table}"):
                while self._start + len(self._held) < span.stop:
                    passed = min(len(self._held), span.start - self._start)
                    more = next(self._batches)[self.place]
                    self._held = pa.concat_arrays([self._held[passed:], more])
                    self._start += passed
        finally:
            self.version.check()  # a rewrite may also be why the reading failed
        return self._held[span.start - self._start : span.stop - self._start]
