"""netCDF's text, which has a character per element along its last axis."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from daskmetrics._io.source import Absent, Derived, Node, Piece, Region, Source
from daskmetrics.errors import InputError, StorageError

_CHARACTER = np.dtype("S1")


@dataclass(kw_only=True, repr=False)
class JoinedCharacters(Derived):
    encoding: str | None

    def read(self, region: Region, absent: Absent) -> Piece:
        width = self.inner.shape[-1]
        characters = np.ascontiguousarray(self.inner.read((*region, slice(0, width)), absent))
        texts = characters.view(f"S{width}")[..., 0]
        return np.char.decode(texts, self.encoding, "backslashreplace") if self.encoding else texts


def is_placeholder(dimension: Node) -> bool:
    """netCDF-4 stores a dataset also for a dimension that has no coordinate."""
    return "not a netCDF variable" in str(dimension.attrs.get("NAME"))


def joined_characters(node: Node, source: Source) -> Source:
    """The texts, if the array holds them as characters. Otherwise the array itself."""
    if source.dtype != _CHARACTER or len(source.shape) < 2 or not source.shape[-1]:
        return source
    if not source.dims or _counts_samples(node, source.dims[-1]):
        return source
    per_axis = {name: getattr(source, name) for name in ("shape", "chunks", "shards", "dims")}
    described = {name: values[:-1] for name, values in per_axis.items() if values}
    encoding, width = node.attrs.get("_Encoding"), source.shape[-1]
    dtype = np.dtype(f"U{width}" if encoding else f"S{width}")
    return JoinedCharacters(**Derived.like(source, dtype=dtype, **described), encoding=encoding)


def _counts_samples(node: Node, dim: str) -> bool:
    """Whether a variable uses the dimension for anything but characters, as xarray decides it."""
    with suppress(InputError, StorageError):  # an array may have no group around it
        group = node.parent()
        for name in group.children():
            if is_placeholder(member := group.child(name)) or not (array := member.array()):
                continue
            dims = array.dims or ()
            if name == dim or dim in dims[:-1] or (dim in dims and array.dtype != _CHARACTER):
                return True
    return False
