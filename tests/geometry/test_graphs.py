"""`graph`: modularity, conductance and connectivity."""

import json

import anndata
import dask.dataframe as dd
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from scipy.sparse import csr_array, triu

import daskmetrics as dm
from daskmetrics.cli import main
from tests import oracles
from tests.support import cases, clustered, configured, graph_of, same, spelt_out

BOTH = ["modularity_score", "graph_connectivity_score"]
X, TRUE, LABELS = clustered(300)
MATRIX = graph_of(X)
_once = triu((MATRIX + MATRIX.T) / 2).tocoo()
EDGES = pd.DataFrame({"source": _once.row, "target": _once.col, "weight": _once.data})
IDS = np.array([f"doc-{row * 7919 % 300}" for row in range(300)], object)
NAMED = EDGES.assign(source=IDS[EDGES.source], target=IDS[EDGES.target])


def expected(rows=slice(None), labels=LABELS):
    oracle = oracles.Graph(MATRIX[rows][:, rows], np.asarray(labels)[rows])
    return {name: getattr(oracle, name)() for name in BOTH}


def test_the_published_value_for_the_karate_club():
    """0.4198 is the best that any partition reaches, in Brandes et al. (2008)."""
    club = igraph.Graph.Famous("Zachary")
    best = np.zeros(34, int)
    best[[4, 5, 6, 10, 16]], best[[23, 24, 25, 27, 28, 31]] = 1, 2
    best[[8, 9, 14, 15, 18, 20, 22, 26, 29, 30, 32, 33]] = 3
    ends = tuple(np.array(club.get_edgelist()).T)
    assert dm.modularity_score(ends, best) == pytest.approx(0.4198, abs=5e-5)


@pytest.mark.parametrize("resolution", [0, 1, 2.5])
def test_loops_and_repeated_edges_count_as_in_igraph_and_networkx(resolution):
    edges = pd.concat([EDGES, EDGES[:40]])
    options = {"modularity_score": {"resolution": resolution}}
    report = dm.evaluate(graph=edges, labels_pred=LABELS, options=options)
    theirs = igraph.Graph(300, edges[["source", "target"]].to_numpy())
    parts = [set(np.flatnonzero(label == LABELS).tolist()) for label in range(5)]
    other = nx.from_pandas_edgelist(edges, edge_attr=True, create_using=nx.MultiGraph)
    assert list(report) == ["modularity_score"]
    for value in (
        theirs.modularity(LABELS, edges.weight.tolist(), resolution),
        nx.community.modularity(other, parts, resolution=resolution),
        dm.modularity_score(edges, LABELS, resolution),
    ):
        assert report["modularity_score"] == pytest.approx(value)
    conductances = [nx.conductance(other, part, weight="weight") for part in parts]
    np.testing.assert_allclose(report.clusters()["conductance"], conductances)


def written(path, write, **options):
    write(path, **options)
    return str(path)


def in_anndata(path):
    cells = anndata.AnnData(obs=pd.DataFrame(index=IDS), obsp={"connectivities": MATRIX})
    return written(path, cells.write_h5ad if path.suffix == ".h5ad" else cells.write_zarr)


FORMS = {
    "csr": lambda _: MATRIX,
    "coo": lambda _: MATRIX.T.tocoo(),
    "dense": lambda _: MATRIX.toarray(),
    "frame": lambda _: EDGES,
    "weight first": lambda _: EDGES[["weight", "target", "source"]].set_axis(
        ["Weight", "a", "b"], axis=1
    ),
    "more columns": lambda _: EDGES.assign(kind="knn"),
    "categories": lambda _: EDGES.astype({"source": "category", "target": float}),
    "polars": lambda _: pl.from_pandas(EDGES),
    "arrow": lambda _: pa.table(EDGES),
    "dask": lambda _: dd.from_pandas(EDGES, 3),
    "tuple": lambda _: (EDGES.source.tolist(), EDGES.target.to_numpy("u2"), EDGES.weight),
    "parquet": lambda f: written(f / "e.parquet", EDGES.to_parquet, row_group_size=99),
    "named": lambda f: (
        written(f / "e.parquet", EDGES.set_axis([*"abw"], axis=1)[[*"wab"]].to_parquet) + "#a,b,w"
    ),
    "pattern": lambda f: written(f / "e.parquet", EDGES.iloc[:, ::-1].to_parquet) + "#*",
    "array": lambda _: EDGES.to_numpy(),
    "csv": lambda f: written(f / "e.csv", EDGES.to_csv),
    "bare": lambda f: (
        written(f / "e.txt", EDGES.to_csv, sep=" ", header=False, index=False) + "#@1-@3"
    ),
    "zarr": lambda f: in_anndata(f / "c.zarr") + "/obsp/connectivities",
    "h5ad": lambda f: in_anndata(f / "c.h5ad") + "#obsp/connectivities",
}


