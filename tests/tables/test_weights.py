"""`sample_weight` with the external metrics."""

import json
import math

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import daskmetrics as dm
from tests.support import METRICS, clustered, configured, store

EXTERNAL = [name for name, metric in METRICS.items() if metric.external]
_, TRUE, PRED = clustered(600, 2, 6)
WHOLE = np.random.default_rng(1).integers(0, 5, 600)
FRACTIONS = np.random.default_rng(2).lognormal(-0.5, 1, 600)
NOISY_TRUE, NOISY_PRED = (
    np.where(np.arange(600) % step, x, -1) for x, step in ((TRUE, 11), (PRED, 7))
)
ROUTES = {
    "whole": {},
    "blocks": {"block_size": 2048},
    "split": {"block_size": 2048, "max_cells": 8},
}


def scores(true, pred, **more):
    return dm.evaluate(labels_true=true, labels_pred=pred, **{"metrics": "all"} | more)


def same(report, **changes):
    return pytest.approx(dict(report) | changes, rel=1e-11, abs=1e-12, nan_ok=True)


def in_pieces(true, pred, weights):
    """Each pair of pieces of rows, of which none weighs over 1. Noise is alone piece by piece."""
    rows = np.repeat(np.arange(len(weights)), np.ceil(weights).astype(int))
    pieces = (weights / np.maximum(np.ceil(weights), 1))[rows]
    alone = -2 - np.arange(len(rows))
    return *(np.where(x[rows] == -1, alone, x[rows]) for x in (true, pred)), pieces


def brute_force(true, pred, w):
    """It holds for weights up to 1."""
    same_class, same_cluster = true[:, None] == true, pred[:, None] == pred
    pairs = np.triu(np.outer(w, w), 1)
    yy, yn, ny, nn = (
        pairs[(same_class == a) & (same_cluster == b)].sum() for a in (1, 0) for b in (1, 0)
    )
    a, b, c, n = same_class @ w, same_cluster @ w, (same_class & same_cluster) @ w, w.sum()
    ht, hp, mi = (w @ np.log(x) / n for x in (n / a, n / b, n * c / a / b))
    return {
        "phi_score": (yy * nn - yn * ny) / math.sqrt((yy + yn) * (yy + ny) * (yn + nn) * (ny + nn)),
        "rand_score": (yy + nn) / pairs.sum(),
        "pair_recall_score": yy / (yy + yn),
        "mutual_info_score": mi,
        "homogeneity_score": mi / ht,
        "completeness_score": mi / hp,
        "bcubed_precision_score": w @ (c / b) / n,
        "bcubed_recall_score": w @ (c / a) / n,
        "purity_score": sum(c[pred == label].max() for label in set(pred)) / n,
    }


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "true", [TRUE, NOISY_TRUE, TRUE.astype(str)], ids=["plain", "noise", "text"]
)
@pytest.mark.parametrize("pred", [PRED, NOISY_PRED], ids=["plain", "noise"])
def test_whole_weights_equal_repeated_rows(true, pred, route):
    repeated = scores(true.repeat(WHOLE), pred.repeat(WHOLE))
    with configured(**ROUTES[route]):
        weighted = scores(true, pred, sample_weight=WHOLE * 1.0)
    unmatched = {name: math.nan for name, note in weighted.notes.items() if "split table" in note}
    assert bool(unmatched) == (route == "split" and -1 in (*true, *pred))
    assert dict(weighted) == same(repeated, **unmatched)
    pd.testing.assert_frame_equal(weighted.clusters(), repeated.clusters())
    assert (weighted.n_rows, weighted.n_clusters) == (np.count_nonzero(WHOLE), 7)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize(("true", "pred"), [(TRUE, PRED), (NOISY_TRUE, NOISY_PRED)])
