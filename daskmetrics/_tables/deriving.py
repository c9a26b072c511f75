"""The statistics that follow from a table that is already counted, without reading data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from daskmetrics._core.table import Table
from daskmetrics._engine.driver import Driver
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.passes.base import Asked, Request
from daskmetrics._engine.progress import Progress
from daskmetrics._engine.run import Runner
from daskmetrics._engine.schedulers import active_scheduler
from daskmetrics._engine.statistic import Options, Scope, Statistic
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs
from daskmetrics._tables.counts import Whole
from daskmetrics._tables.statistics import COUNTS

# A table that is whole needs neither inputs nor room for blocks.
_NO_DATA = Scope(Inputs({}, RowFilter()), Resources.of([(0, 1)], remote=False), Options())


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

    given = {
        ("", statistic): value
        for statistic, value in {COUNTS: Whole(table), **(known or {})}.items()
    }
    driver = Driver(serve, replace(_NO_DATA, inputs=Inputs({}, rules)), given)
    driver.resolve([("", statistic) for statistic in statistics])
    return Findings(
        driver.found(""), table.n_rows, timings=timings, n_noise=table.rows_with(rules.noise)
    )
