"""One evaluation from start to end: the scheduler, progress, checkpoint and checks on the data."""

import math
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from daskmetrics._engine.passes.base import Asked, Request
from daskmetrics._engine.progress import Progress, show_progress
from daskmetrics._engine.run import Runner
from daskmetrics._engine.schedulers import active_scheduler
from daskmetrics._engine.settings import switch
from daskmetrics._files import Location
from daskmetrics._recipes.checks import Checks
from daskmetrics._recipes.driver import Driver
from daskmetrics._recipes.joining import Paired, one_by_one, pair_rows
from daskmetrics._recipes.resuming import attach_checkpoint, save_statistics, saved_statistics
from daskmetrics._recipes.rewrites import Watch
from daskmetrics._recipes.statistic import Options, Scope, Statistic
from daskmetrics._recipes.tables import CELLS
from daskmetrics._sources.filtering import RowFilter
from daskmetrics._sources.inputs import Inputs
from daskmetrics._stats.degenerate import Degenerate
from daskmetrics._stats.table import Table
from daskmetrics.errors import InputError, StorageError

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
    n_unmatched: Mapping[str, int] = field(default_factory=dict)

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
    allow_absent: Collection[str] = (),
    progress: bool | None = None,
) -> dict[str, Findings]:
    """The findings for each clustering in `inputs`."""
    if inputs.join and len(inputs.clusterings) > 1:  # each has rows of its own
        return {
            key: found
            for alone in one_by_one(inputs)
            for key, found in compute(
                alone,
                statistics,
                options,
                checkpoint=checkpoint,
                strict=strict,
                allow_absent=allow_absent,
                progress=progress,
            ).items()
        }
    options, watch = options or Options(), Watch(inputs)
    with show_progress(progress) as bars, active_scheduler(inputs, bars) as scheduler:
        runner, seed = Runner(inputs, scheduler, bars), secrets.randbits(32)
        checks = Checks(runner, bool(switch("strict")) if strict is None else strict, allow_absent)
        checks.before()
        paired = Paired(inputs)
        if inputs.join:
            with _unless_rewritten(watch, runner):
                paired = pair_rows(Scope(inputs, scheduler.resources, options), runner.serve_on)
                checks.after_pass()
        runner.inputs = inputs = paired.inputs
        if checkpoint is not None:
            seed = attach_checkpoint(runner, checkpoint, statistics, options, watch.marks)
        if options.is_random and options.seed is None:
            options = replace(options, seed=seed)

        def serve(asked: Asked[Request]) -> list[Any]:
            values = runner.serve(asked)
            checks.after_pass()
            return values

        driver = Driver(
            serve, Scope(inputs, scheduler.resources, options), saved_statistics(runner)
        )
        with _unless_rewritten(watch, runner):
            driver.resolve([(key, s) for key in inputs.clusterings for s in statistics])
        save_statistics(runner, driver.results)
    checks.after_all()
    findings = {}
    for key in inputs.clusterings:
        found = {s: value for (owner, s), value in driver.results.items() if owner == key}
        dropped = runner.omissions[key].dropped if key in runner.omissions else 0
        checks.after_clustering(key, found)
        n_rows = math.prod(inputs.shape) - dropped
        checks.after_dropping(key, found, paired.n_removed_without_truth, n_rows)
        facts = dict(runner.absent), runner.timings, options.seed, paired.n_unmatched
        findings[key] = Findings(found, n_rows, dropped + paired.n_removed, *facts)
    return findings


@contextmanager
def _unless_rewritten(watch: Watch, runner: Runner) -> Iterator[None]:
    """A rewrite may also be why the data seemed bad. A storage error says more than it does."""
    fault: Exception | None = None
    try:
        yield
    except (InputError, StorageError) as error:
        fault = error
    rewritten = watch.rewritten()
    if rewritten and runner.checkpoint:
        runner.checkpoint.discard()
    if failure := fault if isinstance(fault, StorageError) else rewritten or fault:
        raise failure


def compute_one(inputs: Inputs, statistic: Statistic[T], options: Options | None = None) -> T:
    (findings,) = compute(inputs, [statistic], options).values()
    return findings[statistic]


def derive(table: Table, statistics: Sequence[Statistic[Any]]) -> Findings:
    """The findings for a table that is already counted."""
    inputs, bars = Inputs({}, RowFilter()), Progress()
    with active_scheduler(inputs, bars) as scheduler:
        runner, scope = (
            Runner(inputs, scheduler, bars),
            Scope(inputs, scheduler.resources, Options()),
        )
        driver = Driver(runner.serve, scope, {("", CELLS): table})
        driver.resolve([("", statistic) for statistic in statistics])
    found = {statistic: value for (_, statistic), value in driver.results.items()}
    return Findings(found, table.n, 0, {}, runner.timings, None)
