"""Arrays that xarray wrote, with a marker for missing values and perhaps a scale."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._sources.base import Absent, Derived, Node, Piece, Region, Source


@dataclass(kw_only=True, repr=False)
class Decoded(Derived):
    markers: tuple[Any, ...]
    scale: float
    offset: float
    stored_type: np.dtype[Any]

    def read(self, region: Region, absent: Absent) -> Piece:
        values = self.inner.read(region, absent)
        missing = np.zeros(values.shape, bool)
        for marker in self.markers:
            missing |= values == marker
        values = values.astype(object if values.dtype.kind == "T" else self.stored_type, copy=False)
        if (self.scale, self.offset) != (1, 0):
            values = values.astype(np.float64) * self.scale + self.offset
        return np.ma.MaskedArray(values, missing)


def open_xarray(node: Node) -> Source | None:
    source, attrs = node.array(), node.attrs
    if source is None:
        return None
    markers = [attrs.get("_FillValue"), attrs.get("missing_value")]
    if "_ARRAY_DIMENSIONS" in attrs:  # format 2 keeps the marker as the array's fill value
        markers.append(getattr(source, "fill_value", None))
    if source.dtype.kind == "f" and isinstance(markers[0], str):
        markers[0] = np.frombuffer(base64.b64decode(markers[0]), "<f8")[0]
    values = [value for marker in markers if marker is not None for value in np.ravel(marker)]
    known = tuple(source.dtype.type(value) for value in values if value == value)  # NaN needs none
    scale = float(np.ravel(attrs.get("scale_factor", 1))[0])
    offset = float(np.ravel(attrs.get("add_offset", 0))[0])
    unsigned = attrs.get("_Unsigned") == "true" and source.dtype.kind == "i"
    if not known and not unsigned and (scale, offset) == (1, 0):
        return None
    stored = np.dtype(f"u{source.dtype.itemsize}") if unsigned else source.dtype
    dtype = stored if (scale, offset) == (1, 0) else np.dtype(np.float64)
    return Decoded(
        **Derived.like(source, dtype=dtype),
        markers=known,
        scale=scale,
        offset=offset,
        stored_type=stored,
    )