@cases(["form"], FORMS, on_cluster=[("csr",), ("parquet",), ("zarr",), ("dask",)])
@pytest.mark.usefixtures("small_blocks")
def test_every_form_of_a_graph_gives_the_same(scheduler, tmp_path, form):
    report = dm.evaluate(graph=FORMS[form](tmp_path), labels_pred=LABELS, metrics="all")
    assert dict(report) == same(expected())
    assert (report.n_rows, report.n_clusters) == (300, 5)
    conductances = oracles.Graph(MATRIX, LABELS).conductances()
    np.testing.assert_allclose(report.clusters()["conductance"], conductances)


@cases(["many"], [False, True], on_cluster=[(True,)])
def test_ends_may_be_ids(scheduler, tmp_path, many):
    more = [f"alone-{row}" for row in range(3000 * many)]  # so that the ids stay in a buffer
    rows = pd.DataFrame({"id": [*IDS, *more], "cluster": [*LABELS, *[5] * len(more)]})
    rows.sample(frac=1, random_state=0).to_parquet(tmp_path / "rows.parquet", row_group_size=500)
    NAMED.to_parquet(tmp_path / "edges.parquet", row_group_size=200)
    given = {"graph": tmp_path / "edges.parquet", "on": "id"}
    given["labels_pred"] = f"{tmp_path}/rows.parquet#cluster"
    with configured(block_size=40_000):
        assert dict(dm.evaluate(**given)) == same({BOTH[0]: expected()[BOTH[0]]})
        truth = pd.DataFrame({"id": IDS, "class": TRUE})[20:]
        with pytest.warns(dm.DataWarning, match="left out for"):
            joined = dm.evaluate(
                **given, labels_true=truth, unmatched="drop", metrics=["ARI", *BOTH]
            )
    ari = dm.adjusted_rand_score(TRUE[20:], LABELS[20:])
    assert dict(joined) == same(expected(slice(20, None)) | {"adjusted_rand_score": ari})


@pytest.mark.usefixtures("small_blocks")
def test_noise_is_alone_and_ignored_rows_take_their_edges_with_them():
    labels = np.where(np.arange(300) % 6, LABELS, -1)
    report = dm.evaluate(graph=MATRIX, labels_pred=labels, ignore_pred=4, metrics=BOTH)
    alone = expected(labels != 4, spelt_out(labels, [-1]))
    clustered_only = expected((labels != 4) & (labels >= 0))
    assert list(report.values()) == pytest.approx([alone[BOTH[0]], clustered_only[BOTH[1]]])
    assert list(report.clusters().index) == [0, 1, 2, 3]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("gathered", [10**6, 10])
def test_each_group_has_the_edges_within_it(internals, gathered, restart):
    internals.set(rows_of_a_gathered_group=gathered)
    groups, labels = (
        np.array(["x", "y", "z"])[np.arange(300) % 3],
        np.where(np.arange(300) % 17, LABELS, -1),
    )
    given = {"graph": EDGES, "labels_pred": labels, "labels_true": TRUE, "labels_restart": restart}
    report = dm.evaluate(**given, by=groups, metrics=["ARI", *BOTH])
    for group, own in dm.Report.from_json(report.to_json()).groups.items():
        rows = groups == group
        given = {
            "graph": MATRIX[rows][:, rows],
            "labels_pred": labels[rows],
            "labels_true": TRUE[rows],
        }
        alone = dm.evaluate(**given, metrics=["ARI", *BOTH])
        assert dict(own) == same(alone)
        assert own.n_clusters == alone.n_clusters
        pd.testing.assert_frame_equal(
            own.clusters(), alone.clusters(), check_like=True, check_dtype=False
        )


def test_clusterings_share_a_read_of_the_edges_and_x_is_not_searched():
    runs = {"found": LABELS, "true": TRUE, "random": np.arange(300) % 4}
    given = {"graph": EDGES, "labels_pred": runs, "X": X * np.nan, "metrics": BOTH}
    comparison = dm.compare(**given)
    assert [step.inputs for step in dm.plan(**given).passes] == [
        (*(f"labels_pred[{name!r}]" for name in runs),),
        ("graph",),
    ]
    assert comparison.best("modularity_score") == "true"
    for name, labels in runs.items():
        assert dict(comparison[name]) == same(expected(labels=labels))
    graphs = dm.compare(graph={"near": MATRIX, "wide": graph_of(X, 150)}, labels_pred=TRUE)
    assert graphs.best("modularity_score") == "near"


def test_a_checkpoint_tells_graphs_apart(tmp_path):
    for graph in (EDGES, EDGES[:500], EDGES.assign(weight=1), MATRIX, graph_of(X, 9)):
        for _ in range(2):
            report = dm.evaluate(graph=graph, labels_pred=LABELS, checkpoint=tmp_path)
            assert report["modularity_score"] == dm.modularity_score(graph, LABELS)


