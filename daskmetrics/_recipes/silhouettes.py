"""The silhouettes of all rows, exact or to a tolerance, or of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._engine.memory import row_bytes
from daskmetrics._engine.passes.fold import Fold
from daskmetrics._recipes import distance_sums, guesses
from daskmetrics._recipes.estimates import estimate_all
from daskmetrics._recipes.routes import (
    CENSUS,
    ROUTE,
    Collector,
    needs_all_pairs,
    score_exactly,
    score_some,
)
from daskmetrics._recipes.statistic import Recipe, Scope, Soon, run, statistic
from daskmetrics._stats.audit import Verdict
from daskmetrics._stats.block import N_LOTS, Block, as_lots
from daskmetrics._stats.labels import hashed
from daskmetrics._stats.profiles import Profile, Silhouettes
from daskmetrics._stats.queries import Queries
from daskmetrics._stats.sampling import Census, Sample
from daskmetrics._stats.silhouettes import RowScores


@dataclass(frozen=True)
class _Profiles:
    k: int
    deals: bool
    keeps_rows = False

    def take(self, block: Block, scores: RowScores) -> Profile:
        if not self.deals:
            return Profile.of(self.k, scores, block.positions)
        lots, clustered, noise = block.lots(), block.clustered, block.noise_rows[1]
        own = lots if clustered is None else lots[clustered]
        profile = Profile.of(self.k, scores, block.positions, own)
        if noise is None:
            return profile
        return replace(profile, noise_lots=np.bincount(lots[noise], minlength=N_LOTS))

    def merge(self, parts: Sequence[Profile]) -> Profile:
        return Profile.merge(parts)


@statistic
def SILHOUETTES(scope: Scope) -> Recipe[Silhouettes]:
    census = yield from CENSUS
    size, k = scope.options.sample_size, len(census.sizes)
    if size is None or size >= census.n:
        profile, verdict = yield from score_all(scope, _Profiles(k, scope.options.intervals))
        return Silhouettes(census.labels, census.sizes, profile, census.n_noise, verdict=verdict)
    sample = yield from _draw_sample(scope, census, size)
    scores = yield from score_some(scope, "silhouette", sample, len(sample))
    lots = as_lots(hashed(sample.positions, salt=1)) if scope.options.intervals else None
    profile = Profile.of(k, scores, sample.positions, lots)
    return Silhouettes(census.labels, census.sizes, profile, census.n_noise, scores.values)


def score_all(scope: Scope, collector: Collector) -> Recipe[tuple[Any, Verdict]]:
    """What the collector made of every row's value, and how wrong those values are."""
    yield from CENSUS
    if scope.options.tolerance and needs_all_pairs(scope):
        estimated = yield from estimate_all(scope, scope.options.tolerance, collector)
        if estimated:
            return estimated
    return (yield from score_exactly(scope, collector)), Verdict()


def _draw_sample(scope: Scope, census: Census, size: int) -> Recipe[Queries]:
    per_row = row_bytes(scope.inputs, True)
    if needs_all_pairs(scope):
        distance_sums.check_distances(scope, float(size) * census.n)
    if size > (most := scope.resources.task_memory // 8 // per_row):
        scope.refuse(f"A sample of {size:,} rows is too large. Lower sample_size to {most:,}.")
        size = most
    sample = Sample.draw(census, size, scope.options.seed)
    yield Soon(ROUTE)
    fold = Fold("sample", sample.pick, Queries.join, memory=2 * size * per_row)
    queries: Queries = yield from run(fold, partial(guesses.sample, scope, size))
    return queries
