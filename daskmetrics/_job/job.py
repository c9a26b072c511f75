"""One evaluation from start to end: the scheduler, progress, checkpoint and checks on the data."""

import math
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from daskmetrics._engine.checkpoints.resuming import attach_checkpoint
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.progress import show_progress
from daskmetrics._engine.run import Runner
from daskmetrics._engine.schedulers import active_scheduler
from daskmetrics._engine.settings import switch
from daskmetrics._engine.statistic import Options, Scope, Statistic
from daskmetrics._groups.statistics import groups_of, with_removed
from daskmetrics._io.files import Location
from daskmetrics._job.checks import Checks
from daskmetrics._job.noise import resolve_with_noise
from daskmetrics._job.rewrites import Watch
from daskmetrics._joins.pairing import Paired, one_by_one, pair_rows
from daskmetrics._rows.filtering import Omissions
from daskmetrics._rows.inputs import Inputs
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
    of_groups: Sequence[Statistic[Any]] = ()


def compute(
    inputs: Inputs,
    statistics: Sequence[Statistic[Any]],
    options: Options | None = None,
    run_options: RunOptions | None = None,
) -> dict[str, Findings]:
    """The findings for each clustering in `inputs`."""
    return compute_all(
        [Order(inputs, statistics, options or Options())], run_options or RunOptions()
    )


def compute_one(inputs: Inputs, statistic: Statistic[T], options: Options | None = None) -> T:
    (findings,) = compute(inputs, [statistic], options).values()
    return findings[statistic]


def compute_all(orders: Sequence[Order], run_options: RunOptions) -> dict[str, Findings]:
    """One after another, but from one seed, and of the inputs as they are now."""
    orders = [replace(order, inputs=part) for order in orders for part in one_by_one(order.inputs)]
    watches = [Watch(order.inputs) for order in orders]
    found: dict[str, Findings] = {}
    for order, watch in zip(orders, watches, strict=True):
        if first := next(iter(found.values()), None):
            order = replace(order, options=replace(order.options, seed=first.seed))
        found |= _run(order, watch, run_options)
    return found


def _run(order: Order, watch: Watch, run_options: RunOptions) -> dict[str, Findings]:
    inputs, options, groups = order.inputs, order.options, groups_of(order.of_groups)
    statistics = [*order.statistics, groups] if order.of_groups else order.statistics
    with show_progress(run_options.progress) as bars, active_scheduler(inputs, bars) as scheduler:
        runner, seed = Runner(inputs, scheduler, bars), secrets.randbits(32)
        strict = bool(switch("strict")) if run_options.strict is None else run_options.strict
        checks, paired = Checks(runner, strict, run_options.allow_absent), Paired(inputs)
        checks.before()
        if inputs.join:  # otherwise the stores need not be listed one more time
            with _unless_rewritten(watch, runner):
                paired = pair_rows(Scope(inputs, scheduler.resources, options), runner.serve_on)
                checks.after_pass()
        runner.inputs = inputs = replace(paired.inputs, found_noise={})
        if run_options.checkpoint is not None:
            seed = attach_checkpoint(
                runner, run_options.checkpoint, statistics, options, watch.marks
            )
        if options.is_random and options.seed is None:
            options = replace(options, seed=seed)
        with _unless_rewritten(watch, runner):
            found = resolve_with_noise(runner, checks.after_pass, inputs, options, statistics)
    checks.after_all(found.values())
    findings = {}
    for key, values in found.items():
        omissions = runner.omissions.get(key, Omissions())
        n_rows = math.prod(inputs.shape) - omissions.dropped
        values = checks.after_clustering(key, values)
        checks.after_dropping(key, values, paired.n_removed_without_truth, n_rows)
        findings[key] = Findings(
            values,
            n_rows,
            n_dropped=omissions.dropped + paired.n_removed,
            absent=checks.absent.counts(),
            timings=runner.timings,
            seed=options.seed,
            n_unmatched=paired.n_unmatched,
            omissions=omissions,
            groups=with_removed(values.get(groups, {}), paired.removed_by_group),
            n_noise=omissions.n_noise,
            n_ungrouped=omissions.ungrouped + paired.n_ungrouped,
        )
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
