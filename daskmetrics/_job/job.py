"""One evaluation from start to end: the scheduler, progress, checkpoint and checks on the data."""

import math
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from daskmetrics._core.schema import BY, SHARED
from daskmetrics._engine.checkpoints.resuming import attach_checkpoint
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.progress import show_progress
from daskmetrics._engine.run import Runner
from daskmetrics._engine.schedulers import active_scheduler
from daskmetrics._engine.settings import switch
from daskmetrics._engine.statistic import Options, Scope, Statistic
from daskmetrics._groups.findings import GroupFindings, with_removed
from daskmetrics._io.files import Location
from daskmetrics._job.checks import Checks
from daskmetrics._job.noise import resolve_with_noise
from daskmetrics._job.planning import Forecast, forecast, in_turn
from daskmetrics._job.rewrites import Watch
from daskmetrics._joins.pairing import Paired, pair_rows
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.omissions import Omissions
from daskmetrics.errors import InputError, StorageError

T = TypeVar("T")


@dataclass(frozen=True)
class RunOptions:
    """The user's choices that change no statistic."""

    checkpoint: Location | None = None
    strict: bool | None = None
    allow_absent: Collection[str] = ()
    progress: bool | None = None


@dataclass(frozen=True)
class Order:
    """Statistics that are wanted of some inputs."""

    inputs: Inputs
    statistics: Sequence[Statistic[Any]]
    options: Options = field(default_factory=Options)
    with_groups: Statistic[GroupFindings] | None = None
    """The statistic that scores each group, if there are groups."""

    @property
    def all_statistics(self) -> list[Statistic[Any]]:
        return [*self.statistics, self.with_groups] if self.with_groups else list(self.statistics)


class Job:
    """One call of a user. All its runs share a seed, and see the inputs as they were at its start.

    A run is the passes that clusterings can share. Clusterings with features of their own come in
    orders of their own. In a join each clustering has rows of its own, and so a run of its own too.
    """

    def __init__(self, orders: Sequence[Order], run_options: RunOptions | None = None) -> None:
        self._runs = [replace(order, inputs=own) for order in orders for own in _runs(order.inputs)]
        self._run_options = run_options or RunOptions()
        self._seed: int | None = None

    def plan(self, cluster: Resources | None = None) -> Forecast:
        progress = self._run_options.progress
        return in_turn(
            [forecast(r.inputs, r.all_statistics, r.options, progress, cluster) for r in self._runs]
        )

    def run(self) -> dict[str, Findings]:
        """The findings for each clustering, by its key."""
        watches, found = [Watch(order.inputs) for order in self._runs], dict[str, Findings]()
        for order, watch in zip(self._runs, watches, strict=True):
            found |= self._run(order, watch)
        return found

    def _run(self, order: Order, watch: Watch) -> dict[str, Findings]:
        inputs, chosen = order.inputs, self._run_options
        with show_progress(chosen.progress) as bars, active_scheduler(inputs, bars) as scheduler:
            runner = Runner(inputs, scheduler, bars)
            strict = bool(switch("strict")) if chosen.strict is None else chosen.strict
            checks, paired = Checks(runner, strict, chosen.allow_absent), Paired(inputs)
            checks.before()
            if inputs.join:  # otherwise the stores need not be listed one more time
                with _unless_rewritten(watch, runner):
                    paired = pair_rows(
                        Scope(inputs, scheduler.resources, order.options), runner.serve_on
                    )
                    checks.after_pass()
            runner.inputs = inputs = replace(paired.inputs, found_noise={})
            options = self._resume(order, runner, watch)
            with _unless_rewritten(watch, runner):
                found = resolve_with_noise(
                    runner, checks.after_pass, inputs, options, order.all_statistics
                )
        checks.after_all(found.values())
        findings = {}
        for key, values in found.items():
            omissions = runner.omissions.get(key, Omissions())
            n_rows = math.prod(inputs.shape) - omissions.dropped
            values = checks.after_clustering(key, values)
            checks.after_dropping(key, values, paired.n_removed_without_truth, n_rows)
            groups = values[order.with_groups.name] if order.with_groups else None
            findings[key] = Findings(
                values,
                n_rows,
                n_dropped=omissions.dropped + paired.n_removed,
                absent=checks.absent.counts(),
                timings=runner.timings,
                seed=options.seed,
                n_unmatched=paired.n_unmatched,
                omissions=omissions,
                groups=with_removed(groups, paired.removed_by_group),
                n_noise=omissions.n_noise,
                n_ungrouped=omissions.missing_alone.get(BY, 0) + paired.n_ungrouped,
            )
        return findings

    def _resume(self, order: Order, runner: Runner, watch: Watch) -> Options:
        """It attaches any checkpoint, and gives the options with the job's seed."""
        options, drawn = order.options, secrets.randbits(32)
        if options.seed is None:
            options = replace(options, seed=self._seed)
        if (root := self._run_options.checkpoint) is not None:
            drawn = attach_checkpoint(runner, root, order.all_statistics, options, watch.marks)
        if options.is_random and options.seed is None:
            self._seed = drawn
            options = replace(options, seed=drawn)
        return options


def compute(
    inputs: Inputs,
    statistics: Sequence[Statistic[Any]],
    options: Options | None = None,
    run_options: RunOptions | None = None,
) -> dict[str, Findings]:
    """It runs a job of one order."""
    return Job([Order(inputs, statistics, options or Options())], run_options).run()


def compute_one(inputs: Inputs, statistic: Statistic[T], options: Options | None = None) -> T:
    (findings,) = compute(inputs, [statistic], options).values()
    return findings[statistic]


def _runs(inputs: Inputs) -> list[Inputs]:
    if not inputs.join:
        return [inputs]
    return [
        inputs.only(k for k in inputs.sources if k in (*SHARED, key)) for key in inputs.clusterings
    ]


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
