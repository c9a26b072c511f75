"""The table of the labelled rows, and the full sizes of its clusters."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.labels import locate
from daskmetrics._core.table import Table
from daskmetrics._engine.statistic import Recipe, Scope, Work, run, statistic
from daskmetrics._kernels import Array
from daskmetrics._tables.sampled_truth import SampledTruth, against_itself, labelled_rows
from daskmetrics._tables.sharding import Oversized
from daskmetrics._tables.statistics import counting, sharding, too_large


@statistic
def SAMPLED_TRUTH(scope: Scope) -> Recipe[SampledTruth]:
    reductions = [counting(scope, view=view) for view in (labelled_rows, against_itself)]
    table, clusters = yield Work(reductions)
    if isinstance(table, Oversized):
        raise Unavailable(f"even for the labelled rows, {too_large(table)}")
    if not table.n:
        raise Unavailable("no row has a true label")
    if isinstance(clusters, Oversized):
        look_up = partial(_look_up, table.pred_labels)
        k, n, sizes = yield from run(
            sharding(scope, clusters.n_cells, False, look_up, _add, against_itself)
        )
    else:
        k, n, sizes = _look_up(table.pred_labels, clusters)
    return SampledTruth(table, sizes, n, k, scope.inputs.row_filter.truth_sample == "rows")


def _look_up(labels: Array, diagonal: Table) -> tuple[int, int, Array]:
    """Of a table of clusters against themselves: its clusters, its rows, and the sizes of some."""
    places = locate(labels, diagonal.pred_labels)
    return diagonal.n_clusters, diagonal.n, np.append(diagonal.pred_sizes(), 0)[places]


def _add(parts: Sequence[tuple[int, int, Array]]) -> tuple[int, int, Array]:
    k, n, sizes = zip(*parts, strict=True)
    return sum(k), sum(n), np.sum(sizes, axis=0)
