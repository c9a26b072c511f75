"""NumPy's .npy files, memory-mapped."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._io.files import Location, fingerprint, marks
from daskmetrics._io.source import Absent, Piece, Region, Source, describe
from daskmetrics.errors import DamagedDataError, InputError


def _map(location: Location) -> Any:
    try:
        return np.lib.format.open_memmap(location.url, mode="r")
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        raise InputError(
            f"{location} holds pickled objects. Save it again after `.astype(str)`."
        ) from None


@dataclass(kw_only=True, repr=False)
class Npy(Source):
    location: Location

    def read(self, region: Region, absent: Absent) -> Piece:
        # A map per read, since pages that stay mapped count against a worker's memory.
        with self.location.failures(f"read {describe(region)} of {self.name}"):
            mapped = _map(self.location)
            if (mapped.shape, mapped.dtype) != (self.shape, self.dtype):
                raise DamagedDataError(f"{self.name} changed during the run. Score it again.")
            return np.array(mapped[region])

    def fingerprint(self) -> str | None:
        return fingerprint(self.location)

    def marks(self) -> list[str | None]:
        return [marks(self.location)]


def open_npy(location: Location) -> Source:
    if not location.is_local:
        raise InputError(f"{location} cannot be memory-mapped. Download it, or store it as Zarr.")
    with location.failures(f"open {location}"):
        mapped = _map(location)
    return Npy(name=str(location), shape=mapped.shape, dtype=mapped.dtype, location=location)
