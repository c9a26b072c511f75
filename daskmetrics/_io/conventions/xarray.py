"""Arrays that follow the CF conventions, decoded as xarray does."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._io.conventions.characters import (
    JoinedCharacters,
    is_placeholder,
    joined_characters,
)
from daskmetrics._io.row_ids import Ids, Origin
from daskmetrics._io.source import Absent, Derived, Node, Piece, Region, Source, stored_ids
from daskmetrics.errors import InputError, StorageError

# What netCDF puts in unwritten elements. The unsigned ones are left out, being common labels.
_DEFAULT_FILLS = (-32767, -2147483647, -9223372036854775806, 9.969209968386869e36)


@dataclass(kw_only=True, repr=False)
class Decoded(Derived):
    markers: tuple[Any, ...]
    scale: float
    offset: float
    stored_type: np.dtype[Any]

    def read(self, region: Region, absent: Absent) -> Piece:
        values = self.inner.read(region, absent)
        values = values.astype(object if values.dtype.kind == "T" else self.stored_type, copy=False)
        missing = np.zeros(values.shape, bool)
        for marker in self.markers:
            missing |= values == marker
        if (self.scale, self.offset) != (1, 0):
            values = values.astype(self.dtype)
            values *= self.scale
            values += self.offset
        return np.ma.MaskedArray(values, missing)


def open_xarray(node: Node) -> Source | None:
    raw, attrs = node.array(), node.attrs
    if raw is None:
        return None
    source = joined_characters(node, raw)
    if source.dims:
        source = replace(
            source, origin=Origin(re.sub("[/#][^/#]*$", "", node.name), partial(_ids, node, source))
        )
    signs = {("i", "true"): "u", ("u", "false"): "i"}
    kind = signs.get((source.dtype.kind, str(attrs.get("_Unsigned"))))
    stored = np.dtype(f"{kind}{source.dtype.itemsize}") if kind else source.dtype
    # A fill value is spelt for the type in the file, or for the type that was meant.
    fills = [_as_type(v, t) for v in _fill_values(raw, attrs) for t in (source.dtype, stored)]
    if isinstance(source, JoinedCharacters):  # unwritten text is the fill character throughout
        fills += [fill * raw.shape[-1] for fill in fills if fill is not None and len(fill) == 1]
    markers = [
        np.asarray(fill).astype(stored)[()] if kind else fill for fill in fills if fill is not None
    ]
    markers += [_as_type(value, stored) for value in _as_list(attrs.get("missing_value"))]
    if stored.kind == "O":  # h5py reads text as bytes
        markers += [marker.encode() for marker in markers if isinstance(marker, str)]
    known = tuple(dict.fromkeys(marker for marker in markers if marker is not None))
    scale, offset = (
        np.ravel(attrs.get(k, v))[0] for k, v in (("scale_factor", 1), ("add_offset", 0))
    )
    scaled = (scale, offset) != (1, 0)
    if not known and not kind and not scaled:
        return source
    dtype = _scaled_type(stored, attrs) if scaled else stored
    return Decoded(
        **Derived.like(source, dtype=dtype),
        markers=known,
        scale=scale,
        offset=offset,
        stored_type=stored,
    )


def with_missing(source: Source, marker: str) -> Source:
    """Treat as missing the values that equal the number which `marker` spells."""
    if (typed := _as_type(marker.strip(), source.dtype)) is None:
        return source
    return Decoded(
        **Derived.like(source), markers=(typed,), scale=1, offset=0, stored_type=source.dtype
    )


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else list(np.ravel(np.asarray(value, object)))


def _fill_values(source: Source, attrs: dict[str, Any]) -> list[Any]:
    fill = attrs.get("_FillValue")
    zarr_format = getattr(source, "zarr_format", None)
    if zarr_format == 2 and "_ARRAY_DIMENSIONS" in attrs:
        return _as_list(fill) + _as_list(getattr(source, "fill_value", None))
    if zarr_format == 3 and isinstance(fill, str) and source.dtype.kind in "fS":
        with suppress(ValueError):  # or another writer spelt it as a number
            raw = base64.b64decode(fill, validate=True)
            return [raw] if source.dtype.kind == "S" else np.frombuffer(raw, "<f8").tolist()
    unwritten = getattr(source, "fill_value", None)
    is_netcdf_number = zarr_format is None and source.dims and source.dtype.kind in "if"
    if fill is None and is_netcdf_number and np.asarray(unwritten).item() in _DEFAULT_FILLS:
        return [unwritten]
    return _as_list(fill)


def _as_type(marker: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a marker. Gives None if the type cannot hold it, as bytes cannot hold NaN or 1.5."""
    if dtype.kind not in "biuf":
        text = marker.decode(errors="replace") if isinstance(marker, bytes) else marker
        if not isinstance(text, str):
            return marker if dtype.kind == "O" else None
        return text.encode() if dtype.kind == "S" else text
    with suppress(ValueError, OverflowError, FloatingPointError), np.errstate(all="raise"):
        number = float(marker) if isinstance(marker, str) else np.asarray(marker).item()
        typed = dtype.type(number)
        if typed.item() == number or (dtype.kind == "f" and number == number):
            return typed
    return None


def _scaled_type(stored: np.dtype[Any], attrs: dict[str, Any]) -> np.dtype[Any]:
    """Single precision where the packing says so, for only then are its labels whole."""
    types = {np.asarray(attrs[key]).dtype for key in ("scale_factor", "add_offset") if key in attrs}
    narrow = stored.itemsize <= 2 or stored == np.float32
    return np.dtype(np.float32 if narrow and types == {np.dtype(np.float32)} else np.float64)


def _ids(node: Node, source: Source) -> Iterator[Ids]:
    for dim in filter(None, source.dims or ()):
        with suppress(InputError, StorageError):  # most dimensions have no coordinate
            coordinate = node.parent().child(dim)
            if not is_placeholder(coordinate) and (values := open_xarray(coordinate)):
                # Each file counts times from its own origin, so only like ones compare.
                if "since" in (units := str(coordinate.attrs.get("units"))):
                    ids = stored_ids(f"{dim} in {units}", values)
                    yield from (replace(times, is_index=False) for times in ids)
                else:
                    yield from stored_ids(dim, values)
