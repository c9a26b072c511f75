"""Parquet folders and Delta tables, as their writers leave them."""

import decimal
import json
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import daskmetrics as dm
from daskmetrics._io.files import Location
from daskmetrics._io.files.listing import list_files
from tests.support import clustered, configured

pytestmark = pytest.mark.usefixtures("small_blocks", "here")
X, TRUE, PRED = clustered(120)
ROWS = np.arange(120)
SILHOUETTE = pytest.approx(dm.silhouette_score(X, TRUE))


def parquet(path, **columns):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    pq.write_table(pa.table(columns), path, row_group_size=50)


def labels_of(path):
    n_rows = dm.plan(labels_true=path, labels_pred=path).n_rows
    table = dm.contingency(range(n_rows), path, missing="drop", on=False)
    return table.pred_labels[table.to_sparse().indices].tolist()


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("partitions", [None, ["site"]])
def test_a_delta_table_gives_its_live_rows(partitions):
    sites = np.array(["a b", "c/d", "5%"])[ROWS % 3]
    write_deltalake(
        "t", pa.table({"true": TRUE, "pred": ROWS, "site": sites}), partition_by=partitions
    )
    write_deltalake("t", pa.table({"true": TRUE, "pred": PRED, "site": sites}), mode="overwrite")
    DeltaTable("t").delete("true = 0")
    more = pa.table({"true": [7], "pred": [7], "site": ["e"], "later": [1]})
    write_deltalake("t", more, mode="append", schema_mode="merge")
    live = DeltaTable("t").to_pandas()
    for column in ("pred", "site"):
        assert dm.contingency("t#true", f"t#{column}") == dm.contingency(live["true"], live[column])
    assert labels_of("t#later") == [1]
    assert sorted(labels_of("t/**/*.parquet#pred")) == sorted(live["pred"])
    if partitions:
        assert labels_of("t/site=e#true") == [7]


@pytest.mark.parametrize("path", ["all", "all/t*", "all/*/*.parquet"])
def test_a_delta_table_is_not_read_from_above(path):
    write_deltalake("all/t1", pa.table({"a": TRUE}))
    with pytest.raises(dm.InputError, match="t1 is a Delta table"):
        labels_of(f"{path}#a")


def delete_by_vector(table, **vector):
    """Commits what Databricks does for a DELETE, which deltalake cannot write."""
    log = Path(table, "_delta_log")
    actions = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    (added,) = (action["add"] for action in actions if "add" in action)
    removed = {"path": added["path"], "dataChange": True, "deletionTimestamp": 1}
    commit = {"remove": removed}, {"add": added | {"deletionVector": vector}}
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, commit)))


def test_deletion_vectors_are_refused_only_if_a_file_has_one():
    allowed = {"delta.enableDeletionVectors": "true"}
    write_deltalake("t", pa.table({"a": TRUE}), configuration=allowed)
    assert labels_of("t#a") == TRUE.tolist()
    name = "ab^-aqEH.-t@S}K{vb[*k^"
    delete_by_vector(
        "t", storageType="u", pathOrInlineDv=name, offset=1, sizeInBytes=34, cardinality=1
    )
    with pytest.raises(dm.InputError, match=r"deletionVectors.*PURGE"):
        labels_of("t#a")


@pytest.mark.parametrize(
    "records", ["project/metadata/notes.md", "project/data/t/metadata/1.metadata.json"]
)
def test_a_delta_table_beside_a_folder_named_metadata(records):
    write_deltalake("project/data/t", pa.table({"a": TRUE}))
    parquet("project/data/plain/0.parquet", a=TRUE)
    Path(records).parent.mkdir()
    Path(records).write_text("{}")
    assert labels_of("project/data/t#a") == labels_of("project/data/plain#a") == TRUE.tolist()


@pytest.mark.parametrize("path", ["t", "t/data", "t/data/*.parquet", ".", "*/data/*"])
@pytest.mark.parametrize(
    ("record", "name"),
    [("metadata/v2.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")],
)
def test_other_table_formats_are_refused_by_name(path, record, name):
    parquet("t/data/0.parquet", a=TRUE)
    Path("t", record).parent.mkdir()
    Path("t", record).write_text("{}")
    with pytest.raises(dm.InputError, match=name):
        labels_of(f"{path}#a")


@pytest.mark.parametrize("path", ["t", "t/*.parquet"])
@pytest.mark.parametrize(
    "draft", ["_temporary/0/part-1", ".spark-staging-9f/part-1", "_started_77"]
)
def test_a_spark_job_that_has_not_finished(path, draft):
    parquet("t/part-0.parquet", a=TRUE)
    parquet(f"t/{draft}", a=TRUE)
    with pytest.raises(dm.DamagedDataError, match="not finished"):
        labels_of(f"{path}#a")
    Path("t/_SUCCESS").touch()
    with pytest.raises(dm.DamagedDataError, match="not finished"):
        labels_of(f"{path}#a")
    Path("t", draft).unlink()
    assert labels_of(f"{path}#a") == TRUE.tolist()


