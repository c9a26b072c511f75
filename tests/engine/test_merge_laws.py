"""The laws of every merge, on the parts that real evaluations give it.

Merges are found in the source. So a new one fails here until a scenario reaches it, or until
`EXEMPT` says why the laws are not for it.
"""

import re
import warnings
from copy import deepcopy
from dataclasses import replace
from functools import reduce

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist

import daskmetrics as dm
from daskmetrics._geometry.dbcv.separation import Outlines
from daskmetrics._geometry.graphs.components import Parts
from tests.engine.merges import Recording, differences, emptied, find_merges, name_of
from tests.internals import changed_internals
from tests.support import OBJECTS, clustered, configured, graph_of

EXEMPT = {
    "arrow.joined": "It joins the chunks of a column as they are read, in one call.",
    "base.Pass.merge": "It only passes its arguments to Outcome.merge.",
    "builtins.len": "It counts the shards of a Regroup, whose summaries merge in one call.",
    "builtins.min": "It is Python's own.",
    "builtins.sum": "It is Python's own.",
    "counting.merge_counts": "It is a kernel of merge_tables, and fills the arrays it is given.",
    "cutting.join": "It pastes the cuts of one block, in one call.",
    "graph.Graph.merge_in_parts": "It adds tasks to a graph.",
    "reduction.ReductionPass.merge": "It calls the merge of each request that has room in a turn.",
    "resuming._hash_all": "A fingerprint follows the fixed tree, as a hash of hashes.",
    "routes.Collector.merge": "It is a protocol's, and has no body.",
    "row_table._Writing.merge": "It calls another merge, and lists files whose names are random.",
    "staging.Staging.join": "It only passes the cuts of one block to cutting.join.",
    "table._merge_cells": "It is a step of merge_tables, on bare arrays.",
    "table.merge_cells": "It is a step of merge_tables and Layers.merge, on bare arrays.",
}
WITHOUT_IDENTITY = {
    "id_tally.IdSummary.merge": "Every block has ids, even if no row of it is scored.",
    "id_tally.IdTally.merge": "Every block has ids, even if no row of it is scored.",
    "outcome.Outcome.merge": "Its empty part holds one of each request, and those are tested.",
    "pairing._merge_orders": "Every block has ids, even if no row of it is scored.",
}


def without_edges(part):
    name = f"components.{type(part.value).__name__}.merge"
    return replace(part, value=EMPTY_PARTS.get(name, emptied)(part.value))


EMPTY_PARTS = {
    "contingency.Contingency.__add__": lambda _: dm.Contingency.from_matrix(np.zeros((1, 1), int)),
    "edges._Checked.merge": without_edges,
    "components.Parts.merge": lambda part: Parts(part.ties[:, :0], part.arrows[:, :0]),
    "sampled_truth_recipe._add": lambda part: (0, 0, np.zeros_like(part[2])),
    "places._earliest": lambda part: np.full_like(part, np.iinfo(part.dtype).max),
    "tiles.least_of": lambda part: np.full_like(part, np.inf),
}
"""From a real part, one without rows, where neither a block nor `emptied` gives it."""
NEVER_EMPTY = re.compile(r".*: (groups|sample|separation|nodes)|row_values: silhouette")
"""Stages that also see the rows that a block leaves out, or pick those of an earlier pass."""
HEAVY_LABELS = r"<Split>\.heavy_(true|pred)$"
"""A label is heavy if it was in any table that grew too large. That only steers the sharding."""
FOLLOW_THE_CUT = {
    HEAVY_LABELS: "They are judged part by part.",
    r"<ShardSummary>": "It keeps the heavy labels apart from the rest.",
    r"<Moments>\.block_(sizes|weights)$": "It lists the blocks.",
    r"<Workload>\.densest$": "It is of runs of rows, which begin anew in each block.",
}
FOUND = find_merges()
MERGES = [merge for merge in FOUND if name_of(merge) not in EXEMPT]
every_merge = pytest.mark.parametrize("merge", MERGES, ids=name_of)

