"""A folder, a pattern or a list of files is one input, in every layout."""

import json
import pickle
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import s3fs
import zarr
from click.testing import CliRunner
from pyarrow import dataset, feather, fs
from scipy import sparse

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import clustered, configured

pytestmark = pytest.mark.usefixtures("small_blocks", "here")
X, TRUE, PRED = clustered(300)
NAMES = np.array([f"type {label}" for label in TRUE], object)
IDS = np.array([f"r{row}" for row in range(300)], object)
CUTS = np.split(np.arange(300), [70, 70, 71, 200])  # one is empty, and one has a single row
FRAME = pd.DataFrame(X, columns=["x1", "x2", "x3"]).assign(id=IDS, true=NAMES, pred=PRED)
METRICS = ["ARI", "SI", "CHI"]
EXPECTED = pytest.approx(
    dict(dm.evaluate(X=X, labels_true=TRUE, labels_pred=PRED, metrics=METRICS))
)


def stream(path, table, rows=16, **options):
    options = pa.ipc.IpcWriteOptions(**options)
    with pa.ipc.new_stream(path, table.schema, options=options) as writer:
        writer.write_table(table, rows)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t"),
    "dat": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "feather": lambda frame, path: frame.to_feather(path, chunksize=16),
    "ipc": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "arrow": lambda frame, path: stream(path, pa.table(frame).replace_schema_metadata()),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


def tables(suffix, frame=FRAME):
    Path("out").mkdir()
    paths = [f"out/part-{number}.{suffix}" for number in range(len(CUTS))]
    for path, rows in zip(paths, CUTS, strict=True):
        WRITERS[suffix](
            frame.iloc[rows].reset_index(drop=True).astype({"id": "string", "true": "string"}), path
        )
    Path("out/_SUCCESS").touch()
    Path("out/README.txt").write_text("Last night's run")
    return paths


def arrays(name, values):
    paths = [f"{name}_{number}.npy" for number in range(len(CUTS))]
    for path, rows in zip(paths, CUTS, strict=True):
        np.save(path, values[rows])
    return paths


def scores(X, true, pred, **more):
    return dict(dm.evaluate(X=X, labels_true=true, labels_pred=pred, metrics=METRICS, **more))


def labels_of(path):
    table = dm.contingency(
        range(dm.plan(labels_true=path, labels_pred=path).n_rows), path, missing="drop", on=False
    )
    return table.pred_labels[table.to_sparse().indices].tolist()


@pytest.mark.parametrize("suffix", WRITERS)
def test_tables_as_a_folder_a_pattern_and_a_list(suffix):
    paths = tables(suffix)
    listed = [f"{path}#x*" for path in paths]
    assert scores(listed, "out#true", f"out/*.{suffix}#pred") == EXPECTED
    shuffled = FRAME.sample(frac=1, random_state=0)
    assert scores("out#x*", shuffled[["id", "true"]], "out#pred", on="id") == EXPECTED
    shuffled.to_parquet("other.parquet", index=False)
    with pytest.raises(dm.InputError, match="different ids"):
        dm.phi_score("other.parquet#true", "out#pred")


@pytest.mark.parametrize("suffix", ["csv", "arrow", "npy"])
def test_workers_read_the_files_themselves(client, internals, suffix):
    def measure(run, scheduler, graph, *rest):
        sent.append(pickle.dumps(graph.tasks))
        return run(scheduler, graph, *rest)

    sent = []
    internals.around("run_graph", measure)
    if suffix == "npy":
        given = arrays("X", X), arrays("true", TRUE), arrays("pred", PRED)
    else:
        given = tables(suffix) and ("out#x*", "out#true", "out#pred")
    assert scores(*given) == EXPECTED
    assert not any(X[5].tobytes() in graph for graph in sent)
    assert not any(b"-input" in graph for graph in sent)


def test_arrays_of_other_types_and_orders():
    paths = arrays("emb", X)
    np.save(paths[0], np.asfortranarray(X[CUTS[0]]).astype(">f8"))
    Path("true").mkdir()
    arrays("true/a", NAMES.astype(str))
    arrays("pred", PRED[:, None])
    assert scores(list(map(Path, paths)), "true", "pred_*.npy") == EXPECTED
    np.save(paths[3], X[CUTS[3]].astype(np.float32))
    X32 = X.copy()
    X32[CUTS[3]] = X[CUTS[3]].astype(np.float32)
    assert dm.silhouette_score("emb_?.npy", TRUE) == pytest.approx(dm.silhouette_score(X32, TRUE))


