"""Labels that an earlier pass left with the scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from daskmetrics._core.labels import Labels
from daskmetrics._io.source import Absent, Piece, Region, Source, reached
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
        return [number for number, _ in reached(self.edges, rows)]

    def cut(self, rows: slice, *values: Any) -> Labels:
        """Take some rows' labels from the values of the parts that those rows reach into."""
        pairs = zip(reached(self.edges, rows), values, strict=True)
        return Labels.concatenate([self.extract(i, value).take(own) for (i, own), value in pairs])

    def read(self, region: Region, absent: Absent) -> Piece:
        return self.cut(region[0], *(self.parts[i].get() for i in self.reached(region[0])))

    def fingerprint(self) -> str | None:
        return self.identity
