"""BRAS's statistic: a count of the labels' batches, and then two linear passes over X."""

from functools import partial

import numpy as np

from daskmetrics._engine.memory import MEAN_VALUE_BYTES
from daskmetrics._engine.passes.fold import Fold
from daskmetrics._kernels import Array
from daskmetrics._recipes import guesses
from daskmetrics._recipes.gathering import CLUSTER_SIZES
from daskmetrics._recipes.statistic import Recipe, Scope, Soon, run, statistic
from daskmetrics._sources.inputs import FEATURES
from daskmetrics._stats.bras import BatchMoments, cell_moments, count_cells
from daskmetrics._stats.centroids import add
from daskmetrics._stats.degenerate import Unavailable
from daskmetrics._stats.mixing import Mixing
from daskmetrics._stats.moments import merge_moments
from daskmetrics._stats.table import Table, merge_tables


@statistic
def COSINE_MIXING(scope: Scope) -> Recipe[Mixing]:
    yield Soon(CLUSTER_SIZES)  # from which a report counts the clusters
    fold = Fold("batch sizes", count_cells, merge_tables, features=False)
    table: Table = (yield from run(fold, partial(guesses.batches, scope))).in_order()
    sizes, n_batches = table.true_sizes(), np.bincount(table.rows)
    scored, scores = (n_batches > 1) & (n_batches < sizes), np.full(len(sizes), np.nan)
    if scored.any():
        sums = yield from _sum_silhouettes(scope, table)
        scores[scored] = 1 - sums[scored] / sizes[scored]
    return Mixing(table.true_labels, sizes, scores, "bras")


def _sum_silhouettes(scope: Scope, table: Table) -> Recipe[Array]:
    most, d = scope.resources.max_mean_values, scope.inputs.sources[FEATURES].shape[1]
    if (n_values := len(table.cells) * d) > most:
        raise Unavailable(
            f"the means of {len(table.cells):,} pairs of a label and a batch, with {d:,} features, "
            "do not fit in memory. Reduce X first, or give each thread more memory"
        )
    steps = partial(cell_moments, most, table), partial(merge_moments, most)
    n_bytes = n_values * MEAN_VALUE_BYTES
    fold = Fold("batch moments", *steps, memory=n_bytes // 4, growth=n_bytes)
    moments = BatchMoments(table, (yield from run(fold, partial(guesses.moments, scope))))
    sums: Array = yield from run(Fold("bras", moments.sum_silhouettes, add))
    return sums
