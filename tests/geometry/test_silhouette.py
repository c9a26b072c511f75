import dask.array as da
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import daskmetrics as dm
from tests import oracles
from tests.support import clustered, configured, snapshot, store

TOLERANCE = {"float32": 1e-5, "float64": 1e-8}


def attack(kind, rng, X, labels):
    """Bend well-separated blobs into something that a careless bound gets wrong."""
    n, d = X.shape
    few = rng.choice(n, 6, replace=False)
    match kind:
        case "outliers":
            X[few] += 1000 * rng.standard_normal((6, d))
        case "heavy tails":
            X += rng.standard_cauchy((n, d))
        case "duplicates":
            X[:] = X[rng.integers(20, size=n)]
        case "near duplicates":
            X[:] = X[rng.integers(20, size=n)] + 1e-5 * rng.standard_normal((n, d))
        case "singletons":
            labels[few] = 100 + np.arange(6)
        case "near ties":
            X[n // 2 :] = X[: n // 2] * (1 + 1e-9)
            labels[n // 2 :] = labels[: n // 2] + 100
        case "offset":
            X += 1e4 if X.dtype == np.float32 else 1e12
        case "far apart":
            X += 1e5 * (labels[:, None] % 2)
        case "needles":
            X += 20 * rng.standard_normal((n, 1)) * rng.standard_normal((10, d))[labels]
        case "skewed":
            X[:, 0] += 5 * rng.exponential(size=n) ** 2
        case "shells":
            X *= (1 + labels[:, None] / 50) / np.linalg.norm(X, axis=1, keepdims=True)
        case "one giant":
            labels[40:] = 0


ATTACKS = [
    "outliers",
    "heavy tails",
    "duplicates",
    "near duplicates",
    "singletons",
    "near ties",
    "offset",
    "far apart",
    "needles",
    "skewed",
    "shells",
    "one giant",
]


@pytest.mark.parametrize("kind", ATTACKS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    d=st.sampled_from([1, 3, 6, 20, 70]),
    dtype=st.sampled_from(list(TOLERANCE)),
    spread=st.sampled_from([0.3, 1, 5]),
    block_size=st.sampled_from([None, 50_000]),
)
def test_skipping_is_exact(kind, seed, d, dtype, spread, block_size):
    X, labels, _ = clustered(300, d, 7, seed, spread)
    X = X.astype(dtype)
    attack(kind, np.random.default_rng(seed), X, labels)
    expected = oracles.silhouettes(oracles.distances(X), labels)
    for skip in (True, False):
        with configured(skip=skip, block_size=block_size):
            values = dm.silhouette_samples(X, labels)
        np.testing.assert_allclose(values, expected, rtol=0, atol=TOLERANCE[dtype])


@pytest.mark.parametrize("kind", ATTACKS)
@pytest.mark.parametrize(("d", "dtype", "spread"), [(2, "f8", 1), (6, "f4", 0.3), (24, "f4", 0.5)])
def test_skipping_by_covariances_is_exact(kind, d, dtype, spread):
    """Only clusters of hundreds of rows keep one."""
    X, labels, _ = clustered(3400, d, 3 if kind == "near ties" else 6, d, spread)
    X = X.astype(dtype)
    attack(kind, np.random.default_rng(d), X, labels)
    sizes, own = np.bincount(labels), (np.arange(len(X)), labels)
    sums = cdist(X, X) @ np.eye(len(sizes))[labels]
    a, means = sums[own] / np.maximum(1, sizes[labels] - 1), sums / np.where(sizes, sizes, np.nan)
    means[own] = np.nan
    b = np.nanmin(means, axis=1)
    with configured(skip=True):
        values = dm.silhouette_samples(X, labels)
    expected = (b - a) / np.maximum(a, b) * (sizes[labels] > 1)
    np.testing.assert_allclose(values, expected, rtol=0, atol=TOLERANCE[X.dtype.name])


@pytest.mark.usefixtures("scheduler")
def test_skipping_out_of_core_computes_few_pairs(tmp_path):
    X, labels, _ = clustered(4000, 8, 40)
    given = {"X": store(tmp_path / "X", X, 300), "labels_pred": store(tmp_path / "y", labels, 700)}
    with configured(block_size=100_000):
        skipping = dm.evaluate(**given, metrics="SI")
        with configured(skip=False):
            plain = dm.evaluate(**given, metrics="SI")
    assert dict(skipping) == pytest.approx(dict(plain), abs=1e-12)
    assert skipping.pairs_computed < 0.1
    assert plain.pairs_computed == 1


def test_ten_thousand_clusters():
    X, labels, _ = clustered(30_000, 5, 10_000, spread=20)
    with configured(block_size=2**20):
        values = dm.silhouette_samples(X, labels)
    for row in range(0, 30_000, 1500):
        sums = np.bincount(labels, np.linalg.norm(X - X[row], axis=1))
        a, b = sums[labels[row]] / 2, np.delete(sums, labels[row]).min() / 3
        assert values[row] == pytest.approx((b - a) / max(a, b), abs=1e-10)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *[
            (name, {})
            for name in [
                "braycurtis",
                "canberra",
                "chebyshev",
                "cityblock",
                "correlation",
                "cosine",
                "dice",
                "euclidean",
                "hamming",
                "jaccard",
                "jensenshannon",
                "mahalanobis",
                "minkowski",
                "rogerstanimoto",
                "russellrao",
                "seuclidean",
                "sokalsneath",
                "sqeuclidean",
                "yule",
            ]
        ],
        ("minkowski", {"p": 3}),
        ("cosine", {"w": np.arange(1, 10)}),
        ("seuclidean", {"V": np.arange(1, 10)}),
        (lambda u, v, scale: scale * abs(u - v).max() ** 0.5, {"scale": 2}),
    ],
)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_other_distances(metric, options, layout):
    X, labels, _ = clustered(90, 9)
    X = np.maximum(X, 0)
    X[:, 0] += 1
    whole = dict(options)  # SciPy would estimate from X stacked on itself
    if metric == "mahalanobis":
        whole["VI"] = np.linalg.inv(np.cov(X.T))
    elif metric == "seuclidean":
        whole.setdefault("V", X.var(axis=0, ddof=1))
    boolean = metric in ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
    D = cdist(*[X > 0 if boolean else X] * 2, metric, **whole)
    values = dm.silhouette_samples(layout(X), labels, metric=metric, **options)
    np.testing.assert_allclose(values, oracles.silhouettes(D, labels), atol=1e-9)


