"""`sample_weight` with the metrics of features."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

import daskmetrics as dm
from tests.support import INTERNAL, clustered, configured

X, TRUE, PRED = clustered(400, 5, 4)
WHOLE = np.random.default_rng(1).integers(0, 4, 400)
FRACTIONS = np.random.default_rng(2).lognormal(-0.5, 1.5, 400)
REFUSING = {"dunn_index", "duda_hart_index", "dbcv_score", "batch_silhouette_score", "bras_score"}
TAKING = [name for name in INTERNAL if name not in REFUSING]


def silhouettes(distances, labels, weights):
    members = (labels[:, None] == np.unique(labels)) * weights[:, None]
    sums, totals, own = distances @ members, members.sum(axis=0), members > 0
    others = totals[own.argmax(axis=1)] - np.minimum(weights, 1)
    a = sums[own] / np.where(others > 0, others, 1)
    b = np.where(own, np.inf, sums / totals).min(axis=1)
    return np.where(others > 0, (b - a) / np.maximum(a, b), 0)


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.parametrize(
    "rules",
    [{}, {"noise": 4}, {"singletons_pred": 4}, {"ignore_pred": 4}, {"standardize": True}],
    ids=str,
)
def test_whole_weights_equal_repeated_rows(rules, compiles):
    given = {"metrics": TAKING, **rules}
    repeated = dm.evaluate(X=X.repeat(WHOLE, axis=0), labels_pred=PRED.repeat(WHOLE), **given)
    with configured(block_size=8192, compile=compiles):
        weighted = dm.evaluate(X=X, labels_pred=PRED, sample_weight=WHOLE, **given)
    assert dict(weighted) == pytest.approx(dict(repeated), rel=1e-9, nan_ok=True)
    assert weighted.notes == repeated.notes
    listings = (report.clusters().drop(columns="central_row") for report in (weighted, repeated))
    pd.testing.assert_frame_equal(*listings)
    pd.testing.assert_frame_equal(weighted.features(), repeated.features())


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.parametrize("n_tiles", [1, 8])
@pytest.mark.parametrize(
    "metric",
    ["euclidean", "sqeuclidean", "cosine", "cityblock", "chebyshev", "precomputed", "sparse"],
)
def test_rows_against_brute_force(metric, n_tiles, compiles, internals):
    labels, features = np.append(PRED[:-2], [8, 9]), X
    weights = np.append(FRACTIONS[:-2], [0.3, 2.5])
    distances = cdist(
        X, X, metric.replace("precomputed", "euclidean").replace("sparse", "euclidean")
    )
    if metric == "sparse":
        features, metric = scipy.sparse.hstack([X, scipy.sparse.csr_array((400, 600))]), "euclidean"
    internals.set(n_tiles=n_tiles, shortest_mirrored_run=2, members_per_stripe=2)
    with configured(compile=compiles, skip=compiles):
        found = dm.silhouette_samples(
            distances if metric == "precomputed" else features,
            labels,
            metric=metric,
            sample_weight=weights,
        )
    np.testing.assert_allclose(found, silhouettes(distances, labels, weights), atol=1e-9)


@pytest.mark.parametrize("scale", [1e-45, 1e12])
def test_skipping_and_float32_hold_for_weights_of_any_size(scale):
    features, _, labels = clustered(3000, 8, 12, spread=1.5)
    weights = np.random.default_rng(0).pareto(0.7, 3000).clip(1e-3, 1e3) * scale
    found = dm.silhouette_samples(features.astype("f4"), labels, sample_weight=weights)
    np.testing.assert_allclose(
        found, silhouettes(cdist(features, features), labels, weights), atol=1e-5
    )


def test_rows_of_zeros_by_cosines():
    features = X * (np.arange(400)[:, None] % 9 > 0)
    expected = dm.silhouette_score(
        features.repeat(WHOLE, axis=0), PRED.repeat(WHOLE), metric="cosine"
    )
    assert dm.silhouette_score(
        features, PRED, metric="cosine", sample_weight=WHOLE
    ) == pytest.approx(expected)


def test_the_example_of_spark():
    """Its formula divides a cluster's mean squared distance by (W − w) / W."""
    rows, weights = [[0], [1], [5], [7]], [0.5, 1, 0.25, 0.75]
    a, b = np.array([1, 1, 4, 4]), np.array([43, 31, 19, 121 / 3])
    found = dm.silhouette_score(rows, [0, 0, 1, 1], metric="sqeuclidean", sample_weight=weights)
    assert found == pytest.approx(np.average(1 - a / b, weights=weights))


