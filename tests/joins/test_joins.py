"""Rows paired by id, against pandas' merge."""

import gc
import os
import signal

import anndata
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import zarr
from click.testing import CliRunner

import daskmetrics as dm
from daskmetrics.cli import main
from tests.clusters import local_cluster
from tests.support import cases, clustered, configured, store

X, TRUE, PRED = clustered(3000, 2, 30)
METRICS = ["ARI", "B3F", "NMI", "PSI"]


def tables(text_ids=True, text_labels=False, lacking=(0, 0, 0)):
    """The truth, the prediction and the features, each in its own order, without some rows."""
    ids = np.arange(3000) * 7 - 50
    ids = [f"record-{i}" for i in ids] if text_ids else ids
    spelt = (lambda labels: [f"c{c}" for c in labels]) if text_labels else np.asarray
    columns = {"true": spelt(TRUE)}, {"pred": spelt(PRED)}, {"x0": X[:, 0], "x1": X[:, 1]}
    return [
        pd.DataFrame({"id": ids} | some).sample(frac=1, random_state=seed)[lacks:]
        for seed, (some, lacks) in enumerate(zip(columns, lacking, strict=True))
    ]


def stored(folder, true, pred, features=None):
    given = {}
    for key, table, columns in (
        ("labels_true", true, "true"),
        ("labels_pred", pred, "pred"),
        ("X", features, "x*"),
    ):
        if table is not None:
            table.to_parquet(folder / f"{key}.parquet", index=False, row_group_size=700)
            given[key] = f"{folder / key}.parquet#{columns}"
    return given


def alone(labels):
    return (
        labels.astype(object).where(labels.notna(), "alone" + labels.index.astype(str)).astype(str)
    )


@pytest.fixture
def many_shards():
    with configured(max_cells=2500, block_size=50_000):
        yield


@pytest.mark.usefixtures("scheduler", "many_shards")
@cases(
    ["unmatched", "features", "text"],
    ["raise", "drop", "singleton"],
    [False, True],
    [False, True],
    on_cluster=[("drop", True, False), ("singleton", False, True)],
)
def test_a_join_scores_like_a_merge(tmp_path, unmatched, features, text):
    lacking = {"raise": (0, 0, 0), "drop": (40, 300, 25), "singleton": (40, 300, 0)}[unmatched]
    frames = tables(text, text, lacking)[: 2 + features]
    metrics = [*METRICS, "SI", "DBI"] if features else METRICS
    found = dm.evaluate(**stored(tmp_path, *frames), on="id", unmatched=unmatched, metrics=metrics)
    indexed = [frame.set_index("id") for frame in frames]
    merged = pd.concat(indexed, axis=1, join="inner" if unmatched == "drop" else "outer")
    given = {"labels_true": alone(merged["true"]), "labels_pred": alone(merged["pred"])}
    expected = dm.evaluate(**given, X=merged[["x0", "x1"]] if features else None, metrics=metrics)
    assert dict(found) == pytest.approx(dict(expected), abs=1e-12)
    assert (found.n_rows, found.n_clusters) == (expected.n_rows, expected.n_clusters)
    everywhere = set.intersection(*(set(frame.index) for frame in indexed))
    assert list(found.n_unmatched.values()) == [len(frame) - len(everywhere) for frame in frames]
    assert found.n_rows + found.n_dropped == len(pd.concat(indexed, axis=1))
    assert dm.Report.from_json(found.to_json()).n_unmatched == found.n_unmatched
    if features:
        worst = found.worst_rows().index[0]
        assert worst == merged.index[expected.worst_rows().index[0]]


def in_zarr(frame, path):
    zarr.create_group(path)
    store(path / "id", frame["id"].to_numpy().astype("T"), 800)
    return store(path / "labels", frame.iloc[:, 1], 1100), "id"


def in_anndata(frame, path):
    obs = frame.set_axis(frame["id"].to_numpy(object)).drop(columns="id")
    anndata.AnnData(obs=obs).write_h5ad(path.with_suffix(".h5ad"))
    return f"{path}.h5ad#obs/{obs.columns[0]}", "index"


def in_file(writer, suffix, on):
    def write(frame, path):
        getattr(frame.set_index("id"), writer)(path.with_suffix(suffix))
        return f"{path}{suffix}#{frame.columns[1]}", on

    return write