def test_a_list_keeps_its_order_and_an_order_in_doubt_is_refused():
    for number, rows in enumerate(np.split(np.arange(300), 12)):
        np.save(f"emb_{number}.npy", X[rows])
        np.save(f"labels{number}.npy", TRUE[rows])
    expected = pytest.approx(dm.silhouette_score(X, TRUE))
    assert dm.silhouette_score("emb_*.npy", "labels*.npy") == expected
    with pytest.raises(dm.InputError, match=r"emb_2\.npy before emb_10\.npy"):
        dm.silhouette_score("emb_*.npy", TRUE)
    backwards = [f"emb_{number}.npy" for number in reversed(range(12))]
    assert dm.silhouette_score(backwards, TRUE.reshape(12, -1)[::-1].ravel()) == expected


def test_names_of_files_are_still_labels():
    paths = arrays("a", TRUE)
    assert dm.contingency([*paths, paths[0]], range(6)).n_rows == 6
    assert dm.contingency(["b.npy", "c.npy"], [0, 1]).n_rows == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_many_anndata_files(suffix):
    for number, rows in enumerate(np.split(np.arange(300), 3)):
        obs = FRAME.set_index("id").iloc[rows][["true", "pred"]]
        getattr(anndata.AnnData(sparse.csr_matrix(X[rows]), obs), f"write_{suffix}")(
            f"d{number}.{suffix}"
        )
    start = "d*.h5ad#" if suffix == "h5ad" else "d*.zarr/"
    assert scores(f"{start}X", f"{start}obs/true", f"{start}obs/pred") == EXPECTED
    truth = FRAME.set_index("id")["true"][::-1]
    assert scores(f"{start}X", truth, f"{start}obs/pred", on="index") == EXPECTED
    with pytest.raises(dm.InputError, match="different ids"):
        dm.phi_score(truth, f"{start}obs/pred")


def test_a_lost_chunk_in_one_of_many_stores_is_noticed():
    for number in range(2):
        zarr.create_array(f"{number}.zarr", data=TRUE + 1, chunks=(100,))
    Path("1.zarr/c/1").unlink()
    with pytest.raises(dm.DamagedDataError, match=r"1\.zarr"):
        dm.phi_score(["0.zarr", "1.zarr"], np.tile(PRED, 2))


@pytest.mark.parametrize(
    ("parts", "labels"),
    [
        (["1 2", "2.0 NA"], [1, 2, 2]),
        (["1 None", "x 2"], ["1", "None", "x", "2"]),
        (["3 3.0", "3.1"], ["3", "3", "3.1"]),
    ],
)
def test_text_files_are_typed_as_one(parts, labels):
    for number, cells in enumerate(parts):
        header = "k,Cluster" if number else "cluster,k"
        rows = (f"a,{cell}" if number else f"{cell},a" for cell in cells.split())
        Path(f"part-{number}.csv").write_text("\n".join([header, *rows]))
    Path("part-9.csv").touch()  # as Spark leaves for a partition without rows
    assert labels_of("*.csv#cluster") == labels


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["c\n01\n", "c\n1\n"], "both 01 and 1"),
        (["c\n1\n", "2\n3\n"], r"1\.csv#c names no column"),
        (["c\n1\n", ""], "empty file"),
    ],
)
def test_text_files_that_disagree(texts, message):
    for number, text in enumerate(texts):
        Path(f"{number}.csv").write_text(text)
    with pytest.raises(dm.InputError, match=message):
        labels_of("*.csv#c")


@pytest.mark.parametrize("form", ["csv", "arrow", "parquet"])
def test_partitions_with_escaped_names(form):
    table = pa.table({"cell type/%": NAMES, "pred": PRED})
    dataset.write_dataset(
        table, "t", format=form, partitioning=["cell type/%"], partitioning_flavor="hive"
    )
    assert dm.contingency("t#cell type/%", "t#pred") == dm.contingency(NAMES, PRED)


def test_parts_without_a_header():
    Path("out").mkdir()
    for number, rows in enumerate(CUTS):
        FRAME.iloc[rows].to_csv(f"out/part-0000{number}", header=False, index=False)
    assert scores("out#@1-@3", "out#@5", "out#@6", on="@4") == EXPECTED


