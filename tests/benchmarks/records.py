"""Entity resolution: text labels and joins, against the SQL that one would write instead."""

import os
import signal
import threading
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.harness import Line, agree, peak_memory, time_ratio, timed

_PAIRS = """
with cells as materialized (select t, p, count(*) as n from {} group by t, p)
select sum(n * (n - 1)) / (select sum(s * (s - 1)) from (select sum(n) as s from cells group by p)),
       sum(n * (n - 1)) / (select sum(s * (s - 1)) from (select sum(n) as s from cells group by t))
from cells
"""


def _spelt(prefix, numbers):
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "-")


def _race(bench, source, **given):
    import duckdb

    ours, theirs = bench.race(
        lambda: list(dm.evaluate(**given, metrics=["PrS", "ReS"], progress=False).values()),
        lambda: duckdb.connect().execute(_PAIRS.format(source)).fetchone(),
    )
    agree(ours.value, theirs.value)
    return ours, theirs


def records_against_duckdb(bench):
    n, rng = bench.rows(5e6, 30_000), np.random.default_rng(0)
    true, pred = data.labelings(n, round(n * 0.36))
    columns = {"id": _spelt("record", rng.permutation(n)), "t": _spelt("entity", true)}
    table = pa.table(columns | {"p": _spelt("cluster", pred)})
    both, truth, night = (bench.folder / f"{name}.parquet" for name in ("both", "truth", "night"))
    pq.write_table(table.select(["t", "p"]), both)
    pq.write_table(table.select(["id", "t"]), truth)
    pq.write_table(table.select(["id", "p"]).take(rng.permutation(n)), night)
    runs = _race(bench, f"'{both}'", labels_true=f"{both}#t", labels_pred=f"{both}#p")
    yield time_ratio("Pair counts of 5e6 rows, 1.7e6 text labels a side", *runs, "DuckDB", most=2)
    given = {"labels_true": f"{truth}#t", "labels_pred": f"{night}#p", "on": "id"}
    runs = _race(bench, f"'{truth}' join '{night}' using (id)", **given)
    yield time_ratio("The same, joined on shuffled text ids", *runs, "DuckDB", most=3)


def _twice(bench, given):
    """The second time, a worker is killed half way."""
    with bench.workers(2, 2 * 10**9) as client:
        before = client.run(os.getpid)
        calm = timed(dm.evaluate, **given)
        assert client.run(os.getpid) == before, "a worker was restarted"
        peak = max(client.run(peak_memory).values())
        killer = threading.Timer(calm.seconds / 2, os.kill, (min(before.values()), signal.SIGKILL))
        killer.start()
        shaken = timed(dm.evaluate, **given)
        killer.join()
    assert shaken.value == calm.value
    return calm, shaken, peak


def huge_join(bench):
    given = data.write_records(bench.folder, bench.rows(1e8))
    calm, shaken, peak = bench.apart(partial(_twice, bench, given)).value
    agree(list(calm.value.values()), [8 / 18, 8 / 12], 1e-7)  # of the pairs in each twelve rows
    detail = f"{calm.seconds:.0f} s, and {shaken.seconds:.0f} s with a worker killed"
    work = "1e8 shuffled integer ids, 3.3e7 against 2.5e7 clusters"
    yield Line(work, peak / 1e9, " GB per worker at peak", detail, most=2)


def sampled_truth(bench):
    true, pred = data.entities(bench.rows(50_000, 8000))
    full = dm.evaluate(labels_true=true, labels_pred=pred, truth_sample="classes")
    for way in ("classes", "rows"):
        samples = (data.sampled(true, way, 500, seed) for seed in range(bench.rows(300, 3)))
        reports = [dm.evaluate(labels_true=t, labels_pred=pred, truth_sample=way) for t in samples]
        ends = np.array([list(report.intervals.values()) for report in reports])
        values = np.array(list(full.values()))
        held = 100 * np.mean((ends[..., 0] <= values) & (values <= ends[..., 1]), axis=0)
        detail = f"the six range up to {held.max():.1f}%"
        yield Line(
            f"Intervals from 500 {way}", held.min(), "% hold the full score", detail, least=92
        )


BENCHMARKS = [records_against_duckdb, huge_join, sampled_truth]
