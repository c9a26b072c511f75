"""The groups that `by` names."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from daskmetrics._core.schema import BY
from daskmetrics._io.files import StorageOptions
from daskmetrics._io.opening import open_source
from daskmetrics._io.source import Absent, Piece, Region, Source, extent
from daskmetrics.errors import InputError


@dataclass(kw_only=True, repr=False)
class _AxisIndex(Source):
    axis: int

    def read(self, region: Region, absent: Absent) -> Piece:
        span = region[self.axis]
        indexes = np.arange(span.start, span.stop, dtype=self.dtype)
        indexes = indexes.reshape(-1, *[1] * (len(region) - self.axis - 1))
        return np.broadcast_to(indexes, extent(region))

    def fingerprint(self) -> str | None:
        return f"axis {self.axis}"


def stack_axis(groups: Source) -> int | None:
    """The axis that numbers the images, if the groups are those of a stack."""
    if isinstance(groups, _AxisIndex):
        return groups.axis
    if isinstance(inner := getattr(groups, "inner", None), _AxisIndex):  # without axes of length 1
        return (
            sum(n > 1 for n in inner.shape[: inner.axis]) if inner.shape[inner.axis] > 1 else None
        )
    return None


def is_axis(by: Any) -> bool:
    return isinstance(by, Integral) and not isinstance(by, bool)


def open_groups(by: Any, labels: Source, options: StorageOptions) -> Source:
    """An axis is one of `labels`, as those were given."""
    if hasattr(getattr(getattr(by, "dtype", None), "categories", None), "left"):  # bins of `cut`
        by = getattr(by, "cat", by).rename_categories(str)
    if not is_axis(by):
        return open_source(by, BY, "labels", options)
    if not -(n_axes := len(labels.shape)) <= by < n_axes or n_axes < 2:
        raise InputError(
            f"by is the axis {by}, but the labels have the shape {labels.shape}. Pass an axis of "
            "a stack of images, or a group for each row."
        )
    dtype = np.min_scalar_type(-labels.shape[by] - 1)
    return _AxisIndex(
        name=BY, shape=labels.shape, dtype=dtype, dims=labels.dims, axis=int(by) % n_axes
    )
