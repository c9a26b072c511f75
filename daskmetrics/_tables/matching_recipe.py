"""The best matchings. A split table is put together again, a connected part at a time."""

import math
from dataclasses import replace
from functools import partial

from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.table import Table
from daskmetrics._engine.passes.regroup import Regroup
from daskmetrics._engine.statistic import Recipe, Scope, run, saved_statistic, statistic
from daskmetrics._tables.matching import Matching, Patch, Routed, Settled, route_to_clusters, settle
from daskmetrics._tables.statistics import CELLS, OVERLAP, SHARDS, sharding, too_large

_SMALL_PART = 4096  # cells, which any worker can hold
_MOST_TURNS = 40


@statistic
def MATCHING(scope: Scope) -> Recipe[Matching]:
    cells, overlap = (yield from CELLS), (yield from OVERLAP)
    if isinstance(cells, Table):
        return Matching(overlap, Patch.whole(cells))
    listed = [matches for side in (yield from SHARDS) for matches in (side.heavy, side.worst)]
    if all(matches.parts.max(initial=0) <= _largest_part(scope) for matches in listed):
        settled = yield from SETTLED
        if not settled.n_open:
            return Matching(overlap, settled)
    raise Unavailable(f"over {_largest_part(scope):,} cells are connected, and {too_large(cells)}")


def _largest_part(scope: Scope) -> int:
    return max(_SMALL_PART, scope.resources.max_cells // 16)


@saved_statistic
def SETTLED(scope: Scope) -> Recipe[Settled]:
    """Of a split table. Cells stay open if a connected part is too large."""
    cells = yield from CELLS
    if isinstance(cells, Table):
        return Settled()
    overlap = yield from OVERLAP
    singletons = overlap.true.k + overlap.pred.k if cells.has_singletons else 0
    n_cells = cells.n_cells + singletons
    first = sharding(scope, n_cells, True, route_to_clusters, Settled.merge, Block.spelt_out)
    last, kept = yield from run(replace(first, stage="matching", keeps=True))
    turns: list[Settled] = []
    while last.n_open and last.largest_open <= _largest_part(scope) and len(turns) < _MOST_TURNS:
        n_shards = math.ceil(2 * last.n_open / max(2 * _SMALL_PART, scope.resources.max_cells))
        steps = partial(_split, n_shards), Patch.merge, partial(settle, len(turns)), Settled.merge
        last, kept = yield from run(Regroup("matching", n_shards, last.n_open, *steps, True, kept))
        turns.append(last)
    return replace(Settled.merge(turns), n_open=last.n_open)


def _split(n_shards: int, number: int, routed: Routed, shards: range) -> list[Patch]:
    return routed.split(n_shards, shards)
