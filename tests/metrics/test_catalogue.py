"""What must hold for every metric."""

import inspect
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import daskmetrics as dm
from tests import oracles
from tests.support import EXTERNAL, METRICS, OBJECTS, clustered, configured, graph_of

seeds = st.integers(0, 10**6)
labelings = st.integers(1, 25).flatmap(
    lambda n: st.tuples(*[st.lists(st.integers(-2, 3), min_size=n, max_size=n)] * 2)
)


FEW_NEIGHBOURS = {"n_neighbors": 6, "alpha": 0.3}
OF_BATCHES = ["batch_silhouette_score", "bras_score", "ilisi_score", "kbet_score"]


def everything(X, true, pred, batch=None):
    """Also those that "all" takes only for images, and the modularity of X's neighbours."""
    metrics = ["all"] if true is None else ["all", *OBJECTS]
    given = {"X": X, "labels_true": true, "labels_pred": pred, "batch": batch, "metrics": metrics}
    if X is None:
        return dict(dm.evaluate(**given))
    options = {} if batch is None else {"kbet_score": FEW_NEIGHBOURS}
    of_graph = dm.evaluate(graph=graph_of(X), labels_pred=pred)
    return {**dm.evaluate(**given, options=options), **of_graph}


def same(scores, tolerance=1e-9):
    return pytest.approx(scores, rel=tolerance, abs=1e-12, nan_ok=True)


def oracle_for(name, X, true, pred):
    """It comes with the metric's first two arguments."""
    kind, inputs = oracles.Internal, (X, pred)
    if METRICS[name].external:
        kind, inputs = oracles.External, (true, pred)
    elif METRICS[name].family == "graphs":
        kind, inputs = oracles.Graph, (graph_of(X), pred)
    return getattr(kind(*inputs), name), inputs


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("seed", range(3))
def test_every_metric_agrees_with_its_oracle(name, seed):
    X, true, pred = clustered(70, d=[2, 3, 7][seed], seed=seed)
    if name == "phi_coefficient":
        true, pred = true % 2, pred % 2
    oracle, inputs = oracle_for(name, X, true, pred)
    batch = {"batch": true % 3} if name in OF_BATCHES else {}
    options = batch | (FEW_NEIGHBOURS if name == "kbet_score" else {})
    expected = oracle(**options)
    value = getattr(dm, name)(*inputs[: 1 if name == "ilisi_score" else 2], **options)
    assert type(value) is float
    assert value == same(expected)
    assert everything(X, true, pred, **batch)[name] == same(expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {"beta": 2.5}) for name in ("pair_f_measure_score", "bcubed_f_score")],
        *[
            (f"{kind}_mutual_info_score", {"average_method": method})
            for kind in ("normalized", "adjusted")
            for method in ("min", "max", "geometric")
        ],
        ("v_measure_score", {"beta": 0.3}),
        ("adapted_rand_error", {"alpha": 0.2}),
        ("pair_sets_index", {"simplified": True, "clipped": False}),
        *[(name, {"iou": 0.05, "background": 2}) for name in OBJECTS],
        ("dbcv_score", {"noise": 4}),
        *[(name, {"n_neighbors": 7}) for name in ("clisi_score", "graph_connectivity_score")],
        ("dbcv_score", {"dimension": 1}),
        ("ksq_detw_index", {"use_normalized": False}),
    ],
)
def test_options_agree_with_the_oracle(name, options):
    X, true, pred = clustered(70)
    oracle, inputs = oracle_for(name, X, true, pred)
    assert getattr(dm, name)(*inputs, **options) == same(oracle(**options))
    given = {"X": X, "labels_true": true, "labels_pred": pred}
    report = dm.evaluate(**given, metrics=[name], options={name: options})
    assert report[name] == same(oracle(**options))


@given(labelings)
def test_small_labelings_agree_with_the_oracle_or_have_a_note_and_a_cause(labels):
    options = {name: {"background": 0} for name in OBJECTS}
    given = {"labels_true": labels[0], "labels_pred": labels[1], "noise": ()}
    report = dm.evaluate(**given, metrics=EXTERNAL + OBJECTS, options=options)
    oracle = oracles.External(*labels)
    for name, value in report.items():
        if name in report.notes:
            assert any(len(set(side)) in (1, len(side)) for side in labels), name
            continue
        low, high = METRICS[name].bounds
        assert low - 1e-12 <= value <= high + 1e-12
        with np.errstate(all="ignore"):
            try:
                expected = getattr(oracle, name)()
            except ZeroDivisionError:  # a harmonic mean of zeros
                expected = 0
        assert value == same(expected), name


