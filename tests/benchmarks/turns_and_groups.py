"""Many clusterings in one comparison, and many large groups in one evaluation."""

from functools import partial

import numpy as np

import daskmetrics as dm
from tests.benchmarks.harness import Line, agree, time_ratio
from tests.support import configured, store

CENTROID = "calinski_harabasz_score", "davies_bouldin_score"


def _compare(true, runs):
    with configured(memory_per_thread="400MB"):
        comparison = dm.compare(labels_true=true, labels_pred=runs)
    return {name: report["ARI"] for name, report in comparison.items()}


def many_clusterings(bench):
    """Each table has nearly as many cells as the budget keeps in one piece.

    Eight clusterings already fill a turn, and the memory that finished reports may keep.
    """
    rng, n = np.random.default_rng(0), bench.rows(2e6)
    true, *paths = (
        store(bench.folder / str(i), rng.integers(700, size=n, dtype=np.int32), 2**17)
        for i in range(1 + bench.rows(32, 3))
    )
    few, all_ = (
        bench.apart(partial(_compare, true, dict(enumerate(some)))) for some in (paths[:8], paths)
    )
    for name in (0, len(paths) - 1):
        agree(all_.value[name], dm.adjusted_rand_score(true, paths[name]))
    work = f"Memory for {len(paths)} clusterings with large tables, under a budget of 400 MB"
    detail = f"{all_.peak / 1e6:,.0f} MB against {few.peak / 1e6:,.0f} MB"
    yield Line(work, all_.peak / few.peak, "× that for eight", detail, most=1.15)


def large_groups(bench):
    rng, n = np.random.default_rng(0), bench.rows(4e6)
    pred, by = rng.integers(20, size=n), rng.integers(60, size=n)
    X = rng.standard_normal((n, 16), np.float32)
    X += 3 * rng.standard_normal((20, 16), np.float32)[pred]
    columns = X, pred, by, np.sort(by)
    paths = [store(bench.folder / str(i), values, 2**16) for i, values in enumerate(columns)]
    for where, (features, labels, *groups) in {"in memory": columns, "from Zarr": paths}.items():
        run = partial(dm.evaluate, X=features, labels_pred=labels, metrics=CENTROID)
        *grouped, plain = bench.race(*(partial(run, by=own) for own in groups), run, rounds=3)
        for order, ours, own in zip(("interleaved", "sorted"), grouped, columns[2:], strict=True):
            alone = dm.evaluate(X=X[own == 7], labels_pred=pred[own == 7], metrics=CENTROID)
            agree([*ours.value.groups[7].values()], [*alone.values()])
            work = f"Centroid metrics of 60 groups, {order}, {where}"
            yield time_ratio(work, ours, plain, "all rows", most=4)


BENCHMARKS = [many_clusterings, large_groups]
