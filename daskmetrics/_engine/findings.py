"""The statistics of one clustering, with what was noticed while they were computed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._engine.statistic import Found, Statistic
from daskmetrics._rows.omissions import Omissions

T = TypeVar("T")
_NO_OMISSIONS = Omissions()


@dataclass(frozen=True)
class Findings:
    statistics: Found
    n_rows: int
    n_dropped: int = 0
    absent: Mapping[str, int] = field(default_factory=dict)
    timings: Sequence[tuple[str, float]] = ()
    seed: int | None = None
    n_unmatched: Mapping[str, int] = field(default_factory=dict)
    omissions: Omissions = _NO_OMISSIONS
    groups: Iterable[tuple[Any, "Findings"]] | None = None
    """Each with its label. Rows that are scored without a group have that of missing labels."""
    n_noise: Sequence[int] = (0, 0)
    """The scored rows that are noise in the truth, and in the clustering."""
    n_ungrouped: int = 0
    """The rows that were left out only because they have no group."""

    def __getitem__(self, statistic: Statistic[T]) -> T:
        value: T = self.statistics[statistic.name]
        if isinstance(value, Degenerate):
            raise value.with_traceback(None)
        return value

    def get(self, statistic: Statistic[T]) -> T | None:
        """The statistic, if it was computed and has a value."""
        value = self.statistics.get(statistic.name)
        return None if isinstance(value, Degenerate) else value
