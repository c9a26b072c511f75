"""Groups, intervals and noise: what they cost, and whether the intervals hold."""

from functools import partial

import numpy as np

import daskmetrics as dm
from tests.benchmarks.harness import Line, agree, time_ratio, timed
from tests.support import store

METRICS = (
    "adjusted_rand_score",
    "phi_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score",
)


def shares(k, skew=0.5):
    weights = np.arange(1, k + 1) ** -skew
    return weights / weights.sum()


def noisy(rng, n, k=8, wrong=0.2, skew=0.5):
    """Unequal classes, and a prediction that gives some rows a random cluster."""
    true = rng.choice(k, n, p=shares(k, skew))
    return true, np.where(rng.random(n) < wrong, rng.integers(k, size=n), true)


def coverage(n, runs, k=8, wrong=0.2, skew=0.5):
    """For each metric that has intervals, the share that hold the population's score."""
    cells = shares(k, skew)[:, None] * ((1 - wrong) * np.eye(k) + wrong / k)
    population = dm.Contingency.from_matrix(np.round(cells * 1e13))
    right = dict(dm.evaluate(contingency=population, metrics=METRICS[:3]))
    right[METRICS[3]] = right[METRICS[2]]  # chance explains nothing of a population
    held = {name: [] for name in METRICS}
    for seed in range(runs):
        true, pred = noisy(np.random.default_rng(seed), n, k, wrong, skew)
        report = dm.evaluate(labels_true=true, labels_pred=pred, metrics=METRICS, intervals=True)
        for name, (low, high) in report.intervals.items():
            held[name].append(low <= right[name] <= high)
    return {name: np.mean(each) for name, each in held.items() if len(each) > runs / 10}


def false_alarms(n, runs):
    """The share of runs in which two equally good clusterings are called different."""
    called = {name: [] for name in (*METRICS, "silhouette_score")}
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        true = rng.integers(4, size=n)
        X = 3 * np.eye(4)[true] + rng.normal(size=(n, 4))
        pair = {i: np.where(rng.random(n) < 0.1, rng.integers(4, size=n), true) for i in range(2)}
        comparison = dm.compare(
            labels_pred=pair, labels_true=true, X=X, metrics=list(called), intervals=True
        )
        for name, each in called.items():
            _, low, high = comparison.difference(0, 1, name)
            each.append(low * high > 0)
    return {name: np.mean(each) for name, each in called.items()}


def interval_coverage(bench):
    runs = bench.rows(1000, 3)
    for n in (500, 20_000):
        for name, share in coverage(n, runs).items():
            yield Line(f"Coverage of {name}, {n:,} rows", 100 * share, "%", least=92, most=98)
    for name, share in false_alarms(500, runs).items():
        yield Line(f"Equal clusterings called different by {name}", 100 * share, "%", most=8)


def groups_and_intervals(bench):
    rng, n = np.random.default_rng(0), bench.rows(1e7)
    for k in (10, 100):
        columns = *noisy(rng, n, k), rng.integers(100, size=n)
        paths = [store(bench.folder / f"{k}-{i}", v, 2**20) for i, v in enumerate(columns)]
        for where, (true, pred, by) in {"in memory": columns, "from Zarr": paths}.items():
            run = partial(dm.evaluate, labels_true=true, labels_pred=pred)
            grouped, intervals, plain = bench.race(
                partial(run, by=by), partial(run, intervals=True), run
            )
            yield time_ratio(f"100 groups, k = {k}, {where}", grouped, plain, "all rows", most=5)
            yield time_ratio(f"Intervals, k = {k}, {where}", intervals, plain, "the scores", most=3)


def small_groups(bench):
    """Groups of twenty rows. The peer scores and saves some of them, each in a call of its own."""
    rng, n = np.random.default_rng(0), bench.rows(2_000_000, 400)
    (true, pred), by, n_groups = noisy(rng, n, 4), rng.permutation(n) // 20, n // 20
    given = {"labels_true": true, "labels_pred": pred, "by": by}
    some = [np.flatnonzero(by == group) for group in range(min(200, n_groups))]

    def alone():
        return [dm.evaluate(labels_true=true[r], labels_pred=pred[r]).to_json() for r in some]

    def each(work, run, n_groups=n_groups, detail="", **target):
        detail = f"{run.seconds:.3g} s{detail}"
        milliseconds = 1000 * run.seconds / n_groups
        return Line(f"{n_groups:,} groups, {work}", milliseconds, " ms each", detail, **target)

    ours, theirs = bench.race(lambda: dm.evaluate(**given).to_json(), alone, rounds=2)
    opened = timed(dm.Report.from_json, ours.value)
    for group, text in enumerate(theirs.value):
        agree(opened.value.groups[group]["ARI"], dm.Report.from_json(text)["ARI"], 0)
    yield each("scored and saved", ours, detail=f", {len(ours.value) / 1e6:.3g} MB", most=0.12)
    ratio = theirs.seconds / len(some) * n_groups / ours.seconds
    yield Line(f"{n_groups:,} groups", ratio, "× as fast as a call for each", least=20)
    yield each("reopened", opened)
    gates = {"require": "each:ARI>=baseline", "baseline": opened.value}
    yield each("scored and gated", timed(dm.evaluate, **given, **gates))
    two = given | {"labels_pred": {"noisy": pred, "true": true}}
    yield each("two clusterings compared and saved", timed(lambda: dm.compare(**two).to_json()))
    rows = by < (fewer := n_groups // 10)
    X = 4 * np.eye(4)[true[rows]] + rng.normal(size=(20 * fewer, 4))
    given = {name: labels[rows] for name, labels in given.items()}
    yield each("with features", timed(lambda: dm.evaluate(**given, X=X).to_json()), fewer)


BENCHMARKS = [interval_coverage, groups_and_intervals, small_groups]
