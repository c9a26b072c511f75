"""The best matchings. A split table is put together again, a connected part at a time."""

import math
from dataclasses import replace
from functools import partial
from itertools import count

from daskmetrics._engine.passes.regroup import Regroup
from daskmetrics._recipes.statistic import Recipe, Scope, run, statistic
from daskmetrics._recipes.tables import CELLS, OVERLAP, SHARDS, sharding, too_large
from daskmetrics._stats.degenerate import Unavailable
from daskmetrics._stats.matching import Matching, Patch, Routed, Settled, route_to_clusters, settle
from daskmetrics._stats.table import Table

_SMALL_PART = 4096  # cells, which any worker can hold
_MOST_TURNS = 40


@statistic
def MATCHING(scope: Scope) -> Recipe[Matching]:
    cells, overlap = (yield from CELLS), (yield from OVERLAP)
    if isinstance(cells, Table):
        return Matching(overlap, Patch.whole(cells))
    most = max(_SMALL_PART, scope.resources.max_cells // 16)
    tangled = Unavailable(f"over {most:,} cells are connected, and {too_large(cells)}")
    if any(side.heavy.parts.max(initial=0) > most for side in (yield from SHARDS)):
        raise tangled
    first = sharding(scope, cells, True, route_to_clusters, Settled.merge)
    last, kept = yield from run(replace(first, stage="matching", keeps=True))
    turns = []
    for turn in count():
        if not last.n_open:
            break
        if last.largest_open > most or turn == _MOST_TURNS:
            raise tangled
        n_shards = math.ceil(2 * last.n_open / max(2 * _SMALL_PART, scope.resources.max_cells))
        steps = partial(_split, n_shards), Patch.merge, partial(settle, turn), Settled.merge
        last, kept = yield from run(Regroup("matching", n_shards, last.n_open, *steps, True, kept))
        turns.append(last)
    return Matching(overlap, Settled.merge(turns))


def _split(n_shards: int, number: int, routed: Routed, shards: range) -> list[Patch]:
    return routed.split(n_shards, shards)
