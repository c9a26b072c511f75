import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from scipy import sparse

import daskmetrics as dm
from tests.support import clustered

pytestmark = pytest.mark.usefixtures("small_blocks")
X, TRUE, PRED = clustered()
EXPECTED = pytest.approx(dict(dm.evaluate(X=X, labels_true=TRUE, labels_pred=PRED)))


def of_unknown_chunks(values):
    padded = da.from_array(np.concatenate([values[:70], values]), chunks=(60, *values.shape[1:]))
    return padded[da.arange(len(padded), chunks=60) >= 70]  # the first block is left empty


LABELS = {
    "list": list,
    "tuple of text": lambda a: tuple(map(str, a)),
    "whole floats": lambda a: a.astype(np.float32),
    "strided": lambda a: np.repeat(a, 2)[::2],
    "column vector": lambda a: a[:, None],
    "masked": np.ma.MaskedArray,
    "series": pd.Series,
    "index": pd.Index,
    "one-column frame": pd.DataFrame,
    "categorical": lambda a: pd.Categorical(a, [9, 3, 2, 1, 0]),
    "nullable": lambda a: pd.Series(a + 2**62, dtype="Int64"),
    "pandas text": lambda a: pd.Series(a.astype(str), dtype="string"),
    "arrow": pa.array,
    "xarray": xr.DataArray,
    "dask": lambda a: da.from_array(a, chunks=((3, 0, 120, 77),)),
    "dask column vector": lambda a: da.from_array(a[:, None], chunks=45),
    "dask unknown chunks": of_unknown_chunks,
    "dask series": lambda a: dd.from_pandas(pd.Series(a), npartitions=3),
    "dask text": lambda a: dd.from_pandas(pd.Series(a.astype(str)), npartitions=3),
    "dask nullable": lambda a: dd.from_pandas(pd.Series(a + 2**62, dtype="Int64"), npartitions=3),
    "dask categorical": lambda a: dd.from_pandas(pd.Series(a, dtype="category"), npartitions=3),
}
FEATURES = {
    "lists": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "frame": pd.DataFrame,
    "nullable frame": lambda a: pd.DataFrame(a, dtype="Float64"),
    "sparse": sparse.coo_matrix,
    "xarray": lambda a: xr.DataArray(a).chunk(64),
    "dask": lambda a: da.from_array(a, chunks=(64, 2)),
    "dask sparse": lambda a: da.from_array(a, chunks=(64, 3)).map_blocks(sparse.csr_matrix),
    "dask unknown chunks": of_unknown_chunks,
    "dask frame": lambda a: dd.from_pandas(pd.DataFrame(a), npartitions=3),
}


@pytest.mark.parametrize("form", LABELS)
def test_labels(form):
    assert dict(dm.evaluate(X=X, labels_true=LABELS[form](TRUE), labels_pred=PRED)) == EXPECTED


@pytest.mark.parametrize("form", FEATURES)
def test_features(form):
    assert dict(dm.evaluate(X=FEATURES[form](X), labels_true=TRUE, labels_pred=PRED)) == EXPECTED


@pytest.mark.usefixtures("client")
def test_persisted_lazy_and_plain_inputs_together_on_a_cluster():
    given = {"X": FEATURES["dask"](X).persist(), "labels_true": LABELS["dask series"](TRUE)}
    assert dict(dm.evaluate(**given, labels_pred=PRED)) == EXPECTED


@pytest.mark.parametrize("dtype", ["f2", "i1", "u8", "?"])
def test_narrow_and_integer_features(dtype):
    features = abs(10 * X).astype("u1").astype(dtype)
    expected = dm.silhouette_score(features.astype(float), TRUE)
    assert dm.silhouette_score(features, TRUE) == pytest.approx(expected, abs=1e-6)


def test_bools_are_labels():
    assert dm.contingency([True, False], np.array([True, True])).true_labels.tolist() == [0, 1]


def test_inputs_are_not_modified():
    features, true, pred = (array.copy() for array in (X, TRUE, PRED))
    dm.evaluate(X=features, labels_true=true, labels_pred=pred, metrics="all", distance="cosine")
    assert all(map(np.array_equal, (features, true, pred), (X, TRUE, PRED)))


def with_postcodes():
    return pd.DataFrame(X).rename(columns=str).assign(zip=pd.Categorical(10001 + TRUE * 40_000))


def in_parquet(write):
    def save(frame, path):
        write(frame, path)
        return f"{path}#*"

    return save