def test_a_matrix_that_lacks_a_chunk_is_refused(tmp_path):
    path = in_anndata(tmp_path / "c.zarr")
    for chunk in (tmp_path / "c.zarr/obsp/connectivities/data").rglob("0"):
        chunk.unlink()
    with pytest.raises(dm.DamagedDataError, match="lacks 1 of its stored chunks"):
        dm.modularity_score(f"{path}/obsp/connectivities", LABELS)


def test_the_command_takes_a_graph_and_does_not_write_over_it(here):
    EDGES.to_csv("edges.csv", index=False)
    np.save("labels.npy", LABELS)
    flags = ["evaluate", "--graph", "edges.csv#source,target,weight", "--pred", "labels.npy"]
    report = json.loads(CliRunner().invoke(main, [*flags, "--format", "json"]).stdout)
    assert dict(dm.Report.from_json(json.dumps(report))) == same({BOTH[0]: expected()[BOTH[0]]})
    assert report["inputs"]["graph"]["name"].endswith("edges.csv#source,target,weight")
    assert CliRunner().invoke(main, [*flags, "--output", "edges.csv"]).exit_code == 2


@pytest.mark.parametrize(
    ("graph", "more", "message"),
    [
        (([0, 1], [1, 2], [1, -2]), {}, r"1 edge with a weight that is negative.* \(1, 2, -2.0\)"),
        (([0, 1], [1, 2], [np.nan, np.inf]), {}, r"2 edges with a weight .* \(0, 1, nan\), "),
        (csr_array(-np.eye(3)), {}, r"3 edges with a weight that is negative.* \(0, 0, -1.0\)"),
        (([1, 2, -1], [2, 3, 0]), {}, r"2 edges with an end that is no row.* \(2, 3\).* 0 to 2"),
        ((["a"], ["b"]), {}, r"no row, such as \('a', 'b'\).*if they are ids"),
        (([0, None], [1, 2]), {}, r"1 edge with a missing end, such as \(None, 2\)"),
        ((["a"], ["x"]), {"on": {"labels_pred": np.array([*"abc"])}}, r"\('a', 'x'\).*'drop'"),
        (
            ([7], [8]),
            {"on": {"labels_pred": np.array(["7", "08", "9"])}, "unmatched": "drop"},
            "zeros",
        ),
        ((["q"], ["r"]), {"on": {"labels_pred": np.arange(3)}, "unmatched": "drop"}, "Every edge"),
        ((["a"], ["b"]), {"on": {"labels_pred": np.array([*"aba"])}}, "occur more than once"),
        (csr_array(np.eye(3)), {"on": {"labels_pred": np.arange(3)}}, "rows have no ids"),
        (csr_array(np.eye(4)), {}, r"shape \(4, 4\), for 3 labels"),
        (pd.DataFrame({"a": [0], "b": [1], "distance": [2]}), {}, "Name the two ends"),
        (([0, 1], [1]), {}, "have the shapes"),
        (([], []), {}, "has no edges"),
        (([0], [1]), {"labels_true": [0, 0, 1], "metrics": "ARI"}, "graph is for"),
        (None, {"labels_true": [0, 0, 1], "metrics": "MOD"}, "needs a graph"),
    ],
)
def test_bad_input_is_named_with_examples(graph, more, message):
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(graph=graph, labels_pred=[0, 0, 1], **more)


def test_a_text_file_loses_no_edge_to_a_header_or_a_type(here):
    (here / "rows.csv").write_text("id,cluster\n1,0\n2,0\nx,1\ny,1\n")
    (here / "mixed.csv").write_text("source,target\n1,2\n2,x\n1,y\n")
    (here / "bare.csv").write_text("x,y\ny,1\n")
    given = {"labels_pred": "rows.csv#cluster", "on": "id"}
    for file, ends in (("mixed.csv", ([0, 1, 0], [1, 2, 3])), ("bare.csv#@1,@2", ([2, 3], [3, 0]))):
        assert dm.evaluate(graph=file, **given)["MOD"] == dm.modularity_score(ends, [0, 0, 1, 1])
    with pytest.raises(dm.InputError, match=r"without a header.*#@1,@2"):
        dm.evaluate(graph="bare.csv", **given)
    given = {"labels_pred": [0, 0, 1], "on": {"labels_pred": np.arange(3)}, "unmatched": "drop"}
    with pytest.warns(dm.DataWarning, match=r"\(0, 'zz'\): 1 of 3"):
        assert dm.evaluate(graph=([0, 1, 0], ["1", "2", "zz"]), **given)["MOD"] == -0.125


def test_edges_that_weigh_nothing_are_none():
    report = dm.evaluate(graph=([0], [1], [0]), labels_pred=[0, 0, 1], metrics=BOTH)
    assert "no edge joins" in report.notes["modularity_score"]
    assert dm.graph_connectivity_score(None, [0, 0, 1], graph=([0], [1], [0])) == 0.75


def test_more_rows_than_a_worker_can_look_up_are_refused_at_once():
    labels = np.broadcast_to(np.int8(0), 10**12)
    with pytest.raises(dm.LimitError, match="looked up among"):
        dm.modularity_score(([0], [1]), labels)