@pytest.mark.usefixtures("scheduler", "small_blocks")
def test_precomputed_distances(tmp_path):
    X, labels, _ = clustered(100)
    D = oracles.distances(X)
    values = dm.silhouette_samples(store(tmp_path / "D", D, 7), labels, metric="precomputed")
    np.testing.assert_allclose(values, oracles.silhouettes(D, labels))
    report = dm.evaluate(X=D, labels_pred=labels, distance="precomputed", ignore_pred=[0])
    kept = labels != 0
    assert dict(report) == {
        "silhouette_score": pytest.approx(dm.silhouette_score(X[kept], labels[kept]))
    }


def test_haversine_is_the_angle_between_points_on_a_sphere():
    X, labels, _ = clustered(60)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    places = np.c_[np.arcsin(X[:, 2]), np.arctan2(X[:, 1], X[:, 0])]
    expected = oracles.silhouettes(2 * np.arcsin(oracles.distances(X) / 2), labels)
    values = dm.silhouette_samples(places, labels, metric="haversine")
    np.testing.assert_allclose(values, expected, atol=1e-9)


def test_bad_distances_are_refused():
    X, labels, _ = clustered(20)
    D = oracles.distances(X)
    constant = np.c_[X, np.ones(20)]
    for features, metric, message in [
        (X, "euclidian", "one of: euclidean"),
        (X, "precomputed", "square"),
        (X, "haversine", "two features"),
        (50 + X[:, :2], "haversine", "radians"),
        (1 + D, "precomputed", "diagonal"),
        (-D, "precomputed", "negative"),
        (constant, "seuclidean", "constant"),
        (np.ones((20, 3)), "correlation", "between rows"),
    ]:
        with pytest.raises(dm.InputError, match=message):
            dm.silhouette_score(features, labels, metric=metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "sqeuclidean", "manhattan"])
def test_wide_sparse_features_stay_sparse(metric):
    X, labels, _ = clustered(120, 12)
    X[abs(X) < 2] = 0
    X[1] = X[0]
    cells = sparse.coo_array(X)
    wide = sparse.csr_array((cells.data, (cells.row, cells.col * 9000)), shape=(120, 100_000))
    with configured(block_size=30_000):
        report = dm.evaluate(X=wide, labels_pred=labels, distance=metric)
    assert dict(report) == pytest.approx(
        dict(dm.evaluate(X=X, labels_pred=labels, distance=metric))
    )


@pytest.mark.parametrize("metric", ["cosine", "sqeuclidean"])
def test_linear_distances_compute_no_pairs(metric):
    X, labels, _ = clustered()
    with configured(max_distances=10):
        assert dm.evaluate(X=X, labels_pred=labels, distance=metric).pairs_computed == 0


def test_too_many_distances_are_refused_before_any_work():
    X = da.zeros((10**10, 4), chunks=(10**7, 4))
    with pytest.raises(dm.LimitError, match="sample_size"):
        dm.silhouette_score(X, da.zeros(10**10, dtype=int, chunks=10**7))


def test_the_limit_counts_the_distances_that_skipping_leaves():
    X, labels, _ = clustered(3000, 2, 30, spread=30)
    with configured(max_distances=2e6):
        assert dm.silhouette_score(X, labels) > 0
        with pytest.raises(dm.LimitError, match="sample_size"):
            dm.silhouette_score(X, np.arange(3000) % 30)