CATEGORICAL = {
    "pandas": lambda frame, _: frame,
    "series": lambda frame, _: frame["zip"],
    "pandas on Arrow": lambda frame, _: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "dask": lambda frame, _: dd.from_pandas(frame, 3),
    "arrow": lambda frame, _: pa.table(frame),
    "polars": lambda frame, _: pl.from_pandas(
        frame.astype({"zip": str}).astype({"zip": "category"})
    ),
    "Parquet from pandas": in_parquet(pd.DataFrame.to_parquet),
    "Parquet from Arrow": in_parquet(
        lambda frame, path: pq.write_table(pa.table(frame).replace_schema_metadata(), path)
    ),
}


@pytest.mark.parametrize("form", CATEGORICAL)
def test_a_categorical_feature_is_refused_by_name(form, tmp_path):
    with pytest.raises(dm.InputError, match="categorical column 'zip'"):
        dm.silhouette_score(CATEGORICAL[form](with_postcodes(), tmp_path / "a.parquet"), TRUE)


def test_features_beside_a_categorical_column_are_scored(tmp_path):
    with_postcodes().to_parquet(path := tmp_path / "a.parquet")
    assert dm.silhouette_score(f"{path}#0,1,2", f"{path}#zip") == pytest.approx(
        dm.silhouette_score(X, TRUE)
    )


def test_a_dask_array_that_misstates_its_chunks():
    lying = da.from_array(TRUE, chunks=100).map_blocks(lambda block: block[1:], dtype=int)
    with pytest.raises(dm.InputError, match="declared chunks"):
        dm.phi_score(lying, PRED)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels_true": TRUE + 0.5}, "not a whole number"),
        ({"labels_true": np.float32(TRUE + 2**25)}, "Store the labels as integers"),
        ({"labels_true": [1, "1"] * 100}, "mixes text"),
        ({"labels_true": TRUE.astype(complex)}, "integers, bools, strings or dates"),
        ({"labels_true": set(range(200))}, "is a set"),
        ({"labels_true": pd.DataFrame({"a": TRUE, "b": PRED})}, "'a', 'b'"),
        ({"labels_true": TRUE.reshape(10, 20)}, "same length and shape"),
        ({"labels_pred": None}, "labels_pred"),
        ({"X": X[:0]}, "empty"),
        ({"X": X[:, :0]}, "empty"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": X[1:]}, "199 rows"),
        ({"X": np.ma.masked_greater(X, 2)}, "missing value"),
        ({"X": pd.DataFrame({"a": X[:, 0], "b": "text"})}, "only numbers"),
        ({"X": dd.from_pandas(pd.DataFrame({"a": X[:, 0], "b": "text"}), 2)}, "only numbers"),
        ({"X": None, "metrics": ["SI"]}, "needs features"),
        ({"labels_true": None, "metrics": ["ARI"]}, "needs true labels"),
        ({"options": {"VMS": {"bta": 2}}}, "It takes: beta"),
        ({"missing": "skip"}, "'raise', 'drop' or"),
    ],
)
def test_bad_input_names_the_cause(change, message):
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(**{"X": X, "labels_true": TRUE, "labels_pred": PRED} | change)


def test_sparse_and_binned_pandas_columns():
    for column in (pd.Series(TRUE).astype("Sparse[int]"), pd.cut(pd.Series(TRUE), 4)):
        assert dm.contingency(column, PRED) == dm.contingency(TRUE, PRED)


def test_tables_are_not_taken_for_labels_in_silence():
    frame = dd.from_pandas(pd.DataFrame({"id": range(200), "cluster": TRUE}), 3)
    with pytest.raises(dm.InputError, match="'id', 'cluster'"):
        dm.phi_score(frame, frame)
    assert dm.phi_score(frame[["cluster"]], TRUE) == 1
    with pytest.raises(dm.InputError, match="one-hot"):
        dm.phi_score(np.eye(5)[TRUE], np.eye(5)[PRED])


SHUFFLES = {
    "merge": lambda frame: frame[["id", "a"]].merge(frame[["id", "b"]], on="id", broadcast=False),
    "broadcast": lambda frame: frame[["id", "a"]].merge(frame[["id", "b"]], broadcast=True),
    "shuffle": lambda frame: frame.shuffle("id"),
    "index with ties": lambda frame: frame.assign(key=frame.id % 7).set_index("key"),
}


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
@pytest.mark.parametrize("kind", SHUFFLES)
def test_columns_of_a_shuffled_frame_are_refused_until_it_is_persisted(kind, method, request):
    if method == "p2p":
        request.getfixturevalue("client")
    frame = dd.from_pandas(pd.DataFrame({"id": range(200), "a": TRUE, "b": PRED}), 4)
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = SHUFFLES[kind](frame)
        for column in (frame.a, frame.a.values + 1, frame.a.astype("Int64")):
            with pytest.raises(dm.InputError, match=r"frame\.persist\(\)"):
                dm.contingency(column, frame.b)
        frame = frame.persist()
    assert dm.contingency(frame.a, frame.b) == dm.contingency(TRUE, PRED)
