"""Work far larger than its workers, on real worker processes."""

import math
from fractions import Fraction
from functools import partial

import numpy as np

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.harness import Line, agree, peak_memory


def on_two_workers(bench, memory, work):
    """What `work` gives, and the workers' highest peak."""
    with bench.workers(2, memory) as client:
        before = client.run(peak_memory)
        value = work()
        after = client.run(peak_memory)
    assert before.keys() == after.keys(), "a worker was restarted"
    return value, max(after.values())


def _evaluate_each(calls):
    return [dm.evaluate(**arguments) for arguments in calls]


def bounded(bench, work, gigabytes, *calls, in_client=1):
    """Yields the memory figures, and returns the reports."""
    run = bench.apart(
        partial(on_two_workers, bench, gigabytes * 10**9, partial(_evaluate_each, calls))
    )
    reports, worker_peak = run.value
    detail = f"{run.seconds:.0f} s, no worker restarted"
    yield Line(work, worker_peak / 1e9, " GB per worker at peak", detail, most=gigabytes)
    yield Line(work, run.peak / 1e9, " GB in the client and scheduler", most=in_client)
    return reports


def wide_features(bench):
    n = bench.rows(8e9 / 256)
    X, labels = data.write_blobs(bench.folder / "blobs.zarr", n, 64, 100, compressors=None)
    given = {"X": X, "labels_pred": labels}
    calls = [
        given | {"metrics": ["CHI", "DBI", "SI"], "distance": "cosine"},
        given | {"metrics": ["SI"], "sample_size": 2000, "random_state": 0},
    ]
    reports = yield from bounded(bench, "8 GB of features on 1 GB workers", 1, *calls)
    for report, arguments in zip(reports, calls, strict=True):
        agree(list(report.values()), list(dm.evaluate(**arguments).values()), 1e-6)


def _nested(bench, n, fine, coarse, metrics, gigabytes, work, scatter=1):
    """Runs of `fine` rows against runs of `coarse` rows, whose table repeats and so is known."""

    def make(start, stop):
        rows = np.arange(start, stop) * scatter % n
        return (rows // fine).astype(np.int32), (rows // coarse).astype(np.int32)

    true, pred = data.write(bench.folder / "labels.zarr", ["true", "pred"], n, 10**6, make)
    arguments = {"labels_true": true, "labels_pred": pred, "metrics": metrics}
    (report,) = yield from bounded(bench, work, gigabytes, arguments)
    period = math.lcm(fine, coarse)
    assert n % period == 0
    cells = np.diff(sorted({*range(0, period + 1, fine), *range(0, period + 1, coarse)})).tolist()
    both, total = n // period * sum(math.comb(c, 2) for c in cells), math.comb(n, 2)
    a, b = n * (fine - 1) // 2, n * (coarse - 1) // 2
    joint = sum(c / period * math.log(n / c) for c in cells)
    entropies = math.log(n / fine) + math.log(n / coarse)
    squares = sum(c * c for c in cells) / period
    known = {
        "adjusted_rand_score": Fraction(2 * (total * both - a * b), total * (a + b) - 2 * a * b),
        "phi_score": (total * both - a * b) / math.sqrt(a * b * (total - a) * (total - b)),
        "normalized_mutual_info_score": 2 * (entropies - joint) / entropies,
        "variation_of_information": (2 * joint - entropies) / math.log(2),
        "bcubed_f_score": 2 * squares / (fine + coarse),
    }
    agree(list(report.values()), [float(known[name]) for name in report])


_FIVE = ["ARS", "PhS", "NMIS", "VI", "B3F"]


def five_billion_rows(bench):
    n = bench.rows(5e9)
    work = "5e9 label rows on 1 GB workers"
    yield from _nested(bench, n, n // 10, n // 4, _FIVE, 1, work)


def huge_table(bench):
    work = "1e8 shuffled rows, 3.3e7 and 2.5e7 clusters, on 2 GB workers"
    n = bench.rows(100_000_008)
    yield from _nested(bench, n, 3, 4, _FIVE, 2, work, scatter=982_451_653)


BENCHMARKS = [wide_features, five_billion_rows, huge_table]