def test_files_that_are_not_alike_are_refused():
    arrays("emb", X)
    np.save("emb_ids.npy", X[:, :2])
    with pytest.raises(dm.InputError, match=r"emb_ids\.npy has \(300, 2\)"):
        dm.silhouette_score("emb_*.npy", TRUE)
    with pytest.raises(dm.InputError, match="a label per row"):
        dm.phi_score("emb_*.npy", TRUE)
    tables("csv")
    FRAME.to_parquet("out/more.parquet")
    with pytest.raises(dm.InputError, match=r"several kinds.*pattern"):
        dm.phi_score("out#true", TRUE)


@pytest.mark.parametrize("suffix", ["csv", "arrow", "npy"])
def test_a_part_that_is_rewritten_meanwhile_is_an_error(internals, suffix):
    def rewrite(run, *arguments):
        Path(paths[0]).write_bytes(Path(paths[3]).read_bytes())
        return run(*arguments)

    paths = arrays("a", TRUE) if suffix == "npy" else tables(suffix)
    internals.around("run_graph", rewrite)
    with pytest.raises(dm.DamagedDataError, match="changed during the run"):
        dm.phi_score("a_*.npy" if suffix == "npy" else "out#true", PRED)


def saved_data_set(folder, table):
    """As `datasets.Dataset.save_to_disk` lays it out."""
    Path(folder).mkdir(parents=True)
    names = [f"data-0000{number}-of-00002.arrow" for number in range(2)]
    for name, start in zip(names, (0, 150), strict=True):
        stream(f"{folder}/{name}", table.slice(start, 150))
    Path(folder, "dataset_info.json").write_text("{}")
    Path(folder, "state.json").write_text(
        json.dumps({"_data_files": [{"filename": n} for n in names]})
    )


def test_a_saved_data_set_gives_only_its_own_files():
    saved_data_set("d/train", table := pa.table({"X": list(X), "true": NAMES, "pred": PRED}))
    stream("d/train/cache-0123456789abcdef.arrow", table)
    stream("d/train/data-00000-of-00001.arrow", table)
    assert scores("d/train#X", "d/train#true", "d/train#pred") == EXPECTED
    with pytest.raises(dm.InputError, match="two savings"):
        dm.phi_score("d/train/*.arrow#true", "d/train/*.arrow#pred")
    Path("d/dataset_dict.json").write_text("{}")
    with pytest.raises(dm.InputError, match=r"with splits.*/train"):
        dm.phi_score("d#true", PRED)
    Path("d/train/data-00001-of-00002.arrow").unlink()
    with pytest.raises(dm.DamagedDataError, match="lacks data-00001"):
        dm.phi_score("d/train#true", "d/train#pred")


@pytest.mark.parametrize("deltas", [False, True])
def test_a_stream_whose_dictionaries_change(internals, deltas):
    internals.set(arrow_group_rows=20)
    names, schema = [], pa.schema([("true", pa.dictionary(pa.int8(), pa.string()))])
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=deltas, compression="zstd")
    with pa.ipc.new_stream("a.bin", schema, options=options) as writer:
        for some in np.split(ordered := np.sort(NAMES), 30):
            names = list(dict.fromkeys([*(names if deltas else ()), *some]))
            codes = pa.array(list(map(names.index, some)), pa.int8())
            writer.write_batch(
                pa.record_batch([pa.DictionaryArray.from_arrays(codes, names)], schema)
            )
    assert labels_of("a.bin#true") == ordered.tolist()


def test_a_stream_that_was_cut_between_batches_is_refused():
    stream("a.arrow", pa.table({"true": TRUE}))
    Path("a.arrow").write_bytes(Path("a.arrow").read_bytes()[:-8])
    with pytest.raises(dm.DamagedDataError, match="rows may be lost"):
        labels_of("a.arrow")


def test_one_large_batch_is_read_in_pieces_unless_it_is_compressed():
    table = pa.table({"X": pa.FixedSizeListArray.from_arrays(np.zeros(2**21), 64)})
    given = {"X": "a.feather", "labels_pred": np.arange(2**15) % 2}
    feather.write_feather(table, "a.feather", "uncompressed", chunksize=2**15)
    with configured(memory_per_thread="16MB"):
        assert dm.plan(**given, metrics="CHI").n_rows == 2**15
        feather.write_feather(table, "a.feather", "lz4", chunksize=2**15)
        with pytest.raises(dm.LimitError, match="One storage chunk"):
            dm.plan(**given, metrics="CHI")