@settings(max_examples=15)
@given(seeds)
def test_renaming_labels_and_permuting_rows_change_nothing(seed):
    X, true, pred = clustered(50, seed=seed)
    rng = np.random.default_rng(seed)
    order, ids = rng.permutation(50), rng.integers(-(2**62), 2**62, 5)
    names = rng.permutation(["β", "a", " ", "10", "9"])
    ids[0], names[0] = 0, "0"  # the objects' background
    renamed = everything(X[order], names[true][order], ids[pred][order], ids[true][order])
    assert renamed == same(everything(X, true, pred, true))


@settings(max_examples=12)
@given(seeds, st.integers(200, 3000), st.sampled_from([2, 6]))
def test_no_block_size_changes_a_score(seed, size, d):
    data = *clustered(50, d, seed=seed), np.arange(50) % 2
    with configured(block_size=size):
        blockwise = everything(*data)
    assert blockwise == same(everything(*data))


def test_symmetry_is_as_declared():
    _, true, pred = clustered(90)
    forward, backward = everything(None, true, pred), everything(None, pred, true)
    for name in EXTERNAL + OBJECTS:
        assert (forward[name] == same(backward[name])) == METRICS[name].symmetric, name


@given(seeds, st.floats(0.01, 30))
def test_internal_scores_lie_in_their_range(seed, spread):
    X, _, pred = clustered(30, seed=seed, spread=spread)
    for name, value in everything(X, None, pred, np.arange(30) % 2).items():
        low, high = METRICS[name].bounds
        assert math.isnan(value) or low <= value <= high, name


def test_directions_are_as_declared():
    X, true, _ = clustered(200, spread=10)
    good, bad = (
        everything(X, true, true, np.arange(200) % 3),
        everything(X, true, np.arange(200) % 4, true),
    )
    del good["ksq_detw_index"]  # read for an elbow; the direction is permetrics'
    for name, value in good.items():
        assert (value > bad[name]) == (METRICS[name].better == "higher"), name


def test_shifting_and_scaling_features():
    X, _, pred = clustered(80, d=6)
    X = np.round(X * 64) / 64  # so that the shift rounds nothing
    plain = everything(X, None, pred, batch := np.arange(80) % 2)
    shifted = everything(X + 2.0**40, None, pred, batch)
    by_angles = {"bras_score": shifted["bras_score"]}  # they are seen from the origin
    assert shifted == same(plain | by_angles, 1e-8)
    by_scale = {"SSEI", "MSEI", "BHI", "BRI"}
    for factor in (1e-20, 1e20):
        scaled = everything(X * factor, None, pred, batch)
        for name in plain:
            assert (scaled[name] / plain[name] == same(1)) != (METRICS[name].code in by_scale)


@pytest.mark.parametrize("name", METRICS)
def test_functions_show_their_public_face(name):
    function = getattr(dm, name)
    assert name in dm.__all__
    assert pickle.loads(pickle.dumps(function)) is function
    assert f"{name}(" in function.__doc__.partition(">>>")[2]
    assert next(iter(inspect.signature(function).parameters)) in ("labels_true", "X", "x", "graph")


def test_codes_name_one_metric_each():
    codes = [metric.code for metric in METRICS.values()]
    assert len({code.lower() for code in codes}) == len(codes)
    report = dm.evaluate(labels_true=[0, 0, 1], labels_pred=[0, 1, 1], metrics=["PhS", "ARI"])
    assert list(report) == ["phi_score", "adjusted_rand_score"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("silouette_score", "silhouette_score"),
        ("ilisi_knn", "ilisi_score"),
        ("lisi", "ilisi_score or clisi_score"),
        ("kbet_per_label", "kbet_score"),
        ("connectivity", "graph_connectivity_score"),
        ("modularity", "modularity_score"),
    ],
)
def test_a_misspelt_name_gets_a_suggestion(typed, meant):
    with pytest.raises(dm.InputError, match=f"Did you mean {meant}"):
        dm.evaluate(labels_true=[0, 1], labels_pred=[0, 1], metrics=[typed])


@pytest.mark.parametrize(
    ("X", "labels"),
    [
        (np.zeros((6, 2)), [0, 0, 0, 1, 1, 1]),
        (np.eye(6), [0] * 6),
        (np.eye(6), range(6)),
        (np.ones((1, 1)), [0]),
        (np.repeat(np.eye(2), 3, axis=0), [0, 0, 0, 1, 1, 1]),
        ([[-1], [1], [-2], [2]], [0, 0, 1, 1]),
    ],
)
def test_a_report_holds_what_each_function_gives_for_degenerate_data(X, labels):
    report = dm.evaluate(X=X, labels_true=labels, labels_pred=labels, metrics="all")
    assert report.notes
    for name, value in report.items():
        arguments = (labels if METRICS[name].external else X), labels
        if math.isnan(value):
            assert name in report.notes
            with pytest.raises(dm.UndefinedMetricError, match=name):
                getattr(dm, name)(*arguments)
        else:
            assert getattr(dm, name)(*arguments) == value