@pytest.mark.parametrize("path", ["view", "view/*", "view/*/*.parquet", "view/**/*.parquet"])
def test_linked_folders_are_followed_once(path):
    parquet("view/a/0.parquet", a=TRUE[:20])
    parquet("elsewhere/0.parquet", a=TRUE[20:])
    parquet("unrelated/0.parquet", a=TRUE)
    for link, target in {"b": "elsewhere", "_0": "view/a", "latest": "view/a", "up": "."}.items():
        Path("view", link).symlink_to(Path(target).absolute())
    Path("elsewhere/back").symlink_to(Path("view").absolute())
    found = list_files(Location.parse(path))
    assert [Path(name).parent.name for name in found] == ["a", "b"]
    assert labels_of(f"{path}#a") == TRUE.tolist()


@pytest.mark.parametrize("path", ["view", "view/*/*.parquet"])
def test_a_dead_link_is_not_skipped(path):
    parquet("view/a/0.parquet", a=TRUE)
    Path("view/b").symlink_to("unmounted")
    with pytest.raises(dm.PathNotFoundError, match="view/b"):
        labels_of(f"{path}#a")


def test_page_checksums_are_verified():
    table = pa.table({"a": np.tile(TRUE, 20)})
    pq.write_table(table, "a.parquet", write_page_checksum=True, compression=None)
    content = bytearray(Path("a.parquet").read_bytes())
    content[pq.read_metadata("a.parquet").row_group(0).column(0).data_page_offset + 200] ^= 1
    Path("a.parquet").write_bytes(content)
    with pytest.raises(dm.DamagedDataError, match="checksum"):
        labels_of("a.parquet#a")


@pytest.mark.parametrize("clusters", [PRED - 1, np.array(["01", "1", "a/b", "é f", None])[PRED]])
def test_partition_columns(clusters):
    table = pa.table({"true": TRUE, "cluster": clusters, "_day": ROWS % 2})
    pq.write_to_dataset(table, "t", partition_cols=["_day", "cluster"])
    found = dm.contingency("t#true", "t#cluster", missing="drop")
    assert found == dm.contingency(TRUE, clusters, missing="drop")


def test_patterns_and_files_without_a_suffix_of_several_types():
    kinds = pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string()), pa.null()
    for number, kind in enumerate(kinds):
        value = None if kind == pa.null() else f"c{number}"
        parquet(
            f"t/00000{number}_0",
            a=pa.array([value], kind),
            b=pa.array([number], f"int{8 << number}"),
        )
    assert labels_of("t#a") == ["c0", "c1", "c2"]
    assert labels_of("t#b") == [0, 1, 2, 3]
    assert labels_of("t/00000[12]_*#a") == ["c1", "c2"]
    assert labels_of("t/000001_0#a") == ["c1"]


def test_decimal_ids_and_uuids():
    ids, uuids = [10**27, 10**27 + 1], [uuid.UUID(int=2**127 + n) for n in (1, 2)]
    decimals = pa.array([*map(decimal.Decimal, ids), None], pa.decimal128(38, 0))
    parquet("a.parquet", a=decimals, b=pa.array([*(u.bytes for u in uuids), None], pa.uuid()))
    assert labels_of("a.parquet#a") == ids
    assert labels_of("a.parquet#b") == list(map(str, uuids))
    assert dm.contingency(uuids, ids).true_labels.tolist() == list(map(str, uuids))


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("width", [3, 5000])
def test_spark_vectors(width):
    sparse = [
        {"type": 0, "size": width, "indices": [0, 1, width - 1], "values": list(x)} for x in X
    ]
    for row in range(0, 120, 40):
        values = [*X[row, :2], *[0.0] * (width - 3), X[row, 2]]
        sparse[row] = {"type": 1, "size": None, "indices": None, "values": values}
    parquet("a.parquet", features=sparse)
    with configured(block_size=1000 + 20 * width):
        assert dm.silhouette_score("a.parquet#features", TRUE) == SILHOUETTE
        assert dm.silhouette_score(pa.array(sparse), TRUE) == SILHOUETTE


@pytest.mark.parametrize("columns", ["pc*", "pc1,pc2, pc10", "pc?,pc10", "first,pc10"])
def test_a_column_per_feature(columns):
    parquet("a.parquet", pc1=X[:, 0], id=ROWS, pc2=X[:, 1], pc10=X[:, 2], first=list(X[:, :2]))
    assert dm.silhouette_score(f"a.parquet#{columns}", TRUE) == SILHOUETTE


def test_mistaken_columns():
    tags = [[label, label + 1] for label in TRUE]
    parquet("a.parquet", a=TRUE, b=PRED, name=TRUE.astype(str), tags=tags, big=2**60 + ROWS)
    for path, message in [("a,b", "several columns"), ("tags", "one label"), ("", "'a', 'b'")]:
        with pytest.raises(dm.InputError, match=message):
            labels_of(f"a.parquet#{path}")
    for path, message in [("a,name", "holds text"), ("a,c", "no column"), ("a,big", "would round")]:
        with pytest.raises(dm.InputError, match=message):
            dm.silhouette_score(f"a.parquet#{path}", TRUE)


def test_one_column_beside_an_index_needs_no_name():
    pd.DataFrame({"cluster": TRUE}, index=ROWS[::-1].copy() ** 2).to_parquet("a.parquet")
    assert labels_of("a.parquet") == TRUE.tolist()
