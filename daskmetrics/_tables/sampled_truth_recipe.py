"""The table of the labelled rows, and the full sizes of its clusters."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.labels import locate
from daskmetrics._core.table import Table
from daskmetrics._engine.statistic import Recipe, Scope, Work, statistic
from daskmetrics._kernels import Array
from daskmetrics._tables.counts import ByLabel, counting
from daskmetrics._tables.sampled_truth import SampledTruth, against_itself, labelled_rows


@statistic
def SAMPLED_TRUTH(scope: Scope) -> Recipe[SampledTruth]:
    choices = labelled_rows, against_itself
    labelled, clusters = yield Work([counting(scope, choice=choice) for choice in choices])
    if (table := labelled.table) is None:
        raise Unavailable(f"even for the labelled rows, {labelled.too_large}")
    if not table.n:
        raise Unavailable("no row has a true label")
    look_up = partial(_look_up, table.pred_labels)
    work = ByLabel(by_true=False, summarise=look_up, merge=_add, choice=against_itself)
    ((k, n, sizes),) = yield from clusters.by_label(scope, [work])
    by_rows = scope.inputs.row_filter.truth_sample == "rows"
    return SampledTruth(table=table, pred_sizes=sizes, n_rows=n, k=k, by_rows=by_rows)


def _look_up(labels: Array, diagonal: Table) -> tuple[int, int, Array]:
    """Gives the numbers of clusters and of rows, and the sizes of the clusters `labels`.

    `diagonal` is the table of the clustering against itself.
    """
    places = locate(labels, diagonal.pred_labels)
    return diagonal.n_clusters, diagonal.n, np.append(diagonal.pred_sizes(), 0)[places]


def _add(parts: Sequence[tuple[int, int, Array]]) -> tuple[int, int, Array]:
    k, n, sizes = zip(*parts, strict=True)
    return sum(k), sum(n), np.sum(sizes, axis=0)
