"""Labels that an earlier pass left with the scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._io.source import Absent, Piece, Region, Source
from daskmetrics._kernels import Array


class Kept(Protocol):
    """A task's result, for as long as this is referred to."""

    @property
    def address(self) -> tuple[Any, int] | None:
        """On a cluster, the key of its task and its place in that task's result."""

    def get(self) -> Any: ...


class _Planned:
    address = "planned", 1

    def get(self) -> Any:
        raise LookupError("A plan computes nothing.")


PLANNED: Kept = _Planned()
"""What a plan has in place of a kept result."""


@dataclass(kw_only=True, repr=False)
class Held(Source):
    parts: Sequence[Kept]
    edges: Array
    """The first row of each part, and the end of the last."""
    extract: Callable[[int, Any], Labels]
    """Gives the labels of a part, from its number and its value."""
    identity: str | None

    def reached(self, rows: slice) -> list[int]:
        first, last = np.searchsorted(self.edges, [rows.start, rows.stop - 1], "right") - 1
        return [i for i in range(first, last + 1) if self.edges[i] < self.edges[i + 1]]

    def cut(self, rows: slice, *values: Any) -> Labels:
        """Take some rows' labels from the values of the parts that those rows reach into."""
        spans = (
            (i, rows.start - self.edges[i], rows.stop - self.edges[i]) for i in self.reached(rows)
        )
        pairs = zip(spans, values, strict=True)
        return Labels.concatenate(
            [self.extract(i, v).take(slice(max(0, a), b)) for (i, a, b), v in pairs]
        )

    def read(self, region: Region, absent: Absent) -> Piece:
        return self.cut(region[0], *(self.parts[i].get() for i in self.reached(region[0])))

    def fingerprint(self) -> str | None:
        return self.identity