LAYOUTS = {
    "Zarr": in_zarr,
    "AnnData": in_anndata,
    "CSV": in_file("to_csv", ".csv", "id"),
    "Parquet's index": in_file("to_parquet", ".parquet", "index"),
    "series": lambda frame, _: (frame.set_index("id").iloc[:, 0], "index"),
    "named index": lambda frame, _: (frame.set_index("id").iloc[:, 0], "id"),
    "frame": lambda frame, _: (frame, "id"),
    "Arrow": lambda frame, _: (pa.Table.from_pandas(frame, preserve_index=False), "id"),
    "polars": lambda frame, _: (polars.from_pandas(frame), "id"),
    "Dask": lambda frame, _: (dd.from_pandas(frame, 3, sort=False), "id"),
    "xarray": lambda frame, _: (frame.set_index("id").iloc[:, 0].to_xarray(), "id"),
    "arrays": lambda frame, _: (frame.iloc[:, 1].to_numpy(), frame["id"].tolist()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ids_beside_every_layout(tmp_path, layout):
    true, pred, _ = tables()
    labels, ids = LAYOUTS[layout](pred, tmp_path / "pred")
    on = {"labels_true": "rec", "labels_pred": ids}
    assert dm.contingency(true.rename(columns={"id": "rec"}), labels, on=on) == dm.contingency(
        TRUE, PRED
    )


def changed(frame, column, rows, values):
    frame = frame.astype({column: object}).reset_index(drop=True)
    frame.loc[rows, column] = values
    return frame


@pytest.mark.usefixtures("many_shards")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda p: pd.concat([p, p[p["id"] < -20]]),
            "5 ids that occur more than once, such as -50, -43, -36",
        ),
        (
            lambda p: changed(p, "id", [4, 9, 2000, 2001], None),
            "4 rows without an id, such as 4, 9, 2000",
        ),
        (
            lambda p: p[p["id"] > -20],
            "5 ids that another input lacks, such as -50, -43, -36. Leave",
        ),
        (
            lambda p: p.astype({"id": str}),
            r"3,000 ids that are numbers, such as \d+, \d+, \d+, but",
        ),
        (
            lambda p: p.assign(pred=p["pred"].where(p["id"] != 6)),
            "1 ids whose label is missing, such as 6",
        ),
        (lambda p: p.rename(columns={"id": "key"}), "ids of labels_pred: .* has no column 'id'"),
    ],
)
def test_bad_ids_are_counted_and_shown(tmp_path, change, message):
    true, pred, _ = tables(text_ids=False)
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(**stored(tmp_path, true, change(pred)), on="id")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"unmatched": "drop"}, "needs ids"),
        ({"on": "id", "unmatched": "outer"}, "'singleton'"),
        ({"on": [1, 2, 3]}, "the columns of ids"),
        ({"on": {"labels_true": "id"}}, "those of each input"),
        ({"on": "id"}, "the ids themselves"),
        ({"on": {"labels_true": [1, 2], "labels_pred": [1, 2, 3]}}, "one id for each row"),
        (
            {"on": {"labels_true": [1, 2, 3], "labels_pred": [4, 5, 6]}, "unmatched": "drop"},
            "No id is in all",
        ),
    ],
)
def test_bad_arguments_name_the_cure(choices, message):
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(labels_true=[0, 0, 1], labels_pred=[0, 1, 1], **choices)


@pytest.mark.usefixtures("many_shards")
@pytest.mark.parametrize("ascending", [False, True])
def test_the_same_order_moves_no_labels_but_repeats_are_found(tmp_path, ascending):
    true, pred, _ = tables(text_ids=False)
    both = (true.sort_values("id") if ascending else true).merge(pred)
    report = dm.evaluate(**stored(tmp_path, both, both), on="id")
    assert dict(report) == pytest.approx(dict(dm.evaluate(labels_true=TRUE, labels_pred=PRED)))
    stages = ["ids", "contingency"] if ascending else ["ids", "repeated ids", "contingency"]
    assert list(report.timings) == stages
    swapped = both.iloc[[*range(2998), 2999, 2998]]
    assert dict(dm.evaluate(**stored(tmp_path, both, swapped), on="id")) == pytest.approx(
        dict(report)
    )
    twice = pd.concat([both, both[-1:]])
    with pytest.raises(dm.InputError, match="1 ids that occur more than once"):
        dm.evaluate(**stored(tmp_path, twice, twice), on="id")


