"""The silhouettes of all rows, exact or to a tolerance, or of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.block import N_FOLDS, Block, as_folds
from daskmetrics._core.labels import hashed
from daskmetrics._engine.memory import row_bytes
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import (
    Options,
    Recipe,
    Scope,
    StartEarly,
    quadratic,
    run,
    statistic,
)
from daskmetrics._geometry import guesses
from daskmetrics._geometry.pairs import distance_sums
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._geometry.silhouette.audit import Verdict
from daskmetrics._geometry.silhouette.estimates import estimate_all
from daskmetrics._geometry.silhouette.profiles import Profile, Silhouettes
from daskmetrics._geometry.silhouette.routes import (
    CENSUS,
    ROUTE,
    Collector,
    needs_all_pairs,
    score_exactly,
    score_some,
)
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._geometry.silhouette.sampling import Census, Sample


@dataclass(frozen=True)
class _Profiles:
    k: int
    with_folds: bool
    keeps_rows = False

    def take(self, block: Block, scores: RowScores) -> Profile:
        if not self.with_folds:
            return Profile.of(self.k, scores, block.positions)
        folds, clustered, noise = block.folds(), block.clustered, block.noise_rows[1]
        own = folds if clustered is None else folds[clustered]
        profile = Profile.of(self.k, scores, block.positions, own)
        if noise is None:
            return profile
        return replace(profile, noise_folds=np.bincount(folds[noise], minlength=N_FOLDS))

    def merge(self, parts: Sequence[Profile]) -> Profile:
        return Profile.merge(parts)


def pair_seconds(options: Options, n_features: int) -> float:
    if options.distance.follows_from_moments or options.sample_size:
        return 0.0
    return options.distance.pair_seconds(n_features)


@quadratic("silhouette", pair_seconds)
@statistic
def SILHOUETTES(scope: Scope) -> Recipe[Silhouettes]:
    census = yield from CENSUS
    size, k = scope.options.sample_size, len(census.sizes)
    if size is None or size >= census.n:
        profile, verdict = yield from score_all(
            scope, _Profiles(k, with_folds=scope.options.intervals)
        )
        return Silhouettes(census.labels, census.sizes, profile, census.n_noise, verdict=verdict)
    sample = yield from _take_sample(scope, census, size)
    scores = yield from score_some(scope, "silhouette", sample, nominal_size=len(sample))
    folds = as_folds(hashed(sample.positions, salt=1)) if scope.options.intervals else None
    profile = Profile.of(k, scores, sample.positions, folds)
    return Silhouettes(census.labels, census.sizes, profile, census.n_noise, scores.values)


def score_all(scope: Scope, collector: Collector) -> Recipe[tuple[Any, Verdict]]:
    """What the collector made of every row's value, and how wrong those values are."""
    yield from CENSUS
    if scope.options.tolerance and needs_all_pairs(scope):
        estimated = yield from estimate_all(scope, scope.options.tolerance, collector)
        if estimated:
            return estimated
    return (yield from score_exactly(scope, collector)), Verdict()


def _take_sample(scope: Scope, census: Census, size: int) -> Recipe[Queries]:
    per_row = row_bytes(scope.inputs, features=True)
    if needs_all_pairs(scope):
        distance_sums.check_distances(scope, float(size) * census.n)
    if size > (most := scope.resources.task_memory // 8 // per_row):
        scope.refuse(f"A sample of {size:,} rows is too large. Lower sample_size to {most:,}.")
        size = most
    sample = Sample.choose(census, size, scope.options.seed)
    yield StartEarly(ROUTE)
    reduction = Reduction(
        stage="sample", leaf=sample.pick, merge=Queries.join, memory=2 * size * per_row
    )
    queries: Queries = yield from run(reduction, partial(guesses.sample, scope, size))
    return queries
