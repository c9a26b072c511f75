"""The silhouettes of all rows, exact or to a tolerance, or of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.block import N_FOLDS, Block, as_folds
from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.labels import hashed
from daskmetrics._engine.memory import row_bytes
from daskmetrics._engine.passes.base import concatenate
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import (
    Options,
    Recipe,
    Scope,
    StartEarly,
    Unforeseen,
    quadratic,
    run,
    statistic,
    weighted_statistic,
)
from daskmetrics._geometry import guesses
from daskmetrics._geometry.means.central import CentralRows
from daskmetrics._geometry.pairs import distance_sums
from daskmetrics._geometry.silhouette.audit import Verdict
from daskmetrics._geometry.silhouette.estimates import estimate_all
from daskmetrics._geometry.silhouette.profiles import Folds, Portraits, Profile, WorstRows
from daskmetrics._geometry.silhouette.routes import (
    CENSUS,
    ROUTE,
    Collector,
    needs_all_pairs,
    score_exactly,
    score_some,
)
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._geometry.silhouette.row_table import row_table, writing
from daskmetrics._geometry.silhouette.sampling import Census, Drawn, Sample
from daskmetrics._geometry.silhouette.silhouettes import Silhouettes
from daskmetrics._io.row_files import Part


@dataclass(frozen=True)
class _Profiles(Collector):
    k: int
    lists: bool
    in_folds: bool

    def take(self, block: Block, scores: RowScores) -> Profile:
        weights, portraits, folds = block.weights, None, None
        if self.lists:
            worst = WorstRows.of(scores, block.positions, block.names_at)
            central = CentralRows.of(self.k, scores.own, scores.insides, block)
            portraits = Portraits.of(scores, weights, worst, central)
        if self.in_folds:
            dealt, noise = block.folds(), block.noise_rows[1]
            rows, all_weights = slice(0) if noise is None else noise, block.all_weights
            of_noise = np.bincount(
                dealt[rows], None if all_weights is None else all_weights[rows], N_FOLDS
            )
            own = dealt if block.clustered is None else dealt[block.clustered]
            folds = Folds.of(scores, weights, own, of_noise.astype(np.float64))
        return Profile.of(self.k, scores, weights, portraits, folds)

    def merge(self, parts: Sequence[Profile]) -> Profile:
        return Profile.merge(parts)


def pair_seconds(options: Options, n_features: int) -> float:
    if options.distance.follows_from_moments or options.sample_size:
        return 0.0
    return options.distance.pair_seconds(n_features)


@quadratic("silhouette", pair_seconds)
@weighted_statistic
def SILHOUETTES(scope: Scope) -> Recipe[Silhouettes]:
    census, options = (yield from CENSUS), scope.options
    if options.sample_size is not None and options.sample_size < census.n:
        return (yield from _of_sample(scope, census, options.sample_size))
    collector = _Profiles(len(census.sizes), options.lists, options.intervals)
    if options.rows_out is None:
        profile, verdict = yield from score_all(scope, collector)
        return Silhouettes(census, profile, verdict=verdict)
    writer = yield from writing(scope, options.rows_out, collector)
    (profile, parts), verdict = yield from score_all(scope, writer)
    return Silhouettes(census, profile, verdict=verdict, written=parts)


@statistic
def WRITTEN_ROWS(scope: Scope, with_silhouettes: bool = True) -> Recipe[Sequence[Part]]:
    """The parts of `rows_out`. If there is a silhouette, its tasks write them."""
    assert scope.options.rows_out
    try:
        if with_silhouettes:
            return (yield from SILHOUETTES).written
    except Unforeseen:
        raise
    except Degenerate:
        pass
    table = yield from row_table(scope, scope.options.rows_out, with_silhouettes)
    reduction = Reduction(stage="rows", leaf=table.write, merge=concatenate, writes=True)
    parts: list[Part] = yield from run(reduction)
    return parts


def _of_sample(scope: Scope, census: Census, size: int) -> Recipe[Silhouettes]:
    drawn = yield from _take_sample(scope, census, size)
    positions, options = drawn.rows.positions, scope.options
    scores = yield from score_some(
        scope, "silhouette", drawn.rows, nominal_size=int(drawn.draws.sum())
    )
    tallies = None if census.block_weights is None else drawn.draws.astype(np.float64)
    worst = WorstRows.of(scores, positions, drawn.names.__getitem__)
    dealt = as_folds(hashed(positions, salt=1))
    profile = Profile.of(
        len(census.sizes),
        scores,
        tallies,
        Portraits.of(scores, tallies, worst, central=None) if options.lists else None,
        Folds.of(scores, tallies, dealt, np.zeros(N_FOLDS)) if options.intervals else None,
    )
    return Silhouettes(census, profile, np.repeat(scores.values, drawn.draws))


def score_all(scope: Scope, collector: Collector) -> Recipe[tuple[Any, Verdict]]:
    """What the collector made of every row's value, and how wrong those values are."""
    yield from CENSUS
    if scope.options.tolerance and needs_all_pairs(scope):
        estimated = yield from estimate_all(scope, scope.options.tolerance, collector)
        if estimated:
            return estimated
    return (yield from score_exactly(scope, collector)), Verdict()


def _take_sample(scope: Scope, census: Census, size: int) -> Recipe[Drawn]:
    per_row = row_bytes(scope.inputs, features=True)
    if needs_all_pairs(scope):
        distance_sums.check_distances(
            scope,
            distance_sums.n_distances_for(
                scope, census.n, len(census.sizes), float(size) * census.n
            ),
        )
    if size > (most := scope.resources.task_memory // 8 // per_row):
        scope.refuse(f"A sample of {size:,} rows is too large. Lower sample_size to {most:,}.")
        size = most
    sample = Sample.choose(census, size, scope.options.seed)
    yield StartEarly(ROUTE)
    reduction = Reduction(
        stage="sample", leaf=sample.pick, merge=Drawn.join, memory=2 * size * per_row
    )
    drawn: Drawn = yield from run(reduction, partial(guesses.drawn, scope, size))
    return drawn
