"""NumPy's .npy files, of which only the rows in use are read."""

import math
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from daskmetrics._io.files import RangedFile, fingerprint, marks
from daskmetrics._io.source import Absent, Piece, Region, Source, describe
from daskmetrics.errors import DamagedDataError, InputError


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the type."""
    is_first = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)


@dataclass(kw_only=True, repr=False)
class Npy(Source):
    file: RangedFile

    def read(self, region: Region, absent: Absent) -> Piece:
        location = self.file.location
        with location.failures(f"read {describe(region)} of {self.name}"), self.file.open() as file:
            shape, by_columns, dtype = _read_header(file)
            if (shape, dtype) != (self.shape, self.dtype):
                raise DamagedDataError(f"{self.name} changed during the run. Score it again.")
            if location.is_local:  # a map per read, since mapped pages count as a worker's memory
                return np.array(npy.open_memmap(location.url, mode="r")[region])
            if by_columns:
                return self._fetch(file, shape[::-1], region[::-1]).T
            return self._fetch(file, shape, region)

    def _fetch(self, file: IO[bytes], shape: tuple[int, ...], region: Region) -> Any:
        rows, row_bytes = region[0], math.prod(shape[1:]) * self.dtype.itemsize
        file.seek(rows.start * row_bytes, 1)
        values = np.frombuffer(file.read((rows.stop - rows.start) * row_bytes), self.dtype)
        return np.array(values.reshape(rows.stop - rows.start, *shape[1:])[:, *region[1:]])

    def fingerprint(self) -> str | None:
        return fingerprint(self.file.location)

    def marks(self) -> list[str | None]:
        return [marks(self.file.location)]


def open_npy(file: RangedFile) -> Source:
    location = file.location
    with location.failures(f"open {location}"), file.open() as opened:
        shape, by_columns, dtype = _read_header(opened)
        start, end = opened.tell(), opened.seek(0, 2)
    if dtype.hasobject:
        raise InputError(
            f"{location} holds pickled objects. Save it again after `.astype(str)` or, if it is "
            "one of cellpose's _seg.npy, name the masks' PNG or TIFF files."
        )
    if end - start < math.prod(shape) * dtype.itemsize:
        raise DamagedDataError(f"{location} ends before its last row. Copy or save it again.")
    # From a server, whole rows are fetched, or whole columns if it is stored by those.
    chunks = (*shape[:-1], 1) if by_columns else (1, *shape[1:])
    chunks = tuple(max(1, length) for length in chunks)
    is_chunked = not location.is_local and len(shape) > 1
    return Npy(
        name=str(location),
        shape=shape,
        dtype=dtype,
        chunks=chunks if is_chunked else None,
        file=file,
    )
