"""Random combinations of `evaluate`'s arguments, against a plain reference on the rows themselves.

The limits are lowered, so that these small inputs reach split tables, cut listings, and each of
the routes for groups.
"""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import daskmetrics as dm
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._io.files import Location
from daskmetrics.cli.listing import evaluate_with_shards, write_clusters
from tests import oracles
from tests.support import configured

N = 150
EXTERNAL = ["adjusted_rand_score", "normalized_mutual_info_score", "bcubed_f_score", "purity_score"]
INTERNAL = ["silhouette_score", "calinski_harabasz_score"]
MISSING, IGNORED, ALONE = "missing", 1, 2


def draw(seed):
    """Arguments, the rows that they describe, and settings."""
    rng = np.random.default_rng(seed)

    def maybe(chance=0.4):
        return rng.random() < chance

    def choose(*choices):
        return choices[rng.integers(len(choices))]

    k = choose(5, 25)
    true = rng.integers(k, size=N)
    rows = pd.DataFrame(
        {"true": true, "pred": np.where(rng.random(N) < 0.7, true, rng.integers(k, size=N))},
        dtype=object,
    )
    rows[["x", "y"]] = rng.normal(size=(k, 2))[true] * 3 + rng.normal(size=(N, 2))
    rows["by"] = pd.Series(rng.integers(3, size=N), dtype=object)
    given = {
        "missing": choose("raise", "drop", "singleton"),
        "noise": choose("auto", "auto", (), 3),
    }
    for side in ("true", "pred"):
        rows.loc[rng.random(N) < choose(0, 0.15), side] = -1
        given |= {f"ignore_{side}": IGNORED} if maybe(0.3) else {}
        given |= {f"singletons_{side}": ALONE} if maybe(0.3) else {}
    columns = {"labels_true": "true", "labels_pred": "pred"} | ({"by": "by"} if maybe(0.6) else {})
    spell = choose(int, str)
    for column in columns.values() if given["missing"] != "raise" else ():
        rows.loc[rng.random(N) < choose(0, 0.1), column] = MISSING
    given |= {
        name: rows[column]
        .map(lambda label: None if label == MISSING else spell(label))
        .astype(object)
        for name, column in columns.items()
    }
    given["metrics"] = EXTERNAL
    if maybe(0.6):
        given |= {"X": rows[["x", "y"]], "metrics": choose(EXTERNAL, INTERNAL, EXTERNAL + INTERNAL)}
    if maybe():
        given |= {"on": "index", "unmatched": choose("drop", "singleton")}
        # Every id is in X, and in the truth, so that "singleton" has a row to score for each.
        for name in ("labels_pred", "by", "X"):
            if name in given:
                lacks = rng.random(N) < (0 if name == "X" and given["unmatched"] != "drop" else 0.1)
                given[name] = given[name][~lacks].sample(frac=1, random_state=seed)
                rows[f"lacks {name}"] = lacks
    given |= {"intervals": maybe(0.3), "labels_restart": "by" in given and maybe(0.3)}
    settings = {"block_size": choose(4000, 2**20), "max_cells": choose(40, 10**6)}
    return given, rows, settings, spell


def scored_rows(given, rows):
    """With a label of its own for each singleton and each row of noise."""
    rows = rows.copy()
    for name, column in (("labels_pred", "pred"), ("by", "by"), ("X", "x")):
        if (lacks := rows.get(f"lacks {name}")) is None:
            continue
        if given["unmatched"] == "drop":
            rows = rows[~lacks]
        elif lacks.any():
            rows.loc[lacks, column] = "unmatched"
    columns = ["true", "pred", "by"] if "by" in given else ["true", "pred"]
    if given["missing"] == "drop":
        groupless = given.get("unmatched") == "singleton"
        rows = rows[(rows[columns[:2] if groupless else columns] != MISSING).all(axis=1)]
    noise = -1 if given["noise"] == "auto" else given["noise"]
    for side in ("true", "pred"):
        rows = rows[rows[side] != given.get(f"ignore_{side}")]
        rows[f"{side} noise"] = rows[side].map(lambda label: label == noise)
        alone = rows[side].isin([MISSING, "unmatched", given.get(f"singletons_{side}")])
        rows[f"{side} alone"] = alone | rows[f"{side} noise"]
    rows["by"] = rows["by"].replace("unmatched", MISSING)
    return rows