def test_fractions_against_all_pairs(true, pred, scale, route):
    weights = np.where(np.arange(600) < 100, WHOLE, np.minimum(FRACTIONS, 1)) * scale
    weights = weights if scale == 1 else np.minimum(weights, 1)
    expected = brute_force(*in_pieces(true, pred, weights))
    with configured(**ROUTES[route]):
        report = scores(true, pred, sample_weight=weights)
    assert {name: report[name] for name in expected} == pytest.approx(expected, rel=1e-10)
    assert "fractions" in report.notes["AMI"]
    assert report.n_clusters == 7
    sizes = dm.Report.from_json(report.to_json()).clusters()["size"]
    np.testing.assert_allclose(sizes, np.bincount(pred[pred >= 0], weights[pred >= 0]))
    assert report.to_html()


def test_a_fraction_above_one_follows_the_formula():
    cells = np.bincount(TRUE * 7 + PRED, FRACTIONS)
    expected = (cells @ cells - FRACTIONS @ np.minimum(FRACTIONS, 1)) / 2
    assert dm.contingency(TRUE, PRED, sample_weight=FRACTIONS).pair_counts().yy == pytest.approx(
        expected
    )


def test_matchings_follow_the_shares_at_any_scale():
    names = ["ACC", "NPA", "NCA", "PSI"]
    repeated = scores(TRUE.repeat(WHOLE), PRED.repeat(WHOLE), metrics=names)
    assert dict(scores(TRUE, PRED, sample_weight=WHOLE / 7, metrics=names)) == same(repeated)


@pytest.mark.parametrize("name", EXTERNAL)
def test_every_function_takes_them(name):
    true, pred = (TRUE % 2, PRED % 2) if name == "phi_coefficient" else (TRUE, PRED)
    function = getattr(dm, name)
    expected = function(true.repeat(WHOLE), pred.repeat(WHOLE))
    assert function(true, pred, sample_weight=WHOLE) == pytest.approx(expected, rel=1e-12)
    if name == "adjusted_mutual_info_score":
        with pytest.raises(dm.UndefinedMetricError, match="fractions"):
            function(true, pred, sample_weight=WHOLE / 7)
    elif METRICS[name].family != "pair counting" and name != "adapted_rand_error":
        assert function(true, pred, sample_weight=WHOLE / 7) == pytest.approx(expected)


def test_pair_counts_are_exact_integers_for_huge_weights():
    weights = [2**52 + 1, 3, 2**52 - 1, 5]
    pairs = dm.contingency([0, 0, 1, 1], [0, 1, 1, 1], sample_weight=weights).pair_counts()
    assert pairs.yy == sum(math.comb(n, 2) for n in (2**52 + 1, 3, 2**52 + 4))
    assert pairs.total == math.comb(sum(weights), 2)
    many = np.arange(30_000) % 2
    table = dm.contingency(many, many, sample_weight=np.full(30_000, 2**40 + 1))
    assert table.pair_counts().yy == 2 * math.comb(15_000 * (2**40 + 1), 2)
    with pytest.raises(dm.LimitError):
        dm.rand_score(many, many, sample_weight=np.full(30_000, 2**53))


@pytest.mark.parametrize("weights", [WHOLE, FRACTIONS])
def test_large_blocks_count_densely_to_the_same_table(weights):
    true, pred, many = (np.tile(x, 50) for x in (TRUE, PRED, weights))
    dense = dm.contingency(true, pred, sample_weight=many, ignore_true=0)
    small = sum([dm.contingency(TRUE, PRED, sample_weight=weights, ignore_true=0)] * 50)
    assert dense.pair_counts() == pytest.approx(small.pair_counts(), rel=1e-12)


