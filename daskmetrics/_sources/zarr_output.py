"""The Zarr array to which workers write per-row values."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr

from daskmetrics._files import Location
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError, PathNotFoundError, StorageError


def _where(location: Location) -> dict[str, Any]:
    return {"store": location.url, "storage_options": dict(location.options) or None}


@dataclass(frozen=True)
class RowOutput:
    """Values go to a draft beside the target, so that a failed run leaves the target alone."""

    target: Location
    draft: Location
    zarr_format: Literal[2, 3]

    def create(self, n_rows: int, chunk_rows: int, dtype: np.dtype[Any]) -> None:
        with self.target.failures(f"create {self.target}"):
            zarr.create_array(
                **_where(self.draft),
                shape=n_rows,
                chunks=(chunk_rows,),
                dtype=dtype,
                fill_value=np.nan,
                zarr_format=self.zarr_format,
            )

    def write(self, start: int, values: Array) -> None:
        """Write whole chunks."""
        try:
            with self.target.failures(f"write rows from {start:,} of {self.target}"):
                zarr.open_array(**_where(self.draft), mode="r+")[start : start + len(values)] = (
                    values
                )
        except PathNotFoundError:
            raise StorageError(
                f"A worker cannot see {self.target.parent}. Give `out` a path that workers share."
            ) from None

    def result(self) -> Any:
        return zarr.open_array(**_where(self.target), mode="r")


@contextmanager
def row_output(target: Location, overwrite: bool) -> Iterator[RowOutput]:
    filesystem, path = target.filesystem()
    with target.failures(f"check {target}"):
        taken = filesystem.isfile(path) or (filesystem.exists(path) and filesystem.ls(path))
        if taken and not overwrite:
            raise InputError(f"{target} exists. Choose another path, or pass overwrite=True.")
    if taken and not _is_array(target):
        raise InputError(
            f"{target} is not a Zarr array, so it is not overwritten. Remove it first."
        )
    if target.is_local and not Path(target.parent.url).is_dir():
        raise PathNotFoundError(f"The folder {target.parent} does not exist. Create it first.")
    with target.failures(f"check {target}"):  # a group of format 2 shows no array of format 3
        in_format_2 = filesystem.exists((target.parent / ".zgroup").filesystem()[1])
    beside = target.parent / f".daskmetrics-{uuid.uuid4().hex}"
    output = RowOutput(target, beside, 2 if in_format_2 else 3)
    draft = output.draft.filesystem()[1]
    try:
        yield output
        with target.failures(f"write {target}"):
            if filesystem.exists(path):
                filesystem.rm(path, recursive=True)
            if target.is_local:
                Path(draft).rename(path)
            else:
                _copy_array(filesystem, draft, path)
    finally:
        with suppress(OSError):
            filesystem.rm(draft, recursive=True)


def _copy_array(filesystem: Any, source: str, target: str) -> None:
    """Metadata goes last, so that nobody can open an array that lacks chunks."""
    files = filesystem.find(source)
    for metadata in (False, True):
        if batch := [f for f in files if f.endswith(("/zarr.json", "/.zarray")) == metadata]:
            filesystem.copy(batch, [target + file.removeprefix(source) for file in batch])


def _is_array(location: Location) -> bool:
    filesystem, path = location.filesystem()
    if filesystem.isfile(path):
        return False
    with location.failures(f"check {location}"), suppress(FileNotFoundError, ValueError):
        zarr.open_array(**_where(location), mode="r")
        return True
    return False


def write_arrays(store: Path, arrays: Mapping[str, Array], chunk_rows: int) -> None:
    group = zarr.create_group(store)
    for name, values in arrays.items():
        group.create_array(name, data=values, chunks=(chunk_rows, *values.shape[1:]))
