import json
import math

import dask
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import daskmetrics as dm
from tests import oracles
from tests.support import (
    EXTERNAL,
    cases,
    clustered,
    configured,
    counted,
    reads,
    same,
    store,
    stored_run,
)

X, TRUE, PRED = clustered(300)
BY = np.random.default_rng(1).choice(["DE", "FR", "São Tomé"], 300, p=[0.6, 0.3, 0.1])


def alone(rows, X=None, **choices):
    data = {"labels_true": TRUE[rows], "labels_pred": PRED[rows], "X": X if X is None else X[rows]}
    with dask.config.set(scheduler="synchronous"), configured(block_size=10**6):
        report = dm.evaluate(**data, **choices)
    return report, dict(report) | dict.fromkeys(report.notes, math.nan)


@pytest.mark.usefixtures("scheduler", "small_blocks")
@cases(
    ["longest", "choices"],
    [10, 100, 1000],  # so that all groups count as large, some, or none
    [{}, {"ignore_pred": 4}, {"singletons_pred": 4}],
    on_cluster=[(100, {"singletons_pred": 4})],
)
def test_each_group_scores_as_its_rows_alone(internals, longest, choices):
    internals.set(rows_of_a_gathered_group=longest)
    choices = choices | {"metrics": "ARI,AMI,NPA,SI,DBI,DRI"}
    report = dm.evaluate(X=X, labels_true=TRUE, labels_pred=PRED, by=BY, **choices)
    assert dict(report) == same(alone(..., X, **choices)[0])
    assert list(report.groups) == sorted(set(BY))
    for group, own in report.groups.items():
        expected, scores = alone(group == BY, X, **choices)
        assert dict(own) == same(scores)
        assert (own.n_rows, own.n_dropped) == (expected.n_rows, expected.n_dropped)
        rows, clusters = np.flatnonzero(group == BY), expected.clusters()
        clusters["central_row"] = rows[clusters["central_row"]]
        pd.testing.assert_frame_equal(own.clusters(), clusters)
        positions = rows[expected.worst_rows().index[:5]]
        assert own.worst_rows().index[:5].tolist() == positions.tolist()


@pytest.mark.parametrize(
    "settings", [{}, {"block_size": 2000}, {"block_size": 2000, "max_cells": 8}]
)
def test_external_scores_of_groups_against_brute_force(settings):
    with configured(**settings):
        report = dm.evaluate(labels_true=TRUE, labels_pred=PRED, by=BY, metrics=EXTERNAL)
    for group, own in report.groups.items():
        brute = oracles.External(TRUE[group == BY], PRED[group == BY])
        assert dict(own) == same({name: getattr(brute, name)() for name in EXTERNAL})


@pytest.mark.parametrize("names", [int, "id {}".format])
def test_many_rows_in_many_groups(names):
    rng = np.random.default_rng(0)
    true, pred, by = (
        rng.integers(5, size=60_000),
        rng.integers(-1, 6, 60_000),
        rng.integers(2500, size=60_000),
    )
    given = {"labels_true": true, "labels_pred": pred, "metrics": "ARI", "ignore_pred": -1}
    with configured(block_size=2**22):
        report = dm.evaluate(**given, by=list(map(names, by)))
    assert report["ARI"] == dm.evaluate(**given)["ARI"]
    for group in range(0, 2500, 250):
        rows = (by == group) & (pred >= 0)
        assert report.groups[names(group)]["ARI"] == dm.adjusted_rand_score(true[rows], pred[rows])


@pytest.mark.parametrize(
    "choices", [{"distance": "precomputed"}, {"distance": "cosine"}, {"sample_size": 20}], ids=str
)
def test_other_routes_to_the_silhouette(choices):
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    is_matrix, choices = (
        "precomputed" in choices.values(),
        choices | {"metrics": "SI", "random_state": 0},
    )
    report = dm.evaluate(X=distances if is_matrix else X, labels_pred=PRED, by=BY, **choices)
    rows = BY == "FR"
    own = distances[np.ix_(rows, rows)] if is_matrix else X[rows]
    assert dict(report.groups["FR"]) == same(dm.evaluate(X=own, labels_pred=PRED[rows], **choices))


def test_empty_and_degenerate_groups_get_nan_and_a_note():
    by, pred = BY.astype(object), PRED.copy()
    by[:3], pred[:3], by[3:6], pred[3:6] = "noise", -1, "one", 0
    by[6:9], pred[6:9] = "flat", [0, 0, 1]
    given = {"labels_true": TRUE, "labels_pred": pred, "by": by, "ignore_pred": -1}
    report = dm.evaluate(**given, X=X, metrics="PhS,SI,CHI", distance="mahalanobis")
    for group in ("noise", "one"):
        assert np.isnan(list(report.groups[group].values())).all()
        assert report.groups[group].notes.keys() == report.keys()
    assert report.groups["noise"].scored_share == 0
    assert "mahalanobis" in report.groups["flat"].notes["silhouette_score"]
    assert report.groups["flat"]["CHI"] == dm.calinski_harabasz_score(X[6:9], pred[6:9])
    assert not report.groups["DE"].notes
    assert math.isnan(dm.evaluate(**given).groups["noise"]["ARI"])