def test_ids_are_never_a_feature_or_a_clustering(tmp_path):
    true, pred, features = tables(text_ids=False)
    given = stored(tmp_path, true, pred, features) | {"on": "id"}
    features.to_csv(tmp_path / "X.csv", index=False)
    for path in ("X.parquet#*", "X.csv#*"):
        with pytest.raises(dm.InputError, match="takes the ids 'id' for a feature"):
            dm.evaluate(**given | {"X": tmp_path / path})
    given |= {"labels_pred": pred.assign(coarse=pred["pred"] // 2), "metrics": "CHI"}
    given["X"] = polars.from_pandas(features[["x0", "id"]])
    found = dm.compare(**given)
    assert (list(found), dm.plan(**given).n_rows) == (["pred", "coarse"], 3000)
    assert list(found["pred"].values()) == pytest.approx(
        [dm.calinski_harabasz_score(X[:, :1], PRED)]
    )


def test_a_range_that_parquet_stores_as_an_index(tmp_path):
    ids = pd.RangeIndex(5, 3005)
    pd.DataFrame({"true": TRUE}, ids).to_parquet(tmp_path / "true.parquet")
    table = dm.contingency(tmp_path / "true.parquet#true", pd.Series(PRED, ids)[::-1], on="index")
    assert table == dm.contingency(TRUE, PRED)
    with pytest.raises(dm.InputError, match="No id is in all"):
        dm.contingency(
            pd.Series(TRUE, ids), pd.Series(PRED, -ids), on="index", unmatched="singleton"
        )


def test_each_compared_clustering_has_its_own_rows():
    true, pred, _ = tables(lacking=(10, 0, 0))
    runs, choices = {"most": pred[100:], "half": pred[:1500]}, {"on": "id", "unmatched": "drop"}
    for name, report in dm.compare(labels_true=true, labels_pred=runs, **choices).items():
        expected = dm.evaluate(labels_true=true, labels_pred=runs[name], **choices)
        assert (report, report.n_unmatched) == (expected, expected.n_unmatched)


def test_plans_checkpoints_and_the_command(tmp_path):
    given = stored(tmp_path, *tables()) | {"on": "id"}
    plan, report = dm.plan(**given), dm.evaluate(**given)
    assert list(dict.fromkeys(", ".join(step.stages) for step in plan.passes)) == list(
        report.timings
    )
    for _ in range(2):
        assert dm.evaluate(**given, checkpoint=tmp_path / "parts") == report
    flags = [
        "--true",
        given["labels_true"],
        "--pred",
        given["labels_pred"],
        "--features",
        given["X"],
    ]
    result = CliRunner().invoke(
        main, ["evaluate", *flags, "--on", "id", "--on", "true=id", "--format", "json"]
    )
    assert dm.Report.from_json(result.stdout) == report


def test_an_absent_chunk_of_labels_is_still_noticed(tmp_path):
    true, pred, _ = tables()
    labels, _ = in_zarr(pred, tmp_path / "pred")
    (tmp_path / "pred/labels/c/1").unlink()
    with pytest.raises(dm.DamagedDataError, match="lacks 1 of its stored chunks"):
        dm.evaluate(labels_true=true, labels_pred=labels, on="id", strict=True)


def test_on_threads_a_large_join_goes_to_disk_and_leaves_nothing(tmp_path):
    ids, rng = np.arange(600_000), np.random.default_rng(0)
    frames = [
        pd.DataFrame({"id": i, "label": i // size})
        for i, size in ((rng.permutation(ids), 2000), (ids, 3000))
    ]
    with (
        configured(memory_per_thread="30MB"),
        dask.config.set({"temporary-directory": str(tmp_path)}),
    ):
        before = tmp_path.stat().st_mtime_ns
        table = dm.contingency(*frames, on="id")
    assert table == dm.contingency(ids // 2000, ids // 3000)
    assert tmp_path.stat().st_mtime_ns > before
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("many_shards")
def test_joined_rows_outlive_a_killed_worker(tmp_path, internals):
    given = stored(tmp_path, *tables()) | {"on": "id"}
    with local_cluster() as client:
        calm, pids = dm.evaluate(**given), client.run(os.getpid)

        def serve_after_a_kill(serve, runner, asked):
            if asked[0][1].stage == "contingency":
                held = client.has_what()
                os.kill(pids[max(held, key=lambda worker: len(held[worker]))], signal.SIGKILL)
            return serve(runner, asked)

        internals.around("run_pass", serve_after_a_kill)
        assert dm.evaluate(**given) == calm
        assert client.run(os.getpid) != pids
