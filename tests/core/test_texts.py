"""Many distinct text labels, from every layout."""

from collections import Counter

import anndata
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest

import daskmetrics as dm
from tests.support import configured, store

RNG = np.random.default_rng(0)
CODES = RNG.integers(15_000, size=(2, 45_000))
CODES[1] = np.where(RNG.random(45_000) < 0.8, CODES[0], CODES[1])
NAMES = np.array([f"{'Müller ' * (i % 4)}{i}" + " " * (i % 3) for i in range(15_000)], object)
TRUE, PRED = NAMES[CODES]


def cells(table):
    counts = table.to_sparse().tocoo()
    pairs = zip(table.true_labels[counts.row], table.pred_labels[counts.col], strict=True)
    return dict(zip(pairs, counts.data, strict=True))


def in_parquet(values, path):
    pd.DataFrame({"label": values}).to_parquet(path.with_suffix(".parquet"), row_group_size=20_000)
    return f"{path}.parquet#label"


def in_anndata(values, path):
    obs = pd.DataFrame({"label": values}, np.arange(len(values)).astype(str))
    anndata.AnnData(obs=obs).write_h5ad(path.with_suffix(".h5ad"))
    return f"{path}.h5ad#obs/label"


LAYOUTS = {
    "objects": lambda values, _: values,
    "Arrow": lambda values, _: pa.chunked_array([values[:7], values[7:]], pa.string_view()),
    "pandas": lambda values, _: pd.Series(values, dtype="string[pyarrow]"),
    "categorical": lambda values, _: pd.Series(values, dtype="category"),
    "polars": lambda values, _: polars.Series(values.tolist()),
    "Parquet": in_parquet,
    "AnnData": in_anndata,
    "Zarr": lambda values, path: store(path, values.astype("T"), 21_000),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_counts_like_python(tmp_path, layout):
    true, pred = LAYOUTS[layout](TRUE, tmp_path / "true"), LAYOUTS[layout](PRED, tmp_path / "pred")
    with configured(block_size="6MB"):
        table = dm.contingency(true, pred)
    assert cells(table) == Counter(zip(TRUE, PRED, strict=True))
    assert table.true_labels.tolist() == sorted(set(TRUE))


@pytest.mark.usefixtures("scheduler")
def test_missing_ignored_and_listed_texts(tmp_path):
    true, X = np.where(CODES[0] % 9, TRUE, None), CODES[1][:, None] * 1.0
    choices = {"missing": "drop", "X": X, "metrics": ["ARI", "AMI", "PSI", "CHI"]}
    given = {"labels_true": in_parquet(true, tmp_path / "t"), "labels_pred": pa.array(PRED)}
    with configured(block_size="2MB"):
        found = dm.evaluate(**given, **choices, ignore_pred=[NAMES[4]], checkpoint=tmp_path / "c")
    numbers = {"labels_true": np.where(CODES[0] % 9, CODES[0], np.nan), "labels_pred": CODES[1]}
    expected = dm.evaluate(**numbers, **choices, ignore_pred=[4])
    assert (dict(found), found.n_dropped) == (pytest.approx(dict(expected)), expected.n_dropped)
    listed = expected.clusters().rename(NAMES.__getitem__).sort_index()
    columns = ["size", "purity", "parts", "merge_error", "spread"]
    pd.testing.assert_frame_equal(found.clusters()[columns], listed[columns])


def test_labels_whose_hashes_collide_stay_apart(internals):
    internals.around("hash_texts", lambda hashes, *given: hashes(*given) % np.uint32(999))
    with configured(block_size="1MB"):
        table = dm.contingency(pa.array(TRUE), pa.array(PRED))
    assert cells(table) == Counter(zip(TRUE, PRED, strict=True))


def test_blocks_of_few_and_of_many_labels_merge():
    true = np.r_[["b", "a", "\udc80", "a\0", " "] * 9000, TRUE].astype(object)
    true[3:45_000:5], pred = "a\0", np.r_[PRED, ["x", "y", "z"] * 15_000].astype(object)
    with configured(block_size="5MB"):
        table = dm.contingency(true, pred)
    assert cells(table) == Counter(zip(true, pred, strict=True))