def skewed(n):
    """The rows that are misplaced are also heavy, so that ignoring weights is far off."""
    features, true, labels = clustered(n, 6, 3)
    labels = labels % 3
    return (
        features,
        labels,
        np.random.default_rng(0).pareto(2, n) * np.where(true == labels, 0.1, 1),
    )


def test_a_sample_is_drawn_by_weight(small_blocks):
    features, labels, weights = skewed(1500)
    given = {"X": features, "labels_pred": labels, "sample_weight": weights, "metrics": "SI"}
    exact = np.average(silhouettes(cdist(features, features), labels, weights), weights=weights)
    with configured(block_size=40_000):
        reports = [dm.evaluate(**given, sample_size=300, random_state=seed) for seed in range(30)]
    lows, highs = np.array([report.intervals["SI"] for report in reports]).T
    assert np.mean((lows <= exact) & (exact <= highs)) >= 0.85
    assert np.mean([report["SI"] for report in reports]) == pytest.approx(exact, abs=0.02)
    assert reports[0].clusters()["sampled"].sum() == 300
    assert reports[0].worst_rows().index.is_unique


@pytest.mark.parametrize("distance", ["euclidean", "chebyshev"])
def test_a_tolerance_is_met(distance):
    features, labels, weights = skewed(14_000)
    given = {"X": features, "labels_pred": labels, "sample_weight": weights, "distance": distance}
    exact = dm.evaluate(**given, metrics="SI,SWI")
    for seed in range(3):
        report = dm.evaluate(**given, metrics="SI,SWI", tolerance=0.005, random_state=seed)
        assert report.row_error
        assert dict(report) == pytest.approx(dict(exact), abs=0.005)


@pytest.mark.parametrize("gathered", [10_000, 0])
def test_groups_joins_and_differences(gathered, internals, scheduler):
    internals.set(rows_of_a_gathered_group=gathered)
    frame = pd.DataFrame({"pred": PRED, "true": TRUE, "w": FRACTIONS, "by": np.arange(400) % 2})
    given = {"X": pd.DataFrame(X), "sample_weight": frame.w[::-1], "by": frame.by, "on": "index"}
    both = dm.compare(labels_pred=frame[["pred", "true"]], intervals=True, **given)
    for group, own in both["pred"].groups.items():
        alone = dm.evaluate(
            X=X[group::2], labels_pred=PRED[group::2], sample_weight=FRACTIONS[group::2]
        )
        assert dict(own) == pytest.approx(dict(alone))
        assert own.worst_rows().index.tolist() == (2 * alone.worst_rows().index + group).tolist()
    assert both.difference("true", "pred", "SI")[1] > 0


def test_means_that_take_several_reads(internals):
    expected = dm.evaluate(
        X=X, labels_pred=PRED, sample_weight=FRACTIONS, sample_size=99, random_state=0
    )
    internals.set(merged_mean_values=10)
    found = dm.evaluate(
        X=X, labels_pred=PRED, sample_weight=FRACTIONS, sample_size=99, random_state=0
    )
    assert dict(found) == pytest.approx(dict(expected))
    pd.testing.assert_frame_equal(found.features(), expected.features())


def test_weights_that_sum_to_one_leave_an_index_of_counts_undefined():
    report = dm.evaluate(X=X, labels_pred=PRED, sample_weight=np.full(400, 1 / 400))
    plain = dm.evaluate(X=X, labels_pred=PRED)
    assert (report["SI"], report["DBI"]) == pytest.approx((plain["SI"], plain["DBI"]))
    assert "Scale them up" in report.notes["CHI"]


@pytest.mark.parametrize("name", sorted(REFUSING))
def test_a_metric_that_cannot_take_them_says_so(name):
    given = {"X": X, "labels_pred": PRED, "batch": TRUE, "sample_weight": WHOLE}
    with pytest.raises(dm.InputError, match="takes no weights"):
        dm.evaluate(**given, metrics=[name, "bras_score"])
    with pytest.raises(dm.InputError, match="takes no weights"):
        getattr(dm, name)(X, PRED, sample_weight=WHOLE)
    assert "takes no weights" in dm.evaluate(**given, metrics="all").notes[name]


def test_weights_that_make_rows_their_own_neighbours_get_a_warning(recwarn):
    X, labels, _ = clustered(600, 3, 3)
    tokens, pairs = np.full(600, 1000), np.arange(600) // 2
    dm.evaluate(X=X, labels_pred=labels, sample_weight=tokens)
    dm.evaluate(X=X, labels_pred=pairs, sample_weight=tokens / 1000)
    assert not [own for own in recwarn if own.category is dm.DataWarning]
    with pytest.warns(dm.DataWarning, match="50% of a row's cluster is its own copies"):
        dm.evaluate(X=X, labels_pred=pairs, sample_weight=tokens)
