"""The statistics of two labelings."""

import math
from functools import partial

from daskmetrics._engine.grid import spans
from daskmetrics._engine.memory import CELL_BYTES
from daskmetrics._engine.passes.fold import Fold
from daskmetrics._engine.passes.map import Map
from daskmetrics._engine.passes.regroup import Regroup
from daskmetrics._recipes.statistic import Recipe, Scope, Work, run, statistic
from daskmetrics._stats.degenerate import Unavailable
from daskmetrics._stats.overlap import (
    Chance,
    Overlap,
    PairCounts,
    count_pairs,
    expected_entropy,
    pair_counts,
)
from daskmetrics._stats.sharding import (
    Oversized,
    Sharding,
    ShardSummary,
    merge_up_to,
    tabulate_block,
)
from daskmetrics._stats.table import Table, merge_tables
from daskmetrics.errors import LimitError

_SIZE_PAIRS_PER_TASK = 200_000


def _count(scope: Scope, max_cells: int) -> Recipe[Table | Oversized]:
    merge, growth = partial(merge_up_to, max_cells), min(math.prod(scope.inputs.shape), max_cells)
    return run(
        Fold("contingency", tabulate_block, merge, features=False, growth=growth * CELL_BYTES)
    )


def _too_large(oversized: Oversized) -> str:
    return (
        f"the contingency table has about {oversized.n_cells:,} cells, too many to hold in one "
        "place. Raise daskmetrics.max-cells if memory allows"
    )


@statistic
def CELLS(scope: Scope) -> Recipe[Table | Oversized]:
    most = scope.resources.max_cells
    if math.prod(scope.inputs.shape) > most:
        scope.note(
            f"A table of more than {most:,} cells is split over the workers, which reads the "
            "labels at least twice more."
        )
    return _count(scope, most)


@statistic
def TABLE(scope: Scope) -> Recipe[Table]:
    cells = yield from CELLS
    if isinstance(cells, Oversized):
        raise Unavailable(_too_large(cells))
    return cells


@statistic
def TABLE_FOR_USER(scope: Scope) -> Recipe[Table]:
    """Shards cannot stand in for this one, so it may use the memory that they would leave free."""
    cells = yield from _count(scope, 4 * scope.resources.max_cells)
    if isinstance(cells, Oversized):
        raise LimitError(f"Use evaluate for these labels: {_too_large(cells)}.")
    return cells


@statistic
def SHARDS(scope: Scope) -> Recipe[list[ShardSummary]]:
    """An oversized table, summarised by class and then by cluster."""
    cells = yield from CELLS
    assert isinstance(cells, Oversized)
    n_shards = math.ceil(2 * cells.n_cells / scope.resources.max_cells)
    regroups = []
    for by_true, heavy in ((True, cells.heavy_true), (False, cells.heavy_pred)):
        stage = "shards by class" if by_true else "shards by cluster"
        sharding = Sharding(by_true, n_shards, heavy)
        steps = sharding.split, merge_tables, sharding.summarise, ShardSummary.merge
        regroups.append(Regroup(stage, n_shards, cells.n_cells, *steps))
    summaries: list[ShardSummary] = yield Work(regroups)
    return summaries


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
