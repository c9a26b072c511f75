"""One evaluation from start to end: the scheduler, progress, checkpoint and checks on the data."""

import math
import secrets
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from daskmetrics._engine.backends import active_backend
from daskmetrics._engine.progress import show_progress
from daskmetrics._engine.runner import Runner
from daskmetrics._engine.settings import setting
from daskmetrics._files import Location
from daskmetrics._recipes.driver import Driver
from daskmetrics._recipes.statistic import Options, Scope, Statistic
from daskmetrics._recipes.tables import CELLS
from daskmetrics._sources.inputs import TRUE, Inputs, RowFilter, titled
from daskmetrics._stats.degenerate import Degenerate
from daskmetrics._stats.table import Table
from daskmetrics.errors import DamagedDataError, DataWarning, InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Findings:
    """The statistics of one clustering, and what was noticed on the way."""

    statistics: Mapping[Statistic[Any], Any]
    n_rows: int
    n_dropped: int
    absent: Mapping[str, int]
    timings: Sequence[tuple[str, float]]
    seed: int | None

    def __getitem__(self, statistic: Statistic[T]) -> T:
        value: T = self.statistics[statistic]
        if isinstance(value, Degenerate):
            raise value.with_traceback(None)
        return value

    def get(self, statistic: Statistic[T]) -> T | None:
        """The statistic, if it was computed and has a value."""
        value = self.statistics.get(statistic)
        return None if isinstance(value, Degenerate) else value


def compute(
    inputs: Inputs,
    statistics: Sequence[Statistic[Any]],
    options: Options | None = None,
    *,
    checkpoint: Location | None = None,
    strict: bool | None = None,
    progress: bool | None = None,
) -> dict[str, Findings]:
    """The findings for each clustering in `inputs`."""
    options = options or Options()
    with (
        active_backend("daskmetrics") as backend,
        show_progress(setting("progress") if progress is None else progress) as bars,
    ):
        runner, seed = Runner(inputs, backend, bars), secrets.randbits(32)
        if checkpoint is not None:
            from daskmetrics._recipes.resuming import attach_checkpoint

            seed = attach_checkpoint(runner, checkpoint, statistics, options)
        if options.sample_size is not None and options.seed is None:
            options = replace(options, seed=seed)
        checks = _Checks(runner, setting("strict") if strict is None else strict)
        driver = Driver(runner, Scope(runner.layout, options), {})
        driver.resolve([(key, s) for key in inputs.clusterings for s in statistics], checks.run)
    findings = {}
    for key in inputs.clusterings:
        found = {s: value for (owner, s), value in driver.results.items() if owner == key}
        dropped = runner.omissions[key].dropped if key in runner.omissions else 0
        rows = math.prod(inputs.shape) - dropped, dropped
        findings[key] = Findings(found, *rows, dict(runner.absent), runner.timings, options.seed)
    return findings


def compute_one(inputs: Inputs, statistic: Statistic[T], options: Options | None = None) -> T:
    (findings,) = compute(inputs, [statistic], options).values()
    return findings[statistic]


def derive(table: Table, statistics: Sequence[Statistic[Any]]) -> Findings:
    """The findings for a table that is already counted."""
    with active_backend("daskmetrics") as backend, show_progress(False) as bars:
        runner = Runner(Inputs({}, RowFilter()), backend, bars)
        driver = Driver(runner, Scope(runner.layout, Options()), {("", CELLS): table})
        driver.resolve([("", statistic) for statistic in statistics], lambda: None)
    found = {statistic: value for (_, statistic), value in driver.results.items()}
    return Findings(found, table.n, 0, {}, runner.timings, None)


class _Checks:
    """Run after each pass, so that a fault in the data stops the work before the next."""

    def __init__(self, runner: Runner, strict: bool) -> None:
        self._runner, self._strict = runner, strict
        self._reported: set[str] = set()

    def run(self) -> None:
        for name in sorted(self._runner.absent.keys() - self._reported):
            self._reported.add(name)
            self._report_absent(name, self._runner.absent[name])
        inputs = self._runner.inputs
        for key, omissions in self._runner.omissions.items():
            counts = {TRUE: omissions.missing_true, key: omissions.missing_pred}
            if any(counts.values()) and not inputs.row_filter.drop_missing:
                found = [
                    f"{titled(side, inputs.sources[side])} has {count:,} missing "
                    + ("label" if count == 1 else "labels")
                    for side, count in counts.items()
                    if count
                ]
                raise InputError(
                    f"{' and '.join(found)} (NaN, None, masked or empty), from row "
                    f"{omissions.first_missing:,} on. Fill them in, or leave those rows out with "
                    "evaluate(missing='drop') or --missing drop."
                )

    def _report_absent(self, name: str, count: int) -> None:
        cause = (
            f"{name} lacks {count:,} of its stored chunks, which read as its fill value. Writers "
            "omit chunks that hold only that value, but so does an unfinished write or copy."
        )
        if self._strict:
            raise DamagedDataError(f"{cause} Write it with all its chunks, or turn strict off.")
        warnings.warn(f"{cause} Pass strict=True or --strict to refuse them.", DataWarning, 2)
