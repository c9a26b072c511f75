"""Several clusterings from a frame or a pattern, and dates as the names of groups."""

import json
from datetime import date

import anndata
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray
import zarr
from click.testing import CliRunner

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import clustered

pytestmark = [
    pytest.mark.usefixtures("small_blocks", "here"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]
_, TRUE, PRED = clustered(300)
IDS = [f"r{row}" for row in range(300)]
RUNS = {"leiden_2": PRED, "leiden_10": PRED // 2}
FRAME = pd.DataFrame(RUNS)
EXPECTED = {name: dm.adjusted_rand_score(TRUE, labels) for name, labels in RUNS.items()}


def scores(**given):
    comparison = dm.compare(**given, metrics="ARI")
    return {name: comparison[name]["ARI"] for name in comparison}


@pytest.mark.parametrize(
    "kind",
    [
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pa.record_batch,
        lambda c: dd.from_pandas(pd.DataFrame(c), 3),
    ],
)
def test_frames(kind):
    assert scores(labels_true=TRUE, labels_pred=kind(RUNS)) == EXPECTED
    truth = pd.DataFrame({"id": IDS, "true": TRUE})[::-1]
    assert scores(labels_true=truth, labels_pred=kind({"id": IDS, **RUNS}), on="id") == EXPECTED


def written(path):
    frame = FRAME.assign(true=TRUE, leiden_id=IDS)
    if (suffix := path.partition("#")[0].partition("/")[0].partition(".")[2]) in ("h5ad", "zarr"):
        getattr(anndata.AnnData(obs=frame.set_axis(IDS)), f"write_{suffix}")(f"a.{suffix}")
    else:
        getattr(frame, f"to_{suffix}")(f"a.{suffix}")
    return path


@pytest.mark.parametrize(
    "start", ["a.parquet#", "a.feather#", "a.csv#", "a.h5ad#obs/", "a.zarr/obs/"]
)
def test_patterns(start):
    given = {"labels_true": written(f"{start}true"), "labels_pred": f"{start}leiden_*"}
    assert list(scores(**given, on="leiden_id").items()) == list(EXPECTED.items())
    assert scores(**given | {"labels_pred": f"{start}leiden_2,leiden_10"}) == EXPECTED
    assert dm.plan(**given, on="leiden_id").n_rows == 300
    assert list(dm.agreement(f"{start}leiden_[12]*")) == list(RUNS)
    flags = [
        "--true",
        f"{start}true",
        "--pred",
        f"{start}leiden_[12]*",
        "--pred",
        f"same={start}true",
    ]
    shown = CliRunner().invoke(main, ["compare", *flags, "--format", "json"]).stdout
    assert list(dm.Comparison.from_json(shown)) == [*RUNS, "same"]
    with pytest.raises(dm.InputError, match="leiden_10"):
        dm.compare(labels_true=TRUE, labels_pred=f"{start}louvain_*")


def test_patterns_of_places_and_of_members_in_many_stores():
    assert scores(labels_true=TRUE, labels_pred=written("a.parquet#@1-@2")) == EXPECTED
    assert (
        scores(labels_true=written("a.zarr/obs/true"), labels_pred="[ab].zarr/obs/leiden_[12]*")
        == EXPECTED
    )
    with pytest.raises(dm.InputError, match=r"'leiden_10'.*call compare"):
        dm.evaluate(labels_true=TRUE, labels_pred="a.zarr/obs/leiden_*")


def test_a_comma_in_the_name_of_an_array_makes_no_pattern():
    for path in ("runs/k=8,seed=1", "runs.zarr/k=8,seed=1"):
        zarr.create_array(path, data=PRED)
        assert dm.plan(labels_true=TRUE, labels_pred=path).n_rows == 300


DAYS = np.datetime64("2026-03-28") + np.arange(300) % 3


def in_zarr(days):
    xarray.Dataset({"day": ("row", days)}).to_zarr("days.zarr")
    return "days.zarr/day"


def in_parquet(days):
    pd.DataFrame({"day": days}).to_parquet("days.parquet")
    return "days.parquet#day"


@pytest.mark.parametrize(
    "kind",
    [
        np.asarray,
        np.ndarray.tolist,
        pd.Series,
        pd.Categorical,
        pl.Series,
        in_parquet,
        in_zarr,
        lambda days: pd.Series(days).dt.to_period("D"),
        lambda days: pd.Series(days).dt.tz_localize("Europe/Berlin"),
        lambda days: in_parquet(pd.Series(days).dt.tz_localize("Europe/Berlin")),
    ],
)
def test_dates_as_groups(kind):
    report = dm.evaluate(labels_true=TRUE, labels_pred=PRED, by=kind(DAYS), metrics="ARI")
    assert list(report.groups) == ["2026-03-28", "2026-03-29", "2026-03-30"]
    assert report.groups[date(2026, 3, 29)]["ARI"] == dm.adjusted_rand_score(TRUE[1::3], PRED[1::3])
    assert "2026-03-30" in json.dumps(json.loads(report.to_json()))


def test_times_of_day_stay_apart_and_no_time_is_missing():
    hours = pd.Series(pd.date_range("2026-10-25", periods=4, freq="h", tz="Europe/Berlin"))
    names = [
        "2026-10-25",
        "2026-10-25T01:00+0200",
        "2026-10-25T02:00+0100",
        "2026-10-25T02:00+0200",
    ]
    assert dm.contingency(hours, range(4)).true_labels.tolist() == names
    with pytest.raises(dm.InputError, match="1 missing label"):
        dm.contingency(np.array(["2026-03-01T06", "NaT"], "M8[ns]"), [0, 1])
