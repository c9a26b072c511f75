"""The statistics of one clustering, and those that follow from a table without reading data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.table import Table
from daskmetrics._engine.driver import Driver
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.passes.base import Asked, Request
from daskmetrics._engine.progress import Progress
from daskmetrics._engine.run import Runner
from daskmetrics._engine.schedulers import active_scheduler
from daskmetrics._engine.statistic import Options, Scope, Statistic
from daskmetrics._rows.filtering import Omissions, RowFilter
from daskmetrics._rows.inputs import Inputs
from daskmetrics._tables.statistics import CELLS

T = TypeVar("T")
# A table that is whole needs neither inputs nor room for blocks.
_NO_DATA = Scope(Inputs({}, RowFilter()), Resources.of([(0, 1)], remote=False), Options())


@dataclass(frozen=True)
class Findings:
    """With what was noticed on the way."""

    statistics: Mapping[Statistic[Any], Any]
    n_rows: int
    n_dropped: int = 0
    absent: Mapping[str, int] = field(default_factory=dict)
    timings: Sequence[tuple[str, float]] = ()
    seed: int | None = None
    n_unmatched: Mapping[str, int] = field(default_factory=dict)
    omissions: Omissions = field(default_factory=Omissions)
    groups: Mapping[Any, "Findings"] = field(default_factory=dict)
    """Rows without a group are under the reserved label of missing ones, if they are scored."""
    n_noise: Sequence[int] = (0, 0)
    """The scored rows that are noise in the truth, and in the clustering."""
    n_ungrouped: int = 0
    """The rows that were left out only because they have no group."""

    def __getitem__(self, statistic: Statistic[T]) -> T:
        value: T = self.statistics[statistic]
        if isinstance(value, Degenerate):
            raise value.with_traceback(None)
        return value

    def get(self, statistic: Statistic[T]) -> T | None:
        """The statistic, if it was computed and has a value."""
        value = self.statistics.get(statistic)
        return None if isinstance(value, Degenerate) else value


def derive(
    table: Table,
    statistics: Sequence[Statistic[Any]],
    rules: RowFilter = _NO_DATA.inputs.row_filter,
    known: Mapping[Statistic[Any], Any] | None = None,
) -> Findings:
    """The findings for a table that was counted under some rules, with other `known` statistics."""
    timings: list[tuple[str, float]] = []

    def serve(asked: Asked[Request]) -> list[Any]:
        with active_scheduler(_NO_DATA.inputs, bars := Progress()) as scheduler:
            values = (runner := Runner(_NO_DATA.inputs, scheduler, bars)).serve(asked)
        timings.extend(runner.timings)
        return values

    given = {("", statistic): value for statistic, value in {CELLS: table, **(known or {})}.items()}
    driver = Driver(serve, replace(_NO_DATA, inputs=Inputs({}, rules)), given)
    driver.resolve([("", statistic) for statistic in statistics])
    return Findings(
        driver.found(""), table.n, timings=timings, n_noise=table.rows_with(rules.noise)
    )
