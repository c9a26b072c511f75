"""BRAS's statistic: a count of the labels' batches, and then two linear passes over X."""

from functools import partial

import numpy as np

from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.schema import FEATURES
from daskmetrics._core.table import Table, merge_tables
from daskmetrics._engine.memory import MEAN_VALUE_BYTES
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, StartEarly, run, statistic
from daskmetrics._geometry import guesses
from daskmetrics._geometry.batches.bras import BatchMoments, cell_moments, count_cells
from daskmetrics._geometry.batches.mixing import BRAS, Mixing
from daskmetrics._geometry.means.centroids import add
from daskmetrics._geometry.means.moments import merge_moments
from daskmetrics._groups.gathering import CLUSTER_SIZES
from daskmetrics._kernels import Array


@statistic
def COSINE_MIXING(scope: Scope) -> Recipe[Mixing]:
    yield StartEarly(CLUSTER_SIZES)  # from which a report counts the clusters
    reduction = Reduction(stage="batch sizes", leaf=count_cells, merge=merge_tables, features=False)
    table: Table = (yield from run(reduction, partial(guesses.batches, scope))).in_order()
    sizes, n_batches = table.true_sizes(), np.bincount(table.rows)
    scored, scores = (n_batches > 1) & (n_batches < sizes), np.full(len(sizes), np.nan)
    if scored.any():
        sums = yield from _sum_silhouettes(scope, table)
        scores[scored] = 1 - sums[scored] / sizes[scored]
    return Mixing(table.true_labels, sizes, scores, BRAS)


def _sum_silhouettes(scope: Scope, table: Table) -> Recipe[Array]:
    most, d = scope.resources.max_mean_values, scope.inputs.sources[FEATURES].shape[1]
    if (n_values := len(table.cells) * d) > most:
        raise Unavailable(
            f"the means of {len(table.cells):,} pairs of a label and a batch, with {d:,} features, "
            "do not fit in memory. Reduce X first, or give each thread more memory"
        )
    n_bytes = n_values * MEAN_VALUE_BYTES
    reduction = Reduction(
        stage="batch moments",
        leaf=partial(cell_moments, table),
        merge=merge_moments,
        memory=n_bytes // 4,
        growth=n_bytes,
    )
    moments = BatchMoments(table, (yield from run(reduction, partial(guesses.moments, scope))))
    sums: Array = yield from run(Reduction(stage="bras", leaf=moments.sum_silhouettes, merge=add))
    return sums