N = 480
X, TRUE, PRED = clustered(N, 3, 6)
ROWS = np.arange(N)
LABELS = {"labels_true": TRUE, "labels_pred": PRED}
POINTS = {"X": X, "labels_pred": PRED}
RECORDS = np.random.default_rng(0).permutation(1500)
SMALL_CLASSES = {"labels_true": RECORDS // 3, "labels_pred": (RECORDS + (RECORDS % 7 == 0)) // 3}


def every_metric(folder):
    yield dm.evaluate(**LABELS, X=X, metrics="all", intervals=True, examples=2)


def means_in_ranges(folder):
    with changed_internals(merged_mean_values=9):
        yield dm.evaluate(**POINTS, metrics="CHI")


def noise_and_gaps(folder):
    true = np.where(ROWS % 11 == 0, np.nan, TRUE)
    yield dm.evaluate(labels_true=true, labels_pred=PRED - 1, X=X, missing="drop", ignore_true=2)


def many_texts(folder):
    rows = np.arange(12_000)
    with configured(block_size=250 * dask.config.get("daskmetrics.block-size")):
        yield dm.evaluate(
            labels_true=pa.array(rows.astype(str)), labels_pred=rows % 7, metrics="ARI"
        )


def split_tables(folder):
    with configured(max_cells=150):
        yield dm.evaluate(**SMALL_CLASSES, metrics="all")
        yield dm.evaluate(labels_true=RECORDS % 3, labels_pred=RECORDS // 4, metrics="ARI")


def fractional_weights(folder):
    with configured(max_cells=150):
        yield dm.evaluate(**SMALL_CLASSES, sample_weight=(RECORDS % 7 + 1) / 4)


def tables(folder):
    frame = pd.DataFrame({"x": np.where(ROWS % 9, X[:, 0], np.nan), "kind": TRUE.astype(str)})
    yield dm.evaluate(X=frame, labels_pred=PRED, distance="gower")
    yield dm.evaluate(**POINTS, standardize=True, sample_weight=(ROWS % 7 + 1) / 8)


def objects(folder):
    with configured(max_cells=150):
        yield dm.evaluate(**SMALL_CLASSES, metrics=OBJECTS)
    image = (ROWS // 8 % 12).reshape(-1, 24)
    yield dm.evaluate(labels_true=image, labels_pred=np.roll(image, 4) % 9, metrics=OBJECTS)


def truth_sample(folder):
    true = np.where(SMALL_CLASSES["labels_true"] < 40, SMALL_CLASSES["labels_true"], np.nan)
    with configured(max_cells=150):
        yield dm.evaluate(**SMALL_CLASSES | {"labels_true": true}, truth_sample="classes")


def added_tables(folder):
    tables = [dm.contingency(TRUE[i::4], PRED[i::4] + i) for i in range(4)]
    yield dm.evaluate(contingency=reduce(lambda a, b: a + b, tables), metrics="ARI")


def groups(folder):
    yield dm.evaluate(**LABELS, X=X, by=ROWS % 3, metrics=["ARI", "CHI"])
    yield dm.evaluate(**LABELS, by=ROWS // 100, metrics="ARI", intervals=True)


def batches(folder):
    with changed_internals(rows_of_a_gathered_group=10):  # so that no label is scored in one task
        yield dm.evaluate(
            X=X,
            labels_pred=TRUE % 2,
            batch=ROWS % 3,
            metrics=["batch_silhouette_score", "bras_score"],
        )


def neighbours(folder):
    options = {name: {"n_neighbors": 7} for name in ("ilisi", "kbet", "GCS")}
    given = {**POINTS, "batch": ROWS % 3, "metrics": list(options), "options": options}
    with configured(block_size=4 * dask.config.get("daskmetrics.block-size")):
        yield dm.evaluate(**given)
        yield dm.evaluate(**given, sample_size=200, random_state=0)


def graphs(folder):
    yield dm.evaluate(graph=tuple(graph_of(X).nonzero()), labels_pred=PRED, metrics="all")


def sample(folder):
    yield dm.evaluate(**POINTS, metrics="SI", sample_size=200, random_state=0)


def row_values(folder):
    yield dm.silhouette_samples(X, PRED)


def precomputed(folder):
    with configured(block_size=dask.config.get("daskmetrics.block-size") // 32):
        yield dm.silhouette_score(cdist(X[:24], X[:24]), PRED[:24], metric="precomputed")


def skipping(folder):
    with configured(skip=True, max_distances=N * N - 1):
        yield dm.silhouette_score(X, TRUE)


def estimates(folder):
    points, labels, _ = clustered(1500, 3, 3, spread=1)
    given = {"X": points, "labels_pred": labels, "metrics": "SI", "random_state": 0}
    with (
        configured(block_size=4 * dask.config.get("daskmetrics.block-size"), skip=True),
        changed_internals(audited_rows=40, fewest_audited_rows=40, estimate_reading_cost=0),
    ):
        yield dm.evaluate(**given, tolerance=0.5, distance="manhattan")
        with changed_internals(result_bytes=64, stand_ins_per_cluster=8):  # a bundle per cluster
            yield dm.evaluate(**given, tolerance=0.5)


def dbcv(folder):
    yield dm.dbcv_score(X, PRED)
    yield dm.dbcv_score(X, PRED, metric="manhattan")
    # A probe builds trees from one block of four rows, which must not cut a cluster.
    yield dm.dbcv_score(cdist(X[:60], X[:60]), ROWS[:60] // 4, metric="precomputed")


def joins(folder):
    order = np.random.default_rng(0).permutation(N)[5:]
    pd.DataFrame({"id": ROWS, "a": TRUE}).to_parquet(folder / "a.parquet", row_group_size=40)
    shuffled = pd.DataFrame({"id": order, "b": PRED[order]})
    shuffled.to_parquet(folder / "b.parquet", row_group_size=40)
    given = {"labels_true": f"{folder}/a.parquet#a", "metrics": "ARI"}
    yield dm.evaluate(**given, labels_pred=f"{folder}/b.parquet#b", on="id", unmatched="drop")
    pd.DataFrame({"id": ROWS, "c": PRED, "x": X[:, 0]}).to_parquet(
        folder / "c.parquet", row_group_size=40
    )
    yield dm.evaluate(**given, labels_pred=f"{folder}/c.parquet#c", on="id")
    yield dm.evaluate(
        X=f"{folder}/c.parquet#x",
        labels_pred=f"{folder}/b.parquet#b",
        on="id",
        unmatched="drop",
        metrics="CHI",
    )


def stored_ids(folder):
    for name, labels in LABELS.items():
        frame = pd.DataFrame({"a": labels}, pd.Index([f"c{row}" for row in ROWS], name="barcode"))
        frame.to_parquet(folder / f"{name}.parquet", row_group_size=40)
    yield dm.evaluate(**{name: f"{folder}/{name}.parquet#a" for name in LABELS}, metrics="ARI")


SCENARIOS = [
    every_metric,
    means_in_ranges,
    noise_and_gaps,
    many_texts,
    split_tables,
    fractional_weights,
    tables,
    objects,
    truth_sample,
    added_tables,
    groups,
    batches,
    neighbours,
    graphs,
    sample,
    row_values,
    precomputed,
    skipping,
    estimates,
    dbcv,
    joins,
    stored_ids,
]


def record(folder, merges, block_size):
    with (
        dask.config.set(scheduler="synchronous"),
        configured(block_size=block_size),
        warnings.catch_warnings(action="ignore", category=dm.DataWarning),
        changed_internals(n_tiles=16, members_per_stripe=1, small_part_cells=20) as internals,
    ):
        internals.set(ids_per_step=100, rows_per_join_shard=100, dbcv_band_seconds=1e-12)
        recording = Recording(internals, set(merges))
        for scenario in SCENARIOS:
            name = recording.scenario = scenario.__name__
            results = scenario(folder)
            recording.results[name] = [dict(r) if isinstance(r, dm.Report) else r for r in results]
            for request, _, calls in recording.passes[name]:
                if merges and not NEVER_EMPTY.fullmatch(f"{name}: {request.stage}"):
                    recording.probe(request, calls)
    return recording


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("merges"), MERGES, block_size=2048)


def test_every_merge_that_ran_was_found_and_every_exemption_names_one(recording):
    assert {name_of(merge) for merge in recording.requested - set(FOUND)} == set()
    assert {*EXEMPT, *WITHOUT_IDENTITY, *EMPTY_PARTS} - set(map(name_of, FOUND)) == set()


def groupings(merge, parts):
    """The result of each binary tree over the parts, and of each run of them merged first."""

    def trees(parts):
        if len(parts) == 1:
            return parts
        cuts = range(1, len(parts))
        return [merge([a, b]) for i in cuts for a in trees(parts[:i]) for b in trees(parts[i:])]

    yield from trees(parts)
    for start in range(len(parts)):
        for stop in range(start + 2, len(parts) + 1):
            yield merge([*parts[:start], merge(parts[start:stop]), *parts[stop:]])


@every_merge
def test_any_grouping_of_the_parts_gives_one_result(recording, merge):
    samples = [sample for sample in recording.samples[merge].values() if len(sample.parts) > 2]
    assert samples, "No scenario gives it three parts. Add one, or a reason to EXEMPT."
    for sample in samples:
        parts = deepcopy(sample.parts)
        at_once = sample.merge(parts)
        for grouped in groupings(sample.merge, parts):
            found = differences(at_once, grouped)
            if name_of(merge) != "counts.Split.joined":  # the one that does not judge them
                found = [path for path in found if not re.search(HEAVY_LABELS, path)]
            assert found == [], sample.origin


@every_merge
def test_no_merge_changes_its_parts(recording, merge):
    assert recording.samples[merge]
    for sample in recording.samples[merge].values():
        parts = deepcopy(sample.parts)
        sample.merge(parts)
        assert differences(sample.parts, parts, exact=True) == [], sample.origin


@pytest.mark.parametrize(
    "merge", [merge for merge in MERGES if name_of(merge) not in WITHOUT_IDENTITY], ids=name_of
)
def test_a_part_without_rows_changes_nothing(recording, merge):
    samples = recording.with_empty[merge]
    if not samples:
        empty = EMPTY_PARTS.get(name_of(merge), emptied)
        samples = [
            replace(sample, parts=[empty(part), part, empty(part)])
            for sample in recording.samples[merge].values()
            for part in sample.parts
        ]
    assert samples
    for sample in samples:
        alone = sample.merge(sample.parts[1:2])
        assert differences(alone, sample.merge(sample.parts)) == [], sample.origin


@pytest.fixture(scope="module")
def in_longer_blocks(tmp_path_factory):
    return record(tmp_path_factory.mktemp("cuts"), [], block_size=5000)


@pytest.mark.parametrize("scenario", [scenario.__name__ for scenario in SCENARIOS])
def test_no_pass_depends_on_how_the_rows_were_cut(recording, in_longer_blocks, scenario):
    passes = recording.passes[scenario], in_longer_blocks.passes[scenario]
    assert passes[0]
    # The shapes of clusters are summed in single precision, and estimates are made from them.
    precision = np.float32 if scenario == "estimates" else np.float64
    for (request, value, _), (other, other_value, _) in zip(*passes, strict=True):
        assert request.stage == other.stage
        if request.stage == "nodes":  # it lists the blocks, for the client to join
            continue
        if getattr(request, "keeps", False):  # the rest are handles on what the workers keep
            value, other_value = value[0], other_value[0]
        if getattr(request, "keep", None):  # DBCV's shards follow the size of blocks
            value, other_value = Outlines.join(value[0]), Outlines.join(other_value[0])
        found = differences(
            value, other_value, precision=np.float32 if other.stage == "bounds" else precision
        )
        assert [p for p in found if not re.search("|".join(FOLLOW_THE_CUT), p)] == [], other.stage
    results = recording.results[scenario], in_longer_blocks.results[scenario]
    assert differences(*results, precision=precision) == []