@pytest.fixture
def bucket(s3_endpoint, request):
    """Its name, Arrow's file system and ours."""
    options = {"key": "dummy", "secret": "dummy", "endpoint_url": s3_endpoint}
    name = f"many{abs(hash(request.node.name))}"
    s3fs.S3FileSystem(**options).mkdir(name)
    keys = {"access_key": "dummy", "secret_key": "dummy", "region": "us-east-1"}
    return name, fs.S3FileSystem(endpoint_override=s3_endpoint, **keys), options


@pytest.mark.parametrize("form", ["parquet", "csv", "arrow"])
def test_a_folder_that_arrow_wrote_to_a_bucket_with_its_markers(bucket, form):
    name, files, options = bucket
    table = pa.table(FRAME.assign(site=np.arange(300) // 100))
    flavor = {"partitioning": ["site"], "partitioning_flavor": "hive"}
    dataset.write_dataset(table, f"{name}/t", filesystem=files, format=form, **flavor)
    files.create_dir(f"{name}/t/_temporary")
    for url in (f"s3://{name}/t", f"s3://{name}/t/site=*"):
        assert (
            scores(f"{url}#x*", f"{url}#true", f"{url}#pred", storage_options=options) == EXPECTED
        )


def test_arrays_and_streams_in_a_bucket(bucket):
    name, _, options = bucket
    np.save(arrays("X", X)[0], np.asfortranarray(X[CUTS[0]]))
    stream("true.arrow", pa.table({"true": NAMES}))
    with h5py.File("pred.bin", "w", userblock_size=512) as file:
        file["pred"] = PRED
    s3fs.S3FileSystem(**options).put(f"{Path.cwd()}/", name, recursive=True)
    urls = (f"s3://{name}/{path}" for path in ("X_*.npy", "true.arrow", "pred.bin#pred"))
    assert scores(*urls, storage_options=options) == EXPECTED


@pytest.mark.parametrize("given", ["d*.zarr/X", ["d0.zarr/X", "d1.zarr/X"]])
def test_no_output_replaces_a_part(given):
    for number, rows in enumerate(np.split(X, 2)):
        zarr.create_array(f"d{number}.zarr/X", data=rows)
    with pytest.raises(dm.InputError, match="overlaps the input"):
        dm.silhouette_samples(given, TRUE, out="d1.zarr/X", overwrite=True)
    assert dm.silhouette_samples(given, TRUE, out="d1.zarr/silhouettes").shape == (300,)


@pytest.mark.parametrize("pattern", ["out/*.csv", "**/part-?.csv", "o*"])
def test_no_output_of_the_command_matches_a_pattern(pattern):
    paths = tables("csv")
    flags = ["evaluate", "--true", "out#true", "--pred", "out#pred"]
    flags = [flag.replace("out", pattern) for flag in flags]
    assert "overlaps the input" in CliRunner().invoke(main, [*flags, "--output", paths[0]]).stderr
    assert CliRunner().invoke(main, [*flags, "--output", "scores.csv"]).exit_code == 0


def test_lists_of_folders_patterns_and_files_of_one_column():
    for number, rows in enumerate(np.split(TRUE, 3)):
        Path(f"runs/{number}").mkdir(parents=True)
        pd.DataFrame({"c": rows}).to_csv(f"runs/{number}/a.csv", index=False)
    for paths in (
        [f"runs/{number}/a.csv" for number in range(3)],
        [f"runs/{number}" for number in range(3)],
        ["runs/[01]/a.csv#c", "runs/2/a.csv#c"],
    ):
        assert labels_of(paths) == TRUE.tolist()
    with pytest.raises(FileNotFoundError, match="typo"):
        labels_of(["typo/a.csv#c", "runs/2/a.csv#c"])
    ids = [f"runs/{number}/a.csv" for number in range(3)]
    on = {"labels_true": ids, "labels_pred": ids[::-1]}
    assert dm.evaluate(labels_true=[0, 0, 1], labels_pred=[5, 6, 6], on=on)["ARI"] == 1


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.txt", "b.dat"], "several kinds"),
        (["a.csv", "a.csv.gz"], "several kinds"),
        (["a-00000-of-00003.csv", "a-00002-of-00003.csv"], "2 of the 3 files"),
    ],
)
def test_a_folder_that_would_lose_or_double_rows(names, message):
    for name in names:
        FRAME.to_csv(name)
    with pytest.raises((dm.InputError, dm.DamagedDataError), match=message):
        labels_of(".#true")
