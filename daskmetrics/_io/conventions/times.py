"""Times that netCDF and xarray store as numbers, in units such as "days since 2026-03-01"."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._io.source import Absent, Derived, Node, Piece, Region, Source

_UNITS = re.compile(
    r"(\w+?)s? since (\d{4}-\d\d-\d\d)(?:[ T]([\d:.]{5,}))?(?: ?(?:Z|UTC|\+00:00))?"
)
_STEPS = {
    "day": "D",
    "hour": "h",
    "minute": "m",
    "second": "s",
    "millisecond": "ms",
    "microsecond": "us",
}


@dataclass(kw_only=True, repr=False)
class _Times(Derived):
    start: np.datetime64
    step: np.timedelta64

    def read(self, region: Region, absent: Absent) -> Piece:
        counts = np.ma.masked_invalid(self.inner.read(region, absent))
        missing = np.ma.getmaskarray(counts) | (counts.data == np.iinfo(np.int64).min)
        return np.ma.MaskedArray(
            self.start + np.where(missing, 0, counts.data) * self.step, missing
        )


def with_times(node: Node, source: Source) -> Source:
    """In other calendars than today's, they stay numbers."""
    found = _UNITS.fullmatch(str(node.attrs.get("units")))
    if not found or found[1] not in _STEPS or source.dtype.kind not in "iuf":
        return source
    calendar = node.attrs.get("calendar", "standard")
    if calendar != "proleptic_gregorian" and not (
        calendar in ("standard", "gregorian") and found[2] > "1583"
    ):
        return source
    start = np.datetime64(f"{found[2]}T{found[3] or '00:00'}", "us")
    step: Any = np.ones((), f"m8[{_STEPS[found[1]]}]").astype("m8[us]")[()]
    return _Times(**Derived.like(source, dtype=start.dtype), start=start, step=step)
