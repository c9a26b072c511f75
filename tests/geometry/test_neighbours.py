"""The search for exact neighbours, and the four metrics that rest on it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import daskmetrics as dm
from daskmetrics._geometry.neighbours.nearest import Nearest
from daskmetrics._geometry.neighbours.panel import Panel
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels.compiler import preferring_numpy
from tests import oracles
from tests.support import cases, clustered, configured, counted, reads, same, store

FOUR = ["ilisi_score", "clisi_score", "kbet_score", "graph_connectivity_score"]
COLUMNS = ["ilisi", "clisi", "kbet", "connected"]


def cells(n=600, d=6, seed=0):
    """Cell types that touch, in three batches of which one is shifted."""
    X, types, _ = clustered(n, d, 4, seed, spread=1.2)
    batch = np.random.default_rng(seed).choice(3, n, p=[0.5, 0.3, 0.2])
    return X + 0.7 * (batch == 2)[:, None], types, batch


def expected(X, types, batch, distance="euclidean"):
    oracle = oracles.Internal(X, types)
    oracle.D = cdist(X, X, distance)
    values = (
        oracle.ilisi_score(batch),
        oracle.clisi_score(),
        oracle.kbet_score(batch),
        oracle.graph_connectivity_score(),
    )
    return dict(zip(FOUR, values, strict=True))


AWKWARD = {
    "plain": lambda X, rng: X,
    "a lattice, full of ties": lambda X, rng: np.round(X),
    "mostly copies": lambda X, rng: X[rng.zipf(1.5, len(X)) % 40],
    "all equal": lambda X, rng: 0 * X + 3,
    "far from the origin": lambda X, rng: np.round(X * 64) / 64 + 1e5,
    "tight and far apart": lambda X, rng: (
        np.round(X * 64) / 64 + 1e5 * rng.integers(50, size=(len(X), 1))
    ),
    "one outlier": lambda X, rng: np.r_[X[1:], 1e12 * X[:1]],
    "tiny": lambda X, rng: X * 2.0**-80,
    "huge": lambda X, rng: X * 2.0**80,
    "many scales": lambda X, rng: X * 10.0 ** rng.integers(-9, 9, (len(X), 1)),
}


@pytest.mark.parametrize("kind", AWKWARD)
@settings(max_examples=8)
@given(
    st.integers(0, 999),
    st.sampled_from([1, 2, 7, 50]),
    st.sampled_from([1, 14, 89]),
    st.sampled_from([1, 3, 200]),
    st.sampled_from(["f4", "f8"]),
)
def test_the_search_finds_the_nearest_rows_and_the_earlier_of_equals(kind, seed, d, size, k, real):
    rng = np.random.default_rng(seed)
    X = AWKWARD[kind](clustered(1200, d, 5, seed, spread=4)[0], rng).astype(real)
    rows = Queries(X, rng.integers(k, size=1200, dtype=np.int32), np.arange(1200))
    squares = cdist(X, X, "sqeuclidean")
    squares[(rows.own[:, None] != rows.own) | np.eye(1200, dtype=bool)] = np.inf
    nearest = squares.argsort(axis=1, kind="stable")[:, :size]
    least = np.take_along_axis(squares, nearest, axis=1)
    for in_numpy in (False, True)[: 1 + (seed % 4 == 0)]:
        with preferring_numpy(in_numpy):
            panel, found = Panel.of(rows.select(slice(400)), size, by_angle=False), None
            for part in (slice(700, 1200), slice(0, 5), slice(5, 5), slice(5, 700)):
                found = panel.narrowed(found, rows.select(part))
        found = Nearest.among([found])
        np.testing.assert_allclose(found.squares, least[found.queries], rtol=1e-13)
        if kind not in ("one outlier", "many scales"):  # where rounding alone makes ties
            wanted = np.where(least < np.inf, nearest, -1)
            np.testing.assert_array_equal(found.positions, wanted[found.queries])


@cases(
    ["distance", "block_size"],
    ["euclidean", "cosine"],
    [3000, 10**7],
    on_cluster=[("euclidean", 9000)],
)
def test_scores_equal_brute_force_from_any_blocks(scheduler, tmp_path, distance, block_size):
    X, types, batch = cells()
    given = {"X": store(tmp_path / "X", X, 70), "labels_pred": types, "batch": batch}
    with configured(block_size=block_size):
        report = dm.evaluate(**given, metrics=FOUR, distance=distance)
    assert dict(report) == same(expected(X, types, batch, distance))
    assert dict(report) == dict(dm.evaluate(**given, metrics=FOUR, distance=distance))
    assert dm.kbet_score(csr_array(X), types, batch, metric=distance) == report["kbet_score"]


def test_scores_equal_those_of_scib_metrics():
    scib = pytest.importorskip("scib_metrics")
    from scib_metrics.nearest_neighbors import NeighborsResults
    from sklearn.neighbors import NearestNeighbors

    def nearest(X, k):
        return NeighborsResults(*NearestNeighbors(n_neighbors=k).fit(X).kneighbors(X)[::-1])

    X, types, batch = cells()
    theirs = (
        scib.ilisi_knn(nearest(X, 90), batch),
        scib.clisi_knn(nearest(X, 90), types),
        np.mean([scib.kbet(nearest(X[types == t], 50), batch[types == t])[0] for t in range(4)]),
        scib.graph_connectivity(nearest(X, 15), types),
    )
    ours = dm.evaluate(X=X, labels_pred=types, batch=batch, metrics=FOUR)
    assert list(ours.values()) == pytest.approx(theirs, abs=2e-5)  # it computes in float32


def test_a_row_of_zeros_is_at_a_right_angle_to_all():
    X, types, batch = cells(200, 3)
    X[::9] = 0
    oracle = oracles.Internal(X, types)
    oracle.D = np.nan_to_num(cdist(X, X, "cosine"), nan=1)
    for compiled in (True, False):
        with configured(compile=compiled):
            value = dm.ilisi_score(X, batch, 150, metric="cosine")
        assert value == pytest.approx(oracle.ilisi_score(batch, 150))


def test_copies_share_their_weight():
    X, batch = np.repeat(np.eye(2), 60, axis=0), np.arange(120) % 2
    # Each has 59 copies: 29 of its own batch and 30 of the other.
    assert dm.ilisi_score(X, batch) == pytest.approx(59**2 / (29**2 + 30**2) - 1)
    assert dm.clisi_score(X, np.arange(120) // 60) == 1


def test_a_label_that_could_not_fail_is_left_out_of_kbet():
    labels, batch = np.repeat([0, 1, 2, 3], [52, 60, 64, 45]), np.arange(221) % 2
    X = np.random.default_rng(0).normal(size=(221, 2)) + 1000 * batch[:, None]
    with pytest.warns(dm.DataWarning, match="only 29% of the rows"):
        report = dm.evaluate(X=X, labels_pred=labels, batch=batch, metrics="kBET")
    assert (report["kBET"], report.clusters()["kbet"].dropna().index.tolist()) == (0, [2])


def test_many_random_labels_gain_no_vote_from_clisi():
    X, types, batch = cells()
    runs = {"types": types, "random": np.arange(600) % 300}
    comparison = dm.compare(X=X, labels_pred=runs, batch=batch, metrics="SI,cLISI,iLISI")
    assert comparison.best("cLISI") == "random"
    assert comparison.ordered_by == ["silhouette_score", "ilisi_score"]


def test_each_label_and_each_row_has_its_values(tmp_path):
    X, types, batch = cells()
    names = np.array(["B", "NK", "T", "mono", "one batch", "rare"])
    types[np.flatnonzero(batch == 0)[:60]], types[-50:] = 4, 5
    given = {"X": X, "labels_pred": names[types], "batch": batch}
    with configured(block_size=9000):
        listing = dm.evaluate(**given, metrics=FOUR, rows_out=tmp_path / "a.parquet").clusters()
    dm.evaluate(**given, metrics=["SI", "ilisi"], rows_out=tmp_path / "b.parquet")
    oracle, rows = oracles.Internal(X, names[types]), pd.read_parquet(tmp_path / "a.parquet")
    assert list(rows) == ["row", "cluster", "ilisi", "clisi"]
    for column, kinds in (("ilisi", batch), ("clisi", types)):
        np.testing.assert_allclose(rows[column], oracle.lisis(kinds))
        assert dict(listing[column]) == same(rows.groupby("cluster")[column].median())
    assert dict(listing["kbet"].dropna()) == same(oracle.kbet_of_labels(batch))
    assert list(listing.index[listing["kbet"].isna()]) == ["one batch", "rare"]
    assert listing["connected"].mean() == pytest.approx(oracle.graph_connectivity_score())
    beside = pd.read_parquet(tmp_path / "b.parquet")
    np.testing.assert_array_equal(beside["ilisi"], rows["ilisi"])
    np.testing.assert_allclose(beside["silhouette"], dm.silhouette_samples(X, types))


@pytest.mark.parametrize("sample_size", [None, 200])
@pytest.mark.usefixtures("small_blocks")
def test_noise_and_ignored_rows_are_no_neighbours(sample_size):
    X, types, batch = cells(500)
    types[::7], types[1::7], X[1] = -1, 9, np.nan
    kept = (types >= 0) & (types < 9)
    given = {"X": X, "labels_pred": types, "batch": batch, "ignore_pred": 9, "metrics": FOUR}
    report = dm.evaluate(**given, sample_size=sample_size, random_state=0)
    exact = expected(X[kept], types[kept], batch[kept])
    if sample_size:
        assert all(low <= exact[name] <= high for name, (low, high) in report.intervals.items())
        assert list(report.intervals) == FOUR[:3]
    else:
        assert dict(report) == same(exact)
    assert report.n_clusters == 4


@pytest.mark.parametrize("gathered", [10**6, 10])
def test_each_group_is_searched_by_itself(internals, gathered):
    internals.set(rows_of_a_gathered_group=gathered)
    (X, types, batch), groups = cells(700), np.arange(700) // 3 % 2
    report = dm.evaluate(X=X, labels_pred=types, batch=batch, by=groups, metrics=FOUR)
    for group, own in dm.Report.from_json(report.to_json()).groups.items():
        rows = groups == group
        assert dict(own) == same(expected(X[rows], types[rows], batch[rows]))
        assert list(own.clusters())[1:] == COLUMNS


def test_metrics_and_clusterings_share_one_search(internals):
    (X, types, batch), sizes = cells(), []
    internals.around(
        "narrow_panel", lambda step, *given: sizes.append(given[0].size) or step(*given)
    )
    runs = {"types": types, "coarse": types // 2, "noisy": np.where(types, types, -1)}
    metrics = [name for name in FOUR if name != "kbet_score"]
    comparison = dm.compare(X=X, labels_pred=runs, batch=batch, metrics=metrics)
    assert sizes == [89, 89]  # noise leaves other rows
    for name, labels in runs.items():
        alone = dm.evaluate(X=X, labels_pred=labels, batch=batch, metrics=metrics)
        assert dict(comparison[name]) == dict(alone)


def test_when_asked_for_they_vote():
    X, types, batch = cells()
    spaces = {"mixed": X - 0.7 * (batch == 2)[:, None], "apart": X + 3 * batch[:, None]}
    comparison = dm.compare(X=spaces, labels_pred=types, batch=batch, metrics=["SI", *FOUR])
    assert set(comparison.ordered_by) == {"silhouette_score", *FOUR}
    own, table = comparison["mixed"], comparison.to_frame()
    of_labels = ((own["silhouette_score"] + 1) / 2 + own["clisi_score"]) / 2
    of_batches = np.mean([own[name] for name in FOUR if name != "clisi_score"])
    assert table["overall"].idxmax() == "mixed"
    assert table["overall"].max() == pytest.approx(0.6 * of_labels + 0.4 * of_batches)


def test_a_sample_is_the_same_from_any_blocks_and_its_intervals_hold():
    X, types, batch = cells(900)
    types[:600:2] = 0  # so that the labels are unequal
    given = {"X": X, "labels_pred": types, "batch": batch, "metrics": FOUR[:3]}
    exact = dm.evaluate(**given)
    reports = [dm.evaluate(**given, sample_size=60, random_state=seed) for seed in range(100)]
    for name, value in exact.items():
        ends = np.array([report.intervals[name] for report in reports])
        assert ((ends[:, 0] <= value) & (value <= ends[:, 1])).mean() >= 0.92
        assert np.diff(ends).mean() < 5 * np.std([report[name] for report in reports]) + 0.01
    with configured(block_size=5000):
        assert dict(dm.evaluate(**given, sample_size=60, random_state=0)) == dict(reports[0])
    assert dict(dm.evaluate(**given, sample_size=900)) == dict(exact)


def test_too_much_work_is_refused_before_any_read(tmp_path):
    X, types, batch = cells()
    stored = counted(store(tmp_path / "X", X))
    with configured(max_distances=50_000):
        for name in FOUR:
            cure = "Pass a graph" if name == FOUR[-1] else "Pass sample_size"
            batches = batch if name in ("ilisi_score", "kbet_score") else None
            with pytest.raises(dm.LimitError, match=cure):
                dm.evaluate(X=stored, labels_pred=types, batch=batches, metrics=name)
        assert reads(stored) == {0}
        assert 0 < dm.ilisi_score(stored, batch, sample_size=80) < 1


def test_a_checkpoint_spares_the_search(tmp_path, internals):
    X, types, batch = cells()
    given = {"X": store(tmp_path / "X", X), "labels_pred": types, "batch": batch, "metrics": FOUR}
    with configured(block_size=20_000):
        first = dm.evaluate(**given, checkpoint=tmp_path / "saved")
        other = dm.evaluate(
            **given, checkpoint=tmp_path / "saved", options={"ilisi": {"n_neighbors": 30}}
        )
        internals.around("narrow_panel", lambda *_: pytest.fail("it searched again"))
        assert dict(dm.evaluate(**given, checkpoint=tmp_path / "saved")) == dict(first)
    assert other["ilisi_score"] != first["ilisi_score"]


def test_all_takes_them_only_where_they_are_cheap():
    for n, distance, are_taken in (
        (300, "cosine", True),
        (300, "manhattan", False),
        (1500, "cosine", False),
    ):
        X, types, batch = cells(n)
        report = dm.evaluate(X=X, labels_pred=types, batch=batch, metrics="all", distance=distance)
        assert {name in report for name in FOUR} == {are_taken}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda X, t, b: dm.ilisi_score(X, 0 * b), dm.UndefinedMetricError, "only one batch"),
        (lambda X, t, b: dm.clisi_score(X, 0 * t), dm.UndefinedMetricError, "only one cluster"),
        (lambda X, t, b: dm.kbet_score(X, t, b), dm.UndefinedMetricError, "more than 50 rows"),
        (lambda X, t, b: dm.clisi_score(X, t, 1), dm.InputError, "counts the row itself"),
        (lambda X, t, b: dm.clisi_score(X, t, metric="l1"), dm.InputError, "euclidean or cosine"),
        (lambda X, t, b: dm.clisi_score(np.r_[X[1:], X[:1] * np.nan], t), dm.InputError, "row 99"),
        (lambda X, t, b: dm.clisi_score(X * 1e200, t), dm.LimitError, "Multiply X"),
        (lambda X, t, b: dm.ilisi_score(X, b[1:]), dm.InputError, "batch has 99 labels"),
        (lambda X, t, b: dm.ilisi_score(X, b, 5), dm.UndefinedMetricError, "under 6 neighbours"),
        (
            lambda X, t, b: dm.evaluate(X=X, labels_pred=t, sample_weight=b, metrics="clisi"),
            dm.InputError,
            "takes no weights",
        ),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(*cells(100))
