"""Some columns of one of a table's files, whatever its format."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from daskmetrics._io import arrow
from daskmetrics._io.files import RangedFile
from daskmetrics._io.source import Absent, Piece, Region, Source, describe, reached
from daskmetrics._kernels import Array
from daskmetrics.errors import DamagedDataError, InputError


@dataclass(kw_only=True, repr=False)
class FileColumns(Source):
    file: RangedFile
    edges: Array
    """The first row of each row group, and the end of the last."""
    constants: dict[str, Any]
    """The columns that the file does not store."""

    @abstractmethod
    def read_group(
        self, group: int, columns: Sequence[str], rows: slice, streams: bool
    ) -> list[list[Any]]:
        """Some rows of a row group, as compact pieces of each column."""

    def arrow_columns(
        self, columns: Sequence[str], rows: slice, streams: bool = False
    ) -> list[Any]:
        """`streams` fetches no more than is needed up to the last row, in small requests."""
        stored = {column: list[Any]() for column in columns if column not in self.constants}
        with self.file.location.failures(f"read {describe((rows,))} of {self.name}"):
            for group, own in reached(self.edges, rows) if stored else ():
                found = self.read_group(group, list(stored), own, streams)
                for pieces, more in zip(stored.values(), found, strict=True):
                    pieces += more
        return [
            arrow.joined(stored[column], self.name)
            if column in stored
            else arrow.compact(pa.repeat(self.constants[column], rows.stop - rows.start))
            for column in columns
        ]

    def read(self, region: Region, absent: Absent) -> Piece:
        columns = self.arrow_columns(self.columns, region[0])
        if len(self.shape) == 1:
            return self.labels(columns[0])
        features = self.features(columns)
        if features.shape[1] != self.shape[1]:
            raise InputError(f"{self.name} has lists of another length in {describe(region)}.")
        return features

    def labels(self, column: Any) -> Piece:
        return arrow.arrow_labels(column, self.name)

    def features(self, columns: list[Any]) -> Piece:
        return arrow.arrow_features(dict(zip(self.columns, columns, strict=True)), self.name)

    def changed(self) -> DamagedDataError:
        return DamagedDataError(f"{self.name} changed during the run. Score it again.")

    def fingerprint(self) -> str | None:
        """Only a Delta table asks, which never changes a file."""
        return str(self.file.location)


@dataclass(frozen=True, kw_only=True)
class Footer:
    """What opening a file shows."""

    make: Callable[..., FileColumns]
    """Its class, with the fields that are that format's own."""
    schema: Any
    chosen: list[str]
    """The stored columns that were asked for."""
    sizes: list[int]
    """The rows of each row group."""
    chunk_rows: int
    """The most rows that are decoded to give one."""
    text_bytes: int = 0
    """The most bytes of text per row. A label in the row group's dictionary counts once."""
    n_values: int = 0
    """How many values the chosen columns' Spark vectors hold."""
    categorical: set[str] = field(default_factory=set)
    index: list[Any] = field(default_factory=list)
    """The columns, or ranges, that were stored as a frame's index."""
