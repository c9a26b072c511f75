"""The best matchings. A split table is put together again, a connected part at a time."""

import math
from dataclasses import replace
from functools import partial
from typing import cast

from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._engine.passes.regroup import Regroup
from daskmetrics._engine.statistic import Recipe, Scope, run, saved_statistic, statistic
from daskmetrics._tables.counts import ByLabel
from daskmetrics._tables.matching import Matching, Patch, Routed, Settled, route_to_clusters, settle
from daskmetrics._tables.statistics import COUNTS, OVERLAP, SUMMARY
from daskmetrics._tables.summaries import SplitSummary

_SMALL_PART = 4096  # cells, which any worker can hold
_MOST_TURNS = 40


@statistic
def MATCHING(scope: Scope) -> Recipe[Matching]:
    counts, overlap = (yield from COUNTS), (yield from OVERLAP)
    if (table := counts.table) is not None:
        if table.is_fractional and table.single_cells().any():
            raise Unavailable("singletons and noise cannot be matched with fractional weights")
        return Matching(overlap, Patch.whole(table))
    split = counts.sketched()
    if split.is_fractional or (split.has_singletons and scope.rules.has_weights):
        raise Unavailable(
            f"a split table is matched only with whole weights and no singletons, and "
            f"{counts.too_large}"
        )
    summary = cast(SplitSummary, (yield from SUMMARY))
    listed = [own for side in (summary.true, summary.pred) for own in (side.heavy, side.worst)]
    if all(matches.parts.max(initial=0) <= _largest_part(scope) for matches in listed):
        settled = yield from SETTLED
        if not settled.n_open:
            return Matching(overlap, settled)
    raise Unavailable(f"over {_largest_part(scope):,} cells are connected, and {counts.too_large}")


def _largest_part(scope: Scope) -> int:
    return max(_SMALL_PART, scope.resources.max_cells // 16)


@saved_statistic
def SETTLED(scope: Scope) -> Recipe[Settled]:
    """The matchings of a split table. Cells stay open if a connected part is too large."""
    if (counts := (yield from COUNTS)).table is not None:
        return Settled()
    split, overlap = counts.sketched(), (yield from OVERLAP)
    n_cells = split.n_cells + (overlap.true.k + overlap.pred.k if split.has_singletons else 0)
    work = ByLabel(
        by_true=True, summarise=route_to_clusters, merge=Settled.merge, choice=Block.spelt_out
    )
    first = split.regroup(scope, work, n_cells)
    last, kept = yield from run(replace(first, stage="matching", keeps=True))
    turns: list[Settled] = []
    while last.n_open and last.largest_open <= _largest_part(scope) and len(turns) < _MOST_TURNS:
        n_shards = math.ceil(2 * last.n_open / max(2 * _SMALL_PART, scope.resources.max_cells))
        request = Regroup(
            stage="matching",
            n_shards=n_shards,
            n_items=last.n_open,
            split=partial(_split, n_shards),
            merge_pieces=Patch.merge,
            summarise=partial(settle, len(turns)),
            merge=Settled.merge,
            keeps=True,
            kept=kept,
        )
        last, kept = yield from run(request)
        turns.append(last)
    return replace(Settled.merge(turns), n_open=last.n_open)


def _split(n_shards: int, number: int, routed: Routed, shards: range) -> list[Patch]:
    return routed.split(n_shards, shards)
