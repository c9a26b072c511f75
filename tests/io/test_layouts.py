"""Files are known by their content, and those that cannot be read are called what they are."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from dask import dataframe as dd
from PIL import Image
from scipy.io import netcdf_file

import daskmetrics as dm
from tests.support import ROOT, clustered

pytestmark = pytest.mark.usefixtures("here")
X, TRUE, PRED = clustered(60)
BLOCK = """
import sys
class Block:
    def find_spec(self, name, *_):
        if name == {module!r}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Block())
sys.path.insert(0, {root!r})
"""


def in_a_new_process(code, without):
    block = BLOCK.format(module=without, root=str(ROOT))
    command = [sys.executable, "-c", f"{block}import daskmetrics as dm\n{code}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", ["a.h5mu", "a.loom", "a.mat", "a"])
def test_hdf5_under_any_suffix(name):
    with h5py.File(name, "w", userblock_size=512 * name.endswith("mat")) as file:
        file["mod/true"] = TRUE
    assert dm.phi_score(f"{name}#mod/true", TRUE) == 1


def test_hdf5_with_the_filters_of_hdf5plugin():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("true", data=np.repeat(TRUE, 50), **hdf5plugin.Zstd())
    code = "print(dm.phi_score('a.h5#true', 'a.h5#true'))"
    assert in_a_new_process(code, without="pandas") == "1.0\n"
    assert "Install hdf5plugin" in in_a_new_process(code, without="hdf5plugin")


def test_times_in_columns_that_are_not_scored_need_no_pandas():
    rows = np.arange(60)
    times = {
        "seen": pa.array(rows * 10**9 + 1, pa.timestamp("ns", "UTC")),
        "until": pa.array(rows + 2**62, pa.timestamp("ms")),
        "day": pa.array((rows + 2**30).astype(np.int32), pa.date32()),
        "took": pa.array(rows * 7 + 1, pa.duration("ns")),
        "at": pa.array(rows * 7 + 1, pa.time64("ns")),
    }
    pq.write_table(table := pa.table({"c": TRUE, **times}), "a.parquet")
    pq.write_table(table, "b.parquet")
    pq.write_table(table.take(rows[::-1]), "c.parquet")
    code = "for other in 'bc': print(dm.phi_score('a.parquet#c', other + '.parquet#c'))"
    shown = in_a_new_process(code, without="pandas")
    assert shown.startswith("1.0\n")
    assert "InputError: labels_true and labels_pred have different ids" in shown


def netcdf_3(path):
    with netcdf_file(path, "w") as file:
        file.createDimension("row", 60)
        file.createVariable("c", "i", ("row",))[:] = TRUE


def folders(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"\0\1\2")


def rectilinear(path):
    zarr.create_array(path, data=TRUE)
    grid = {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [[10, 50]]}}
    metadata = Path(path, "zarr.json")
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"chunk_grid": grid}))


ICECHUNK = [f"{{}}/{name}/1CECHNKREP0F1RSTCMT0" for name in ("chunks", "snapshots", "transactions")]
OTHERS = {
    "a.nc#c": (lambda: netcdf_3("a.nc"), "is netCDF-3.*nccopy"),
    "a.npz#c": (lambda: np.savez("a.npz", c=TRUE), "is a NumPy archive"),
    "a.bin": (lambda: Path("a.bin").write_bytes(pickle.dumps(TRUE)), "is a pickle"),
    "a.jsonl#c": (lambda: Path("a.jsonl").write_text('{"c": 1}'), "is JSON"),
    "a.clusters": (lambda: Path("a.clusters").write_text("c\n1\n"), "add # and a column"),
    "a.zarr": (lambda: rectilinear("a.zarr"), "has rectilinear chunks"),
    "a.lance#c": (lambda: folders("a.lance/data/0.lance"), "is a Lance data set"),
    "t#c": (lambda: folders("t/data/0.lance", "t/_versions/1.manifest"), "is a Lance data set"),
    **{
        path: (lambda top=path[:6]: folders(*(n.format(top) for n in ICECHUNK)), "is an Icechunk")
        for path in ("stored", "stored#c", "stored/group/c", "a.zarr/c")
    },
}


@pytest.mark.parametrize("path", OTHERS)
def test_other_kinds_are_named_with_a_cure(path):
    write, message = OTHERS[path]
    write()
    with pytest.raises(dm.InputError, match=message):
        dm.phi_score(path, TRUE)


def test_a_png_over_pillows_limit_is_not_called_damaged(monkeypatch):
    Image.fromarray(np.zeros((30, 30), np.uint8)).save("a.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(dm.LimitError, match=r"over 200 pixels.*tiled TIFF"):
        dm.phi_score("a.png", "a.png")


def as_parquet(frame):
    frame.to_parquet("a.parquet")
    return "a.parquet#*"


@pytest.mark.parametrize("odd", ["north", pd.Timestamp("2026-03-01")])
@pytest.mark.parametrize(
    "kind", [pd.DataFrame, pl.from_pandas, pa.table, dd.from_pandas, as_parquet]
)
def test_a_mixed_frame_names_its_column(kind, odd):
    frame = pd.DataFrame({"x": X[:, 0], "region": odd, "y": X[:, 1]})
    with pytest.raises(dm.InputError, match="column 'region'"):
        dm.silhouette_score(kind(frame), TRUE)


@pytest.mark.parametrize("name", ["on", "standardize", "distance", "labels_true"])
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_an_argument_that_a_function_lacks(name, metric):
    with pytest.raises(dm.InputError, match=f"^{name} is neither an argument.*evaluate"):
        dm.silhouette_score(X, TRUE, metric=metric, **{name: "id"})