@given(st.lists(st.floats(1e-3, 50).filter(lambda w: w % 1), min_size=3, max_size=30), st.data())
def test_rounding_hides_no_degenerate_case(weights, data):
    n = len(weights)
    labels = [0, 1, *data.draw(st.lists(st.integers(0, 3), min_size=n - 2, max_size=n - 2))]
    assert dm.adjusted_rand_score(labels, labels, sample_weight=weights) == pytest.approx(1)
    for other, own in (([0] * n, weights), (range(n), np.divide(weights, 51))):
        for sides in ((labels, other), (other, labels)):
            with pytest.raises(dm.UndefinedMetricError):
                dm.phi_score(*sides, force_finite=False, sample_weight=own)


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_bad_weights_are_counted(missing, small_blocks):
    weights = FRACTIONS.copy()
    weights[[3, 500]], weights[[7, 8, 300]], weights[599] = -1, np.nan, np.inf
    with pytest.raises(dm.InputError, match="1 infinite and 3 missing and 2 negative values"):
        scores(TRUE, PRED, sample_weight=weights, missing=missing)
    assert (
        scores(
            np.where(np.isfinite(weights) & (weights > 0), TRUE, 9),
            PRED,
            sample_weight=weights,
            ignore_true=9,
        ).n_rows
        == 594
    )


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (WHOLE[1:], "same length"),
        (["a"] * 600, "numbers"),
        (WHOLE * 0, "No rows"),
        ([None] * 600, "600 missing"),
    ],
)
def test_other_mistakes(weights, message):
    with pytest.raises(dm.InputError, match=message):
        scores(TRUE, PRED, sample_weight=weights)


def test_weights_come_in_any_form(here, scheduler):
    frame = pd.DataFrame({"true": TRUE, "pred": PRED, "w": FRACTIONS})
    frame.to_parquet("all.parquet", row_group_size=70)
    frame.to_csv("all.csv", index=False, sep=";", decimal=",")
    for number, rows in enumerate(np.split(np.arange(600), 3)):
        np.save(f"w{number}.npy", FRACTIONS[rows])
        frame.iloc[rows].to_csv(f"part{number}.csv", index=False)
    forms = (
        "all.parquet#w",
        "all.csv#w",
        "w?.npy",
        "part?.csv#w",
        store(here / "w.zarr", FRACTIONS, 33),
    )
    expected = scores(TRUE, PRED, sample_weight=FRACTIONS, metrics="ARI")
    for form in (
        *forms,
        da.from_array(FRACTIONS, 77),
        frame[["w"]],
        frame.w.astype("Float64"),
        list(FRACTIONS),
    ):
        with configured(block_size=4096):
            assert dict(scores(TRUE, PRED, sample_weight=form, metrics="ARI")) == same(expected)


@pytest.mark.parametrize("weights", [WHOLE, FRACTIONS])
def test_weights_are_joined_on_ids(weights, scheduler):
    frame = pd.DataFrame({"true": TRUE, "pred": PRED, "w": weights}, [f"r{i}" for i in range(600)])
    true, w = frame.true.sample(frac=1, random_state=0), frame.w[::-1]
    with configured(max_cells=300):
        joined = scores(true, frame.pred, sample_weight=w, on="index", metrics="ARI,NMI")
        lacking = scores(
            true, frame.pred, sample_weight=w[9:], on="index", unmatched="drop", metrics="ARI"
        )
    assert dict(joined) == same(scores(TRUE, PRED, sample_weight=weights, metrics="ARI,NMI"))
    assert dict(lacking) == same(
        scores(TRUE[:-9], PRED[:-9], sample_weight=weights[:-9], metrics="ARI")
    )


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("intervals", [False, True])
@pytest.mark.parametrize("weights", [WHOLE, FRACTIONS])
def test_groups(weights, intervals, route):
    by, names = np.arange(600) % 2, "ARI,NMI,B3F"
    with configured(**ROUTES[route]):
        report = scores(
            TRUE, NOISY_PRED, sample_weight=weights, by=by, intervals=intervals, metrics=names
        )
    for group, own in dm.Report.from_json(report.to_json()).groups.items():
        rows = by == group
        alone = scores(TRUE[rows], NOISY_PRED[rows], sample_weight=weights[rows], metrics=names)
        assert dict(own) == same(alone)
        assert (own.n_rows, own.n_noise, own.n_clusters) == (alone.n_rows, alone.n_noise, 7)
        pd.testing.assert_frame_equal(own.clusters(), alone.clusters())


