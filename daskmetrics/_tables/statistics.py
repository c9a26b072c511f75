"""The statistics of two labelings."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from daskmetrics._core.block import BY, Block
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.labels import Vocabulary
from daskmetrics._core.table import Table, merge_tables
from daskmetrics._engine.grid import spans
from daskmetrics._engine.memory import CELL_BYTES
from daskmetrics._engine.outcome import Merge
from daskmetrics._engine.passes.map import Map
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.passes.regroup import Regroup
from daskmetrics._engine.statistic import Recipe, Scope, Work, run, statistic
from daskmetrics._io.held import Kept
from daskmetrics._rows.inputs import FEATURES, Inputs
from daskmetrics._tables.group_tables import GroupTables
from daskmetrics._tables.layers import Layers
from daskmetrics._tables.overlap import (
    Chance,
    Overlap,
    PairCounts,
    count_pairs,
    expected_entropy,
    pair_counts,
)
from daskmetrics._tables.sharding import (
    Oversized,
    Sharding,
    ShardSummary,
    View,
    list_shard,
    merge_up_to,
    summarise_shard,
    tabulate_block,
)
from daskmetrics.errors import LimitError

_SIZE_PAIRS_PER_TASK = 200_000


def counting(scope: Scope, most: int | None = None, view: View | None = None) -> Reduction:
    """It gives a table, or `Oversized` past so many cells."""
    most = most or scope.resources.max_cells
    steps, growth = (
        (partial(tabulate_block, view), partial(merge_up_to, most)),
        min(math.prod(scope.inputs.shape), most),
    )
    return Reduction("contingency", *steps, features=False, growth=growth * CELL_BYTES)


def sharding(
    scope: Scope,
    n_cells: int,
    by_true: bool,
    summarise: Callable[[Table], Any],
    merge: Merge,
    view: View | None = None,
    heavy: Vocabulary = (),
) -> Regroup:
    """It shows `summarise` each shard of a table, with whole classes or clusters as its rows."""
    n_shards = math.ceil(2 * n_cells / scope.resources.max_cells)
    split = Sharding(by_true, n_shards, heavy, view).split
    stage = "shards by class" if by_true else "shards by cluster"
    return Regroup(stage, n_shards, n_cells, split, merge_tables, summarise, merge)


def too_large(oversized: Oversized) -> str:
    return (
        f"the contingency table has about {oversized.n_cells:,} cells, too many to hold in one "
        "place. Raise daskmetrics.max-cells if memory allows"
    )


def layering(scope: Scope, leaf: Callable[[Block], Any], merge: Callable[..., Any]) -> Recipe[Any]:
    most = scope.resources.max_cells
    growth = min(math.prod(scope.inputs.shape), 2 * most) * CELL_BYTES
    return run(Reduction("contingency", leaf, partial(merge, most), features=False, growth=growth))


@statistic
def BY_FOLD(scope: Scope) -> Recipe[Layers]:
    return layering(scope, Layers.by_fold, Layers.merge)


@statistic
def BY_GROUP(scope: Scope) -> Recipe[GroupTables]:
    return layering(scope, partial(GroupTables.of, scope.options.intervals), GroupTables.merge)


def counts_by_group(inputs: Inputs) -> bool:
    """Whether one table of groups, classes and clusters tells all about the groups."""
    needs_more = FEATURES in inputs.sources or inputs.row_filter.truth_sample or inputs.views
    return BY in inputs.sources and not needs_more


@statistic
def CELLS(scope: Scope) -> Recipe[Table | Oversized]:
    most, inputs = scope.resources.max_cells, scope.inputs
    if math.prod(scope.inputs.shape) > most:
        scope.note(
            f"A table of more than {most:,} cells is split over the workers, which reads the "
            "labels at least twice more."
        )
    if scope.options.intervals:
        return (yield from BY_FOLD).whole
    if counts_by_group(inputs) and not inputs.restart:
        return (yield from BY_GROUP).layers.whole
    cells: Table | Oversized = yield from run(counting(scope))
    return cells


@statistic
def TABLE(scope: Scope) -> Recipe[Table]:
    cells = yield from CELLS
    if isinstance(cells, Oversized):
        raise Unavailable(too_large(cells))
    return cells


@statistic
def TABLE_FOR_USER(scope: Scope) -> Recipe[Table]:
    """Shards cannot stand in for this one, so it may use the memory that they would leave free."""
    cells = yield from run(counting(scope, 4 * scope.resources.max_cells))
    if isinstance(cells, Oversized):
        raise LimitError(f"Use evaluate for these labels: {too_large(cells)}.")
    table: Table = cells.in_order()
    return table


@statistic
def SHARDS(scope: Scope) -> Recipe[list[ShardSummary]]:
    """An oversized table, summarised by class and then by cluster."""
    cells = yield from CELLS
    assert isinstance(cells, Oversized)
    regroups = [
        sharding(
            scope,
            cells.n_cells,
            by_true,
            partial(summarise_shard, heavy),
            ShardSummary.merge,
            heavy=heavy,
        )
        for by_true, heavy in ((True, cells.heavy_true), (False, cells.heavy_pred))
    ]
    summaries: list[ShardSummary] = yield Work(regroups)
    return summaries


@statistic
def LISTED_SHARDS(scope: Scope) -> Recipe[list[Kept]]:
    """If the table is split: the `Matches` of each shard's clusters, which stay on the workers."""
    cells = yield from CELLS
    if isinstance(cells, Table):
        return []
    yield from SHARDS  # for the clusters that are spread over them all
    steps = partial(list_shard, cells.heavy_pred), len
    regroup = sharding(scope, cells.n_cells, False, *steps, heavy=cells.heavy_pred)
    kept: list[Kept] = (yield from run(replace(regroup, stage="listing", keeps=True)))[1]
    return kept


@statistic
def PAIRS(scope: Scope) -> Recipe[PairCounts]:
    cells = yield from CELLS
    if isinstance(cells, Table):
        return count_pairs(cells)
    true, pred = yield from SHARDS
    return pair_counts(true.side.n, true.pairs_in_cells, true.side.pairs, pred.side.pairs)


@statistic
def OVERLAP(scope: Scope) -> Recipe[Overlap]:
    cells = yield from CELLS
    if isinstance(cells, Table):
        return Overlap.of(cells)
    true, pred = yield from SHARDS
    return Overlap(true.side, pred.side)


@statistic
def CHANCE(scope: Scope) -> Recipe[Chance]:
    overlap = yield from OVERLAP
    simpler, other = overlap.simpler_first
    n_tasks = min(len(simpler.sizes) * len(other.sizes) // _SIZE_PAIRS_PER_TASK, 1024)
    expect, parts = partial(expected_entropy, simpler, other), spans(len(simpler.sizes), n_tasks)
    if len(parts) == 1:
        return Chance(overlap, expect(parts[0]))
    return Chance(overlap, math.fsum((yield from run(Map("chance", expect, parts)))))
