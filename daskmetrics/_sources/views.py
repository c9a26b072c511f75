"""Sources seen with other axes."""

from dataclasses import dataclass, replace
from typing import Any

from daskmetrics._sources.base import Absent, Derived, Piece, Region, Source, extent
from daskmetrics._sources.lazy import LazyArray


@dataclass(kw_only=True, repr=False)
class _Rearranged(Derived):
    axes: tuple[int, ...]

    def read(self, region: Region, absent: Absent) -> Piece:
        spans = dict(zip(self.axes, region, strict=True))
        stored = tuple(spans.get(axis, slice(0, 1)) for axis in range(len(self.inner.shape)))
        piece = self.inner.read(stored, absent)
        if list(self.axes) == sorted(
            self.axes
        ):  # labels are flattened, so axes of length 1 can stay
            return piece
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
    """Without axes of length 1, so that a column vector pairs with a plain one."""
    axes = tuple(axis for axis, length in enumerate(source.shape) if length != 1) or (0,)
    return source if len(axes) >= len(source.shape) else _rearrange(source, axes)


def aligned(source: Source, dims: tuple[str, ...] | None) -> Source:
    """With its axes in the order of `dims`, if it has just those."""
    own = source.dims or ()
    # dim_0 and dim_1 are xarray's defaults, and say nothing.
    if (
        not dims
        or own == dims
        or len(own) != len(set(own))
        or set(own) != set(dims)
        or "dim_0" in own
    ):
        return source
    return _rearrange(source, tuple(map(own.index, dims)))


def transposed(source: Source) -> Source:
    return _rearrange(source, (1, 0))