def labelled(rows, restart):
    rows = rows.copy()
    for side in ("true", "pred"):
        names = rows[side].astype(str)
        if restart:
            names = rows["by"].astype(str).replace(MISSING, "∅ missing") + "/" + names
        rows[side] = names.where(~rows[f"{side} alone"], "row " + rows.index.astype(str))
    return rows


def silhouettes(rows):
    distances, labels = cdist(rows[["x", "y"]], rows[["x", "y"]]), rows["pred"].to_numpy()
    values = []
    for own, row in zip(labels, distances, strict=True):
        size = np.count_nonzero(labels == own)
        inside = row[labels == own].sum() / max(1, size - 1)
        outside = min(row[labels == other].mean() for other in set(labels) - {own})
        values.append((outside - inside) / max(inside, outside) if size > 1 else 0)
    return pd.Series(values, rows.index)


def calinski_harabasz(rows):
    X, k = rows[["x", "y"]], rows["pred"].nunique()
    within = ((X - X.groupby(rows["pred"]).transform("mean")) ** 2).to_numpy().sum()
    between = ((X - X.mean()) ** 2).to_numpy().sum() - within
    return between * (len(X) - k) / (within * (k - 1))


def check(report, rows, listing=None):
    clustered = rows[~rows["pred noise"]]
    assert report.n_rows == len(rows)
    assert report.n_noise["labels_pred"] == len(rows) - len(clustered)
    assert report.n_clusters == clustered["pred"].nunique()
    brute, expected = oracles.External(rows["true"], rows["pred"]), {}
    for name in report.keys() - report.notes.keys():
        if name == "silhouette_score":
            expected[name] = silhouettes(clustered).sum() / len(rows)
        else:
            expected[name] = (
                getattr(brute, name)() if name in EXTERNAL else calinski_harabasz(clustered)
            )
    assert {name: report[name] for name in expected} == pytest.approx(expected)
    assert expected or len(rows) < 10
    clusters = rows[~rows["pred alone"]].groupby("pred")
    is_whole, listing = listing is not None, report.clusters() if listing is None else listing
    listing = listing.rename(index=str)
    assert is_whole <= (set(listing.index) == set(clusters.groups))
    known = {"size": clusters.size()}
    if EXTERNAL[0] in report:
        assert report.n_noise["labels_true"] == rows["true noise"].sum()
        known["purity"] = clusters["true"].agg(lambda t: max(Counter(t).values()) / len(t))
        known["parts"] = clusters["true"].nunique()
    if "silhouette_score" in expected:
        known["silhouette"] = (
            silhouettes(clustered).groupby(clustered["pred"]).mean()[list(clusters.groups)]
        )
    for column, values in known.items():
        listed = listing[column].dropna()
        assert len(listed) >= (len(values) if is_whole else min(3, len(values))), column
        assert listed.tolist() == pytest.approx(values[listed.index].tolist()), column


@pytest.mark.parametrize("seed", range(60))
def test_scores_groups_and_listings(seed, internals, tmp_path):
    given, rows, settings, spell = draw(seed)
    internals.set(listed_clusters=3)
    if seed % 3 == 0:
        internals.set(rows_of_a_gathered_group=10)
    with configured(**settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The report holds the worst")
        report, findings = evaluate_with_shards(Arguments(**given))
        write_clusters(report, findings, Location.parse(tmp_path / "clusters.parquet"))
        written = pd.read_parquet(tmp_path / "clusters.parquet").set_index("cluster")
        rows = scored_rows(given, rows)
        check(report, labelled(rows, given["labels_restart"]), written)
        check(dm.Report.from_json(report.to_json()), labelled(rows, given["labels_restart"]))
        groups = {spell(g): own for g, own in rows.groupby(rows["by"].astype(str)) if g != MISSING}
        assert set(report.groups) == (set(groups) if "by" in given else set())
        for group, own in report.groups.items():
            check(own, labelled(groups[group], False))
