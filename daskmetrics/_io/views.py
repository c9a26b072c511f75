"""Sources seen with other axes."""

import re
from dataclasses import dataclass, replace
from typing import Any

from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Absent, Derived, Piece, Region, Source, extent
from daskmetrics.errors import InputError

_SYNONYMS = {"time": "t", "channel": "c"}


@dataclass(kw_only=True, repr=False)
class _Rearranged(Derived):
    axes: tuple[int, ...]

    def read(self, region: Region, absent: Absent) -> Piece:
        spans = dict(zip(self.axes, region, strict=True))
        stored = tuple(spans.get(axis, slice(0, 1)) for axis in range(len(self.inner.shape)))
        piece = self.inner.read(stored, absent)
        if list(self.axes) == sorted(self.axes):
            return piece  # labels are flattened, so axes of length 1 can stay
        rest = [axis for axis in range(len(stored)) if axis not in self.axes]
        return piece.reshape(extent(stored)).transpose((*self.axes, *rest))


def _rearrange(source: Source, axes: tuple[int, ...]) -> Source:
    def pick(values: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        return None if values is None else tuple(values[axis] for axis in axes)

    fields = {name: pick(getattr(source, name)) for name in ("shape", "chunks", "shards", "dims")}
    if isinstance(source, LazyArray):
        rest = tuple(slice(None) if axis in axes else 0 for axis in range(len(source.shape)))
        array = source.array[rest].transpose([sorted(axes).index(axis) for axis in axes])
        return replace(LazyArray.of(array, source.name, fields["dims"]), origin=source.origin)
    return _Rearranged(axes=axes, **Derived.like(source, **fields))


def squeezed(source: Source) -> Source:
    """Drop axes of length 1, so that a column vector pairs with a plain one."""
    axes = tuple(axis for axis, length in enumerate(source.shape) if length != 1) or (0,)
    return source if len(axes) >= len(source.shape) else _rearrange(source, axes)


def _plain_names(dims: tuple[str, ...]) -> list[str]:
    """Spell the axes alike, as formats differ. xarray's dim_0 and dim_1 name nothing."""
    names = [re.sub(r"^dim_\d+$", "", dim or "") for dim in dims]
    lowered = [_SYNONYMS.get(name.lower(), name.lower()) for name in names]
    return lowered if len(set(lowered)) == len(set(names)) else names


def aligned(source: Source, dims: tuple[str, ...] | None) -> Source:
    """Put the axes in the order of `dims`. Those without a partner by name keep their order."""
    if not dims or not source.dims or len(dims) != len(source.dims):
        return source
    own, wanted = _plain_names(source.dims), _plain_names(dims)
    shared = [name for name in own if name and own.count(name) == wanted.count(name) == 1]
    if all(own.index(name) == wanted.index(name) for name in shared):
        return source
    if {*own} - {*shared, ""} and {*wanted} - {*shared, ""}:
        raise InputError(
            f"{source.name} has the axes {source.dims}, and the labels beside it have {dims}. They "
            "pair neither by name nor by position. Name them alike, or pass plain arrays."
        )
    rest = (axis for axis, name in enumerate(own) if name not in shared)
    return _rearrange(source, tuple(own.index(n) if n in shared else next(rest) for n in wanted))


def transposed(source: Source) -> Source:
    return _rearrange(source, (1, 0))
