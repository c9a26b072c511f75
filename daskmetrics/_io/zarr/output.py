"""The Zarr array to which workers write per-row values."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr

from daskmetrics._io.files import Location, copy_files, remove_tree
from daskmetrics._io.zarr.groups import Surroundings, where
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError, PathNotFoundError, StorageError

_OTHER_FORMAT = re.compile(
    r"\.(parquet|parq|pq|csv|tsv|txt|json|jsonl|ndjson|np[yz]|h5|hdf5?|he5|h5ad|h5mu|loom|nc4?"
    r"|feather|arrow|ipc|orc|avro|xlsx?|pkl|pickle|mat|rds|pt|safetensors|db|sqlite|duckdb|html"
    r"|tiff?|png|jpe?g|zip|tar|gz|bz2|xz|zst)(#[^/]*)?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RowOutput:
    """Values go to a draft beside the target, so that a failed run leaves the target alone."""

    target: Location
    draft: Location
    zarr_format: Literal[2, 3]
    attributes: dict[str, Any]
    dimension: str | None

    def create(self, n_rows: int, chunk_rows: int, dtype: np.dtype[Any]) -> None:
        dims, old = [self.dimension] if self.dimension else None, self.zarr_format == 2
        attributes = self.attributes | ({"_ARRAY_DIMENSIONS": dims} if dims and old else {})
        if dtype.kind == "O" and "encoding-type" in attributes:
            attributes["encoding-type"] = "string-array"
        with self.target.failures(f"create {self.target}"):
            zarr.create_array(
                **where(self.draft),
                shape=n_rows,
                chunks=(chunk_rows,),
                dtype=str if dtype.kind == "O" else dtype,
                fill_value=np.nan if dtype.kind == "f" else None,
                zarr_format=self.zarr_format,
                attributes=attributes,
                dimension_names=None if old else dims,
            )

    def write(self, start: int, values: Array) -> None:
        """Write whole chunks."""
        try:
            with self.target.failures(f"write rows from {start:,} of {self.target}"):
                draft = zarr.open_array(**where(self.draft), mode="r+")
                values = values.astype("T") if values.dtype.kind == "O" else values
                # A chunk that is left out would later be reported as absent.
                draft.with_config({"write_empty_chunks": True})[start : start + len(values)] = (
                    values
                )
        except PathNotFoundError:
            raise StorageError(
                f"A worker cannot see {self.target.parent}. Give `out` a path that workers share."
            ) from None

    def result(self) -> Any:
        return zarr.open_array(**where(self.target), mode="r")


@contextmanager
def row_output(target: Location, n_rows: int, overwrite: bool) -> Iterator[RowOutput]:
    taken = _check_target(target, overwrite)
    with target.failures(f"check {target}"):
        around = Surroundings.of(target)
        around.check_column(n_rows)
        attributes, dimension = around.member_attributes, around.row_dimension(n_rows)
    # In a plain folder, which no reader of the group takes for a member.
    scratch = target.parent / f".daskmetrics-{uuid.uuid4().hex}"
    output = RowOutput(
        target=target,
        draft=scratch / "new",
        zarr_format=around.zarr_format,
        attributes=attributes,
        dimension=dimension,
    )
    try:
        yield output
        with target.failures(f"write {target}"), ExitStack() as undo:
            if taken:
                _move(target, scratch / "old")
                undo.callback(_move, scratch / "old", target)
            undo.callback(remove_tree, target)
            remove_tree(target)
            _move(output.draft, target)
            around.enter_member(undo)
            undo.pop_all()
    finally:
        with suppress(OSError):
            remove_tree(scratch)


def _check_target(target: Location, overwrite: bool) -> bool:
    """Whether there is an array to replace."""
    if suffix := _OTHER_FORMAT.search(target.url):
        raise InputError(
            f"{target} is named as a .{suffix[1]} file, but rows are written only as a Zarr array, "
            "or as Parquet in out. Name a path such as rows.zarr, "
            "or save the array that is returned without a path."
        )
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
    return bool(taken)


def _move(source: Location, target: Location) -> None:
    """A bucket copies it, with the metadata last so that nobody opens it without its chunks."""
    if source.is_local:
        Path(source.url).rename(target.url)
        return
    (filesystem, old), new = source.filesystem(), target.filesystem()[1]
    files = filesystem.find(old)
    for metadata in (False, True):
        batch = [f for f in files if f.endswith(("/zarr.json", "/.zarray")) == metadata]
        copy_files(filesystem, batch, [new + file.removeprefix(old) for file in batch])


def _is_array(location: Location) -> bool:
    filesystem, path = location.filesystem()
    if filesystem.isfile(path):
        return False
    with location.failures(f"check {location}"), suppress(FileNotFoundError, ValueError):
        zarr.open_array(**where(location), mode="r")
        return True
    return False


def write_arrays(store: Path, arrays: Mapping[str, Array], chunk_rows: int) -> None:
    group = zarr.create_group(store)
    for name, values in arrays.items():
        group.create_array(name, data=values, chunks=(chunk_rows, *values.shape[1:]))
