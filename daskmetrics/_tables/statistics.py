"""The statistics of two labelings."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from daskmetrics._core.block import Block
from daskmetrics._core.columns import Columns
from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.schema import BY, FEATURES
from daskmetrics._core.table import Table
from daskmetrics._core.weights import table_to_keep
from daskmetrics._engine.grid import spans
from daskmetrics._engine.memory import CELL_BYTES
from daskmetrics._engine.passes.map import Map
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, run, statistic
from daskmetrics._io.held import Kept
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.restarting import restarted
from daskmetrics._tables.counts import Counts, counting, most_cells
from daskmetrics._tables.group_tables import GroupTables
from daskmetrics._tables.layers import Layers
from daskmetrics._tables.overlap import (
    Chance,
    FractionalSide,
    Overlap,
    PairCounts,
    expected_entropy,
)
from daskmetrics._tables.sharding import ShardSummary
from daskmetrics._tables.summaries import SplitSummary, Summary
from daskmetrics.errors import LimitError

_SIZE_PAIRS_PER_TASK = 200_000


def layering(scope: Scope, leaf: Callable[[Block], Any], merge: Callable[..., Any]) -> Recipe[Any]:
    most = most_cells(scope)
    growth = min(math.prod(scope.inputs.shape), 2 * most) * CELL_BYTES
    return run(
        Reduction(
            stage="contingency",
            leaf=leaf,
            merge=partial(merge, most),
            features=False,
            growth=growth,
        )
    )


@statistic
def BY_FOLD(scope: Scope) -> Recipe[Layers]:
    return layering(scope, Layers.by_fold, Layers.merge)


@statistic
def BY_GROUP(scope: Scope) -> Recipe[GroupTables]:
    return layering(scope, partial(GroupTables.of, scope.options.intervals), GroupTables.merge)


def counts_by_group(inputs: Inputs) -> bool:
    """Whether one table of groups, classes and clusters tells all about the groups."""
    needs_more = FEATURES in inputs.sources or inputs.row_filter.truth_sample or inputs.views
    return BY in inputs.sources and not needs_more and inputs.graph is None


@statistic
def COUNTS(scope: Scope) -> Recipe[Counts]:
    most, inputs = most_cells(scope), scope.inputs
    if math.prod(scope.inputs.shape) > most:
        scope.note(
            f"A table of more than {most:,} cells is split over the workers, which reads the "
            "labels at least twice more."
        )
    if scope.options.intervals:
        return (yield from BY_FOLD).counts
    if counts_by_group(inputs) and not inputs.restart:
        return (yield from BY_GROUP).layers.counts
    counts: Counts = yield from run(counting(scope))
    return counts


@statistic
def SUMMARY(scope: Scope) -> Recipe[Summary]:
    counts = yield from COUNTS
    return (yield from counts.summary(scope))


@statistic
def SUMMARY_IF_FREE(scope: Scope) -> Recipe[None]:
    """Summarises a whole table for the listings. A split one would take two more passes."""
    if (yield from COUNTS).table is not None:
        yield from SUMMARY


@statistic
def TABLE(scope: Scope) -> Recipe[Table]:
    yield from SUMMARY_IF_FREE
    return (yield from COUNTS).whole()


@statistic
def COUNTS_FOR_USER(scope: Scope) -> Recipe[Counts]:
    """Shards cannot stand in for these, so they may use the memory that shards leave free."""
    counts: Counts = yield from run(counting(scope, 4 * most_cells(scope), count=table_to_keep))
    if counts.table is None:
        raise LimitError(f"Use evaluate for these labels: {counts.too_large}.")
    return counts


@dataclass(frozen=True)
class ListedShards:
    """Every cluster of a split table, to be fetched from the workers a shard at a time."""

    kept: Sequence[Kept]
    summary: ShardSummary

    def __iter__(self) -> Iterator[Columns]:
        mixed = self.summary.side.mixed
        for shard in self.kept:
            yield shard.get().columns(by_true=False, mixed=mixed)
        yield self.summary.heavy.columns(by_true=False, mixed=mixed)


@statistic
def LISTED_SHARDS(scope: Scope) -> Recipe[ListedShards | None]:
    """None for a whole table, whose report lists every cluster."""
    if (counts := (yield from COUNTS)).table is not None:
        return None
    summary = cast(SplitSummary, (yield from SUMMARY))
    return ListedShards((yield from counts.sketched().every_cluster(scope)), summary.pred)


@statistic
def PAIRS(scope: Scope) -> Recipe[PairCounts]:
    return (yield from SUMMARY).pairs()


@statistic
def OVERLAP(scope: Scope) -> Recipe[Overlap]:
    return (yield from SUMMARY).overlap()


@statistic
def CHANCE(scope: Scope) -> Recipe[Chance]:
    overlap = yield from OVERLAP
    if isinstance(overlap.true, FractionalSide):
        raise Degenerate("it shuffles whole rows, and some weights are fractions")
    simpler, other = overlap.simpler_first
    n_tasks = min(len(simpler.sizes) * len(other.sizes) // _SIZE_PAIRS_PER_TASK, 1024)
    expect, parts = partial(expected_entropy, simpler, other), spans(len(simpler.sizes), n_tasks)
    if len(parts) == 1:
        return Chance(overlap, expect(parts[0]))
    return Chance(
        overlap, math.fsum((yield from run(Map(stage="chance", function=expect, items=parts))))
    )


def with_ignored(restart: bool, block: Block) -> Block:
    block = (block.as_given or block).with_ignored()
    return restarted(block) if restart else block


@statistic
def COUNTS_WITH_IGNORED(scope: Scope) -> Recipe[Counts]:
    """They include the ignored rows, since an object may lie partly on background or on void."""
    inputs = scope.inputs
    if not inputs.row_filter.drops_rows and inputs.restart == inputs.objects_restart:
        return (yield from COUNTS)
    choice = partial(with_ignored, inputs.objects_restart)
    counts: Counts = yield from run(counting(scope, choice=choice))
    return counts
