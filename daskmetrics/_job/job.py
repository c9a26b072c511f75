"""One evaluation from start to end: the scheduler, progress, checkpoint and checks on the data."""

import math
import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from daskmetrics._core.schema import BY, FEATURES, SHARED
from daskmetrics._engine.checkpoints.resuming import attach_checkpoint
from daskmetrics._engine.driver import Turn
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.progress import show_progress
from daskmetrics._engine.run import Runner
from daskmetrics._engine.schedulers import active_scheduler
from daskmetrics._engine.settings import is_worth_compiling, switch
from daskmetrics._engine.statistic import Found, Options, Scope, Statistic
from daskmetrics._geometry.features.spans import SPANS
from daskmetrics._groups.findings import GroupFindings, with_removed
from daskmetrics._io.files import Location
from daskmetrics._job.checks import Checks
from daskmetrics._job.noise import resolve_with_noise
from daskmetrics._job.planning import Forecast, forecast, in_turn
from daskmetrics._job.rewrites import Watch
from daskmetrics._job.shelf import Shelf
from daskmetrics._joins.pairing import Paired, pair_rows
from daskmetrics._kernels.compiler import preferring_numpy
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.omissions import Omissions
from daskmetrics.errors import InputError, StorageError

T = TypeVar("T")
_SCALING = "scaling"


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

    A run is the passes that clusterings can share, in turns if their statistics are large.
    Clusterings with features of their own come in orders of their own. In a join each clustering
    has rows of its own, and so a run of its own too.
    """

    def __init__(self, orders: Sequence[Order], run_options: RunOptions | None = None) -> None:
        self._runs = [_for_inputs(order, own) for order in orders for own in _runs(order.inputs)]
        self._run_options = run_options or RunOptions()
        self._seed: int | None = None

    def plan(self, cluster: Resources | None = None) -> Forecast:
        progress = self._run_options.progress
        with self._choosing_kernels():
            return in_turn(
                [
                    forecast(r.inputs, r.all_statistics, r.options, progress, cluster)
                    for r in self._runs
                ]
            )

    def _choosing_kernels(self) -> AbstractContextManager[None]:
        """Its tasks follow the choice, and so do the small groups of a large job."""
        n_rows = max(run.inputs.most_rows for run in self._runs)
        return preferring_numpy(not is_worth_compiling(n_rows))

    def run(self) -> dict[str, Findings]:
        """The findings for each clustering, by its key."""
        return self.results(lambda _, findings: findings)

    def results(self, finish: Callable[[str, Findings], T]) -> dict[str, T]:
        """What `finish` makes of each clustering's findings, which are then let go."""
        watches, results = [Watch(order.inputs) for order in self._runs], dict[str, T]()
        with closing(Shelf()) as shelf, self._choosing_kernels():

            def hand_in(key: str, findings: Findings, room: int | None) -> None:
                result = finish(key, findings)
                results[key] = result if room is None else shelf.put(result, room)

            for order, watch in zip(self._runs, watches, strict=True):
                self._run(order, watch, hand_in)
        return results

    def _run(
        self, order: Order, watch: Watch, hand_in: Callable[[str, Findings, int | None], None]
    ) -> None:
        """`hand_in` is also told the memory that results may keep, unless they are the last."""
        inputs, chosen = order.inputs, self._run_options
        with show_progress(chosen.progress) as bars, active_scheduler(inputs, bars) as scheduler:
            runner, room = Runner(inputs, scheduler, bars), scheduler.resources.turn_bytes
            strict = bool(switch("strict")) if chosen.strict is None else chosen.strict
            checks, paired = Checks(runner, strict, chosen.allow_absent), Paired(inputs)
            checks.before()
            if inputs.join:  # otherwise the stores need not be listed one more time
                with _unless_rewritten(watch, runner):
                    paired = pair_rows(
                        Scope(inputs, scheduler.resources, order.options), runner.serve_on
                    )
                    checks.after_pass()
            runner.inputs = replace(paired.inputs, found_noise={})
            order = replace(order, options=self._resume(order, runner, watch))
            turns = _Turns(order, paired, runner, checks)
            with _unless_rewritten(watch, runner):
                found = turns.take()
                while turns.waiting:
                    for key in list(found):
                        hand_in(key, turns.findings(key, found.pop(key)), room)
                    found = turns.take()
        checks.after_all()
        is_last = inputs is self._runs[-1].inputs
        for key in list(found):
            hand_in(key, turns.findings(key, found.pop(key)), None if is_last else room)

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


class _Turns:
    """The clusterings of a run, as many at a time as have room for their statistics."""

    def __init__(self, order: Order, paired: Paired, runner: Runner, checks: Checks) -> None:
        self._order, self._paired, self._runner, self._checks = order, paired, runner, checks
        self.waiting = paired.inputs.clusterings
        self._n_all = self._n_offered = len(self.waiting)

    def take(self) -> dict[str, Found]:
        """The statistics of the next clusterings."""
        order, runner, turn = self._order, self._runner, Turn(self.waiting[: self._n_offered])
        if len(self.waiting) < self._n_all:
            runner.omissions, runner.timings = {}, []
        runner.inputs = inputs = replace(self._paired.inputs, found_noise={})
        resolve = partial(resolve_with_noise, runner, self._checks.after_pass)
        if inputs.standardize:
            spans = resolve(inputs, order.options, [SPANS], turn)
            centres, turn = not inputs.keeps_sparse, Turn(list(spans))
            scalings = {key: own[SPANS.name].scaling(centres=centres) for key, own in spans.items()}
            inputs = replace(inputs, scalings=scalings)
        found = resolve(inputs, order.options, order.all_statistics, turn)
        for key in found.keys() & inputs.scalings.keys():
            found[key][_SCALING] = inputs.scalings[key]
        self._checks.after_turn(found.values())
        self.waiting = [key for key in self.waiting if key not in found]
        # What is counted and then does not fit is wasted, so the next turn goes by this one.
        has_room = 2 * (turn.n_bytes or 0) <= runner.scheduler.resources.turn_bytes
        self._n_offered = 2 * len(found) if has_room else len(found)
        return found

    def findings(self, key: str, found: Found) -> Findings:
        """They are for a clustering of the latest turn."""
        order, paired, checks = self._order, self._paired, self._checks
        omissions = self._runner.omissions.get(key, Omissions())
        n_rows = math.prod(paired.inputs.shape) - omissions.dropped
        values = checks.after_clustering(key, found)
        checks.after_dropping(key, values, paired.n_removed_without_truth, n_rows)
        groups = values[order.with_groups.name] if order.with_groups else None
        return Findings(
            values,
            n_rows,
            n_dropped=omissions.dropped + paired.n_removed,
            absent=checks.absent.counts(),
            timings=self._runner.timings,
            seed=order.options.seed,
            n_unmatched=paired.n_unmatched,
            omissions=omissions,
            groups=with_removed(groups, paired.removed_by_group),
            n_noise=omissions.n_noise,
            n_ungrouped=omissions.missing_alone.get(BY, 0) + paired.n_ungrouped,
        )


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


def _for_inputs(order: Order, inputs: Inputs) -> Order:
    """Its distance learns which features are categories."""
    if (X := inputs.sources.get(FEATURES)) is None or not X.categorical:
        return replace(order, inputs=inputs)
    distance = order.options.distance.for_columns(X.categorical)
    return replace(order, inputs=inputs, options=replace(order.options, distance=distance))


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