@pytest.mark.parametrize("scale", [1e-4, 100])
def test_intervals_hold_the_score_of_the_population(scale):
    def draw(seed, n):
        rng = np.random.default_rng(seed)
        true, weights = rng.integers(4, size=n), rng.integers(1, 9, n)
        pred = np.where(rng.random(n) < 0.05 * weights, rng.integers(4, size=n), true)
        return {
            "labels_true": true,
            "labels_pred": pred,
            "sample_weight": weights * scale,
            "metrics": "ARI,NMI",
        }

    whole = dm.evaluate(**draw(999, 500_000))
    reports = [dm.evaluate(**draw(seed, 1500), intervals=True) for seed in range(40)]
    for name, value in whole.items():
        lows, highs = np.array([report.intervals[name] for report in reports]).T
        assert np.mean((lows <= value) & (value <= highs)) >= 0.85
        assert np.mean(highs - lows) < 6 * np.std([report[name] for report in reports])


def test_saved_tables_keep_their_weights_and_add_up(tmp_path):
    first = dm.contingency(TRUE[:300], PRED[:300], sample_weight=FRACTIONS[:300])
    first.save(tmp_path / "first.npz")
    loaded = dm.Contingency.load(tmp_path / "first.npz")
    assert loaded == first
    total = loaded + dm.contingency(TRUE[300:], PRED[300:])
    expected = scores(TRUE, PRED, sample_weight=np.append(FRACTIONS[:300], np.ones(300)))
    assert dict(dm.evaluate(contingency=total, metrics="all")) == same(expected)
    assert "Pass the labels" in dm.evaluate(contingency=total, intervals=True).notes["intervals"]
    assert f"{FRACTIONS[:300].sum():.1f}" in repr(first)
    assert dm.contingency(TRUE, PRED, sample_weight=WHOLE) == dm.contingency(
        TRUE.repeat(WHOLE), PRED.repeat(WHOLE)
    )


def test_matrices():
    matrix = dm.contingency_matrix([0, 0, 1], [0, 0, 1], sample_weight=[0.5, 0.25, 2])
    assert matrix.tolist() == [[0.75, 0], [0, 2]]
    pairs = dm.pair_confusion_matrix([0, 0, 1], [0, 0, 1], sample_weight=[0.5, 0.25, 2])
    assert pairs.tolist() == [[3, 0], [0, 2.25]]


def test_a_baseline_without_weights_is_no_baseline_for_a_run_with_them():
    with pytest.raises(dm.InputError, match="weighted"):
        scores(
            TRUE, PRED, sample_weight=WHOLE, baseline=scores(TRUE, PRED), require="ARI>=baseline"
        )
    assert json.loads(scores(TRUE, PRED, sample_weight=WHOLE).to_json())["options"]["weighted"]


def test_a_checkpoint_tells_weights_apart(tmp_path, small_blocks):
    for weights in (FRACTIONS, WHOLE, FRACTIONS):
        resumed = scores(
            TRUE, NOISY_PRED, sample_weight=weights, checkpoint=tmp_path, intervals=True
        )
        assert dict(resumed) == same(scores(TRUE, NOISY_PRED, sample_weight=weights))


@pytest.mark.parametrize("route", ["whole", "blocks"])
def test_a_table_of_fractions_learns_of_its_noise_later(route):
    with configured(**ROUTES[route]):
        table = dm.contingency(NOISY_TRUE, NOISY_PRED, sample_weight=FRACTIONS)
    expected = scores(NOISY_TRUE, NOISY_PRED, sample_weight=FRACTIONS)
    assert dict(dm.evaluate(contingency=table, metrics="all")) == same(expected)