@pytest.mark.usefixtures("small_blocks")
def test_groups_share_their_reads(tmp_path):
    paths = stored_run(tmp_path) | {"by": store(tmp_path / "by", np.arange(200) % 10)}
    given = {name: counted(path) for name, path in paths.items()}
    dm.evaluate(**given | {"X": None}, intervals=True)
    assert [reads(given[name]) for name in ("labels_true", "labels_pred", "by")] == [{1}] * 3
    report = dm.evaluate(**given, metrics="CHI,DBI")
    assert reads(given["X"]) == {3}
    assert [", ".join(p.stages) for p in dm.plan(**given, metrics="CHI,DBI").passes] == list(
        report.timings
    )


@pytest.mark.usefixtures("small_blocks")
def test_a_checkpoint_keeps_the_groups(tmp_path):
    paths = stored_run(tmp_path) | {"by": store(tmp_path / "by", np.arange(200) ** 2 // 3000)}
    given = paths | {"metrics": "all", "checkpoint": tmp_path / "saved", "intervals": True}
    first, again = (json.loads(dm.evaluate(**given).to_json())["groups"] for _ in range(2))
    assert first == again


def test_rows_without_a_group():
    by = np.where(np.arange(300) < 30, None, BY)
    given = {"labels_true": TRUE, "labels_pred": PRED, "by": by}
    with pytest.raises(dm.InputError, match="by has 30 missing labels"):
        dm.evaluate(**given)
    dropped, kept = (dm.evaluate(**given, missing=rule) for rule in ("drop", "singleton"))
    assert dict(dropped) == same(alone(slice(30, None))[0])
    assert dict(kept) == same(alone(...)[0])
    assert dropped.groups == kept.groups


def test_groups_of_records_that_are_joined_on_ids():
    countries = pd.Series([*BY, "elsewhere"]).sample(frac=1, random_state=0)
    given = {"labels_true": pd.Series(TRUE), "labels_pred": pd.Series(PRED)[::-1], "on": "index"}
    for features in (None, X):
        report = dm.evaluate(**given, by=countries, X=None if features is None else pd.DataFrame(X))
        assert (report.scored_share, len(report.groups)) == (1, 3)
        assert dict(report.groups["FR"]) == same(alone(BY == "FR", features)[0])
    report = dm.evaluate(**given, by=countries.drop([0, 1]), unmatched="singleton")
    assert (report.n_rows, sum(own.n_rows for own in report.groups.values())) == (300, 298)


def stack():
    rng = np.random.default_rng(0)
    true = rng.integers(4, size=(5, 12, 10))
    renamed = np.stack([rng.permutation(4)[image] for image in true])
    return true, np.where(rng.random(true.shape) < 0.1, 1, renamed)


@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("choices", [{}, {"ignore_true": 0}, {"singletons_pred": 1}], ids=str)
def test_labels_that_restart_in_each_image(tmp_path, choices):
    true, pred = stack()
    paths = [
        store(tmp_path / f"{i}", v[None], chunks=(1, 2, 6, 5)) for i, v in enumerate((true, pred))
    ]
    report = dm.evaluate(
        labels_true=paths[0], labels_pred=paths[1], by=1, labels_restart=True, **choices
    )
    offsets = 10 * np.arange(1, 6)[:, None, None]
    apart = [
        np.where(v == choices.get(k, -1), v, v + offsets)
        for v, k in ((true, "ignore_true"), (pred, "singletons_pred"))
    ]
    assert dict(report) == same(dm.evaluate(labels_true=apart[0], labels_pred=apart[1], **choices))
    assert dict(report.groups[3]) == same(
        dm.evaluate(labels_true=true[3], labels_pred=pred[3], **choices)
    )
    assert "3/2" in report.classes().index


def test_restarted_names_do_not_collide_and_serve_internal_metrics():
    by, pred = ["a", "a/b"] * 4, ["b/c", "c", "x", "x"] * 2
    report = dm.evaluate(X=X[:8], labels_pred=pred, by=by, labels_restart=True, metrics="SI")
    assert report["SI"] == pytest.approx(dm.silhouette_score(X[:8], [0, 1, 2, 3] * 2))


@pytest.fixture
def folders(here):
    images = {
        f"cell {i}": (t[: 6 + i], p[: 6 + i]) for i, (t, p) in enumerate(zip(*stack(), strict=True))
    }
    for folder in ("true", "pred"):
        (here / folder).mkdir()
        (here / folder / "._cell 0.png").write_text("left by a Mac")
    for name, (true, pred) in images.items():
        Image.fromarray(true.astype(np.uint8)).save(f"true/{name}.png")
        tifffile.imwrite(f"pred/{name}.tif", pred.astype(np.int32))
    return images


@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("paths", [("true", "pred/"), ("true/*.png", "pred/cell*")])
def test_folders_of_images_pair_by_name(folders, paths):
    report = dm.evaluate(labels_true=paths[0], labels_pred=paths[1], examples=2)
    for name, (true, pred) in folders.items():
        assert dict(report.groups[f"{name}.png"]) == same(
            dm.evaluate(labels_true=true, labels_pred=pred)
        )
    apart = [
        np.concatenate([10 * i + pair[side].ravel() for i, pair in enumerate(folders.values())])
        for side in (0, 1)
    ]
    assert dm.adapted_rand_error(*paths) == dm.adapted_rand_error(*apart)
    label, worst = next(report.clusters().dropna().iterrows())
    name, y, x = worst["examples"][0]
    assert f"{name}/{folders[name[:-4]][1][y, x]}" == label


def test_images_without_a_partner_or_of_another_size(folders, here):
    tifffile.imwrite("pred/cell 1.tif", folders["cell 1"][1].T.astype(np.int32))
    with pytest.raises(dm.InputError, match=r"cell 1.png has the shape \(7, 10\)"):
        dm.evaluate(labels_true="true", labels_pred="pred")
    (here / "pred/cell 1.tif").unlink()
    with pytest.raises(dm.InputError, match="pred has no partner for 'cell 1'"):
        dm.evaluate(labels_true="true", labels_pred="pred")
    with pytest.raises(dm.InputError, match="set of images, but labels_pred is not"):
        dm.evaluate(labels_true="true", labels_pred="pred/cell 0.tif")


def test_every_form_knows_the_groups():
    by = pd.Categorical(BY, ["FR", "unused", "São Tomé", "DE"])
    report = dm.evaluate(labels_true=TRUE, labels_pred=PRED, by=by)
    order, score = ["FR", "São Tomé", "DE"], report.groups["DE"]["ARI"]
    assert report.groups.to_frame().index.tolist() == list(report.groups) == order
    assert report.to_frame().query("group == 'DE'").loc["adjusted_rand_score", "value"] == score
    for text in (report.to_csv(), report.to_csv("groups"), repr(report), report.to_html()):
        assert all(group in text for group in order)
    again = dm.Report.from_json(report.to_json())
    assert (again.groups, again.to_json()) == (report.groups, report.to_json())
    ticks = [tick.get_text() for tick in report.plot("groups").get_yticklabels()]
    assert ticks == sorted(order, key=lambda group: report.groups[group]["PhS"])
    comparison = dm.compare(labels_pred={"a": PRED, "b": TRUE}, labels_true=TRUE, by=by)
    assert comparison.groups["DE"].best("ARI") == "b"
    assert comparison.to_frame().query("group == 'DE'").loc["a", "adjusted_rand_score"] == score
    assert "São Tomé" in repr(comparison)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": 0}, "axis of a stack"),
        ({"by": BY[1:]}, "by has 299"),
        ({"labels_restart": True}, "Pass by"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(labels_true=TRUE, labels_pred=PRED, **arguments)


@pytest.mark.parametrize("with_features", [False, True])
def test_rows_that_a_join_drops_count_against_their_groups(with_features):
    found = np.flatnonzero((BY == "DE") | ((BY == "FR") & (np.arange(300) < 30)))
    given = {
        "labels_true": pd.Series(TRUE),
        "labels_pred": pd.Series(PRED)[found],
        "by": pd.Series(BY),
    }
    given |= {"X": pd.DataFrame(X)[10:]} if with_features else {}
    report = dm.evaluate(**given, on="index", unmatched="drop", require="each:scored_share>0.5")
    scored = np.isin(np.arange(300), found) & (np.arange(300) >= 10 * with_features)
    shares = {group: own.scored_share for group, own in report.groups.items()}
    assert shares == same({group: scored[group == BY].mean() for group in set(BY)})
    assert report.gates[0].reason.startswith("2 of 3 groups miss it")


def test_bins_name_their_groups():
    report = dm.evaluate(
        labels_true=TRUE, labels_pred=PRED, by=pd.cut(np.arange(300), [-1, 99, 999])
    )
    assert list(report.groups) == ["(-1, 99]", "(99, 999]"]


@pytest.mark.parametrize("metric", ["OF1", "ARI", "VI", "purity_score"])
@pytest.mark.parametrize("ignore_true", [None, 1])
def test_a_group_lists_its_clusters_as_it_would_alone(metric, ignore_true):
    choices = {"metrics": metric, "ignore_true": ignore_true}
    group = dm.evaluate(labels_true=TRUE, labels_pred=PRED, by=BY, **choices).groups["FR"]
    report, _ = alone(BY == "FR", **choices)
    assert group.n_clusters == report.n_clusters
    pd.testing.assert_frame_equal(group.clusters(), report.clusters())
    assert "purity" in group.clusters()


def test_no_group_lists_objects_that_are_ambiguous():
    true = np.array([[[1, 1, 0, 2, 2]] * 2] * 2)
    pred = true.copy()
    pred[1, 0, 2] = -1
    report = dm.evaluate(labels_true=true, labels_pred=pred, by=0, metrics="all")
    assert "iou" not in report.groups[0].clusters()