@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_workers_write_each_rows_value(tmp_path, metric):
    X, _, labels = clustered(200)
    out = dm.silhouette_samples(X, labels, metric=metric, out=tmp_path / "s.zarr", ignore_pred=[4])
    kept = labels != 4
    assert isinstance(out, zarr.Array)
    expected = oracles.silhouettes(cdist(X[kept], X[kept], metric), labels[kept])
    np.testing.assert_allclose(out[:][kept], expected, atol=1e-10)
    assert np.isnan(out[:][~kept]).all()


def test_output_replaces_nothing_unless_told_and_never_an_input(tmp_path):
    X, labels, pred = clustered()
    features, out = store(tmp_path / "X", X), tmp_path / "s.zarr"
    dm.silhouette_samples(features, labels, out=out)
    before = snapshot(tmp_path)
    for arguments, options, message in [
        ((features, pred), {"out": out}, "overwrite=True"),
        ((features, pred), {"out": features, "overwrite": True}, "overlaps"),
        ((features, pred * 0), {"out": out, "overwrite": True}, "one cluster"),
        ((X * np.nan, pred), {"out": tmp_path / "new.zarr"}, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            dm.silhouette_samples(*arguments, **options)
        assert snapshot(tmp_path) == before
    written = dm.silhouette_samples(features, pred, out=out, overwrite=True)
    np.testing.assert_allclose(written[:], dm.silhouette_samples(X, pred))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "seuclidean", "V": [1, 2]}, "options V as given"),
        ({"metric": "minkowski", "p": 3, "w": [1, 2]}, "options p, w as given"),
        ({"ignore_pred": -1}, "call evaluate"),
    ],
)
def test_a_bad_option_of_a_distance_gets_a_cure(options, message):
    with pytest.raises(dm.InputError, match=message):
        dm.silhouette_score(*clustered()[:2], **options)


@pytest.mark.parametrize("version", [2, 3])
def test_output_takes_the_format_of_the_group_that_holds_it(tmp_path, version):
    X, labels, _ = clustered()
    group = zarr.create_group(tmp_path, zarr_format=version)
    dm.silhouette_samples(X, labels, out=tmp_path / "values")
    np.testing.assert_allclose(group["values"][:], dm.silhouette_samples(X, labels))


def nearest_clusters(X, labels):
    names = np.unique(labels)
    means = np.stack([cdist(X, X[labels == name]).mean(axis=1) for name in names], axis=1)
    return names[np.where(labels[:, None] == names, np.inf, means).argmin(axis=1)]


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize(("names", "blank"), [([7, 0, 3, 50, 9], -1), (list("ßeacb"), "")])
def test_each_rows_nearest_cluster_and_the_worst_rows(tmp_path, names, blank):
    X, _, codes = clustered(300)
    labels, kept = np.array(names)[codes], codes != 4
    expected, choices = nearest_clusters(X[kept], labels[kept]), {"ignore_pred": [names[4]]}
    values, nearest = dm.silhouette_samples(X, labels, return_nearest=True, **choices)
    _, written = dm.silhouette_samples(X, labels, nearest_out=tmp_path / "near", **choices)
    assert nearest.tolist() == written[:].tolist()
    assert (nearest[kept].tolist(), set(nearest[~kept])) == (expected.tolist(), {blank})
    report = dm.evaluate(X=X, labels_pred=labels, metrics="SI", **choices)
    rows = np.argsort(values)[:100]
    for worst in (report.worst_rows(), dm.Report.from_json(report.to_json()).worst_rows()):
        assert worst.index.tolist() == rows.tolist()
        assert worst["cluster"].tolist() == labels[rows].tolist()
        assert worst["nearest_cluster"].tolist() == nearest[rows].tolist()
        np.testing.assert_allclose(worst["silhouette"], values[rows])
    assert report.to_csv("worst_rows").startswith(
        f"row,cluster,nearest_cluster,silhouette\n{rows[0]},"
    )


def test_two_outputs_need_two_paths(tmp_path):
    with pytest.raises(dm.InputError, match="nearest_out"):
        dm.silhouette_samples(*clustered()[:2], out=tmp_path / "a", nearest_out=tmp_path / "a")
    assert not snapshot(tmp_path)


@pytest.mark.parametrize("version", [2, 3])
def test_anndata_opens_values_and_nearest_clusters(tmp_path, version):
    import anndata

    X, codes, _ = clustered()
    labels, path = np.array(["T cell", "B cell", "NK", "DC"])[codes], tmp_path / "cells.zarr"
    with anndata.settings.override(zarr_write_format=version):
        anndata.AnnData(X).write_zarr(path)
    dm.silhouette_samples(X, labels, out=path / "obs/value", nearest_out=path / "obs/nearest")
    obs = anndata.read_zarr(path).obs
    assert obs["nearest"].tolist() == nearest_clusters(X, labels).tolist()
    np.testing.assert_allclose(obs["value"], dm.silhouette_samples(X, labels))
