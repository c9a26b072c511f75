"""scikit-learn's functions, replaced by ours."""

import inspect

import numpy as np
import pytest
from sklearn import datasets, metrics
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV

import daskmetrics as dm
from tests.support import clustered, configured, store

LEFT_OUT = {"consensus_score", "entropy", "expected_mutual_information"}
NAMES = sorted(set(metrics.cluster.__all__) - LEFT_OUT)
ON_FEATURES = [name for name in NAMES if name.startswith(("silhouette", "calinski", "davies"))]
ON_LABELS = [name for name in NAMES if name not in ON_FEATURES]


def outcome(library, name, *arguments, **options):
    try:
        return getattr(library, name)(*arguments, **options)
    except ValueError:
        return "ValueError"


def check(name, *arguments, **options):
    ours, theirs = (outcome(m, name, *arguments, **options) for m in (dm, metrics.cluster))
    assert isinstance(theirs, type(ours))
    if isinstance(ours, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert ours == (theirs if isinstance(theirs, str) else pytest.approx(theirs, abs=1e-9))


@pytest.mark.parametrize("name", NAMES)
def test_signatures(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (dm, metrics.cluster))
    for place, parameter in enumerate(theirs.values()):
        if parameter.default != "deprecated":
            mine = ours[parameter.name]
            assert (mine.kind, mine.default) == (parameter.kind, parameter.default)
            assert mine.kind != mine.POSITIONAL_OR_KEYWORD or list(ours)[place] == mine.name


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ON_LABELS)
def test_values_types_and_degenerate_values_on_labels(name):
    shapes = [[0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 1, 1], [0, 1, 0, 1], ["b", "a", "a", "a"]]
    cases = [(a, b) for a in shapes for b in shapes]
    for labels in [*cases, clustered()[1:], ([], []), ([1], [2]), ([0, 1], [0])]:
        check(name, *labels)


@pytest.mark.parametrize("name", ON_FEATURES)
def test_values_types_and_degenerate_values_on_features(name):
    X, labels, _ = clustered(40)
    for arguments in [
        (X, labels),
        (X, np.zeros(40, int)),
        (X, np.arange(40)),
        (np.ones((40, 2)), labels),
        (np.eye(4)[labels], labels),
        ([[-1, -1], [1, 1]] * 10, [0] * 10 + [1] * 10),
        ([[0, 0], [2, 2], [3, 3], [5, 5]], [0, 0, 1, 2]),
        (X[:0], labels[:0]),
        (X[:, 0], labels),
    ]:
        check(name, *arguments)


def test_float32_features_give_float32_silhouettes():
    X, labels, _ = clustered(40)
    ours, theirs = (m.silhouette_samples(X.astype("f4"), labels) for m in (dm, metrics))
    np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)


def test_options():
    _, true, pred = clustered()
    check("homogeneity_completeness_v_measure", true, pred, beta=3)
    check("contingency_matrix", true, pred, eps=0.5)
    check("contingency_matrix", true, pred, dtype=np.int32)
    check("contingency_matrix", true, pred, eps=0.5, sparse=True)
    check("silhouette_score", clustered()[0], pred, squared=True)
    check("v_measure_score", true, pred, beta=-1)
    check("adjusted_mutual_info_score", true, pred, average_method="median")
    ours, theirs = (m.contingency_matrix(true, pred, sparse=True) for m in (dm, metrics.cluster))
    assert ours.format == theirs.format
    assert not (ours != theirs).nnz
    for table in (theirs, theirs.toarray()):
        check("mutual_info_score", None, None, contingency=table)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_digits])
def test_real_data_from_zarr(load, tmp_path):
    X, true = load(return_X_y=True)
    pred = KMeans(len(set(true)), n_init=1, random_state=0).fit_predict(X)
    with configured(block_size=X.nbytes // 3):
        report = dm.evaluate(
            X=store(tmp_path / "X", X, 64),
            labels_true=store(tmp_path / "true", true, 100),
            labels_pred=store(tmp_path / "pred", pred, 37),
        )
    assert len(report) == 10
    for name in report.keys() - {"phi_score"}:
        expected = getattr(metrics, name)(X if name in ON_FEATURES else true, pred)
        assert report[name] == pytest.approx(expected, rel=1e-8)


def test_as_scorers_in_a_grid_search():
    X, true, _ = clustered(120, spread=8)

    def search(library):
        scoring = {
            "ari": metrics.make_scorer(library.adjusted_rand_score),
            "v": metrics.make_scorer(library.v_measure_score, beta=2),
        }
        model, grid = KMeans(n_init=1, random_state=0), {"n_clusters": [2, 4, 6]}
        results = GridSearchCV(model, grid, scoring=scoring, refit="ari", cv=2).fit(X, true)
        return [*results.cv_results_["mean_test_ari"], *results.cv_results_["mean_test_v"]]

    assert search(dm) == pytest.approx(search(metrics))
