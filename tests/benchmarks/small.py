"""The overhead on small inputs."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
from sklearn import metrics as sklearn

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.harness import Line, Run, agree, time_ratio


def thousand_rows(bench):
    cases = {
        "ARI of 1,000 rows": ("adjusted_rand_score", data.labelings(1000, 10)),
        "Silhouette of 1,000 × 16": ("silhouette_score", data.blobs(1000, 16, 10)),
    }
    for work, (name, inputs) in cases.items():
        calls = (partial(getattr(library, name), *inputs) for library in (dm, sklearn))
        ours, theirs = bench.race(*calls, rounds=50)
        agree(ours.value, theirs.value, 1e-5)
        yield time_ratio(work, ours, theirs, "scikit-learn", most=3)


def cold_start(bench):
    def score(module):
        labels = "[0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]"
        program = f"import {module} as m; print(m.adjusted_rand_score({labels}))"
        return float(subprocess.check_output([sys.executable, "-c", program]))

    ours, theirs = bench.race(partial(score, "daskmetrics"), partial(score, "sklearn.metrics"))
    agree(ours.value, theirs.value)
    yield time_ratio("A new process that scores six labels", ours, theirs, "scikit-learn", most=2)


_FIRST_RUN = """
import numpy as np
X, true, pred = np.load({file!r}).values()
{call}
"""
_OURS = """
import daskmetrics as dm
print(dm.evaluate(X=X, labels_true=true, labels_pred=pred)["silhouette_score"])
"""
_THEIRS = """
from sklearn import metrics as m
for score in m.adjusted_rand_score, m.normalized_mutual_info_score, m.fowlkes_mallows_score:
    score(true, pred)
m.homogeneity_completeness_v_measure(true, pred)
m.davies_bouldin_score(X, pred), m.calinski_harabasz_score(X, pred)
print(m.silhouette_score(X, pred))
"""


def _whole_process(call, file, cache):
    """Its output, and its processor time."""
    before, program = os.times(), _FIRST_RUN.format(file=str(file), call=call)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    value = float(subprocess.check_output([sys.executable, "-c", program], env=environment))
    return Run(value, sum(os.times()[2:4]) - sum(before[2:4]))


def first_run(bench):
    sizes = [(300, 32), (5000, 32), (5000, 768), (50_000, 32)]
    for n, d in sizes[:1] if bench.tiny else sizes:
        X, labels = data.blobs(n, d, 10)
        np.savez(
            file := bench.folder / "first.npz", X, labels, np.roll(labels, 1) // 9 * 9 + labels
        )
        cache, work = bench.folder / f"kernels-{n}-{d}", f"The first run of {n:,} × {d}"
        ours, theirs = (_whole_process(call, file, cache) for call in (_OURS, _THEIRS))
        agree(ours.value, theirs.value, 1e-5)
        if n <= 5000:
            yield time_ratio(f"{work}, in processor time", ours, theirs, "scikit-learn", most=1.5)
        else:
            detail = f"the next takes {_whole_process(_OURS, file, cache).seconds:.1f} s"
            detail += f", and scikit-learn {theirs.seconds:.1f} s"
            yield Line(work, ours.seconds, " s of processor time", detail, most=13)


def long_history(bench):
    n_runs, true = bench.rows(1000, 3), np.arange(bench.rows(1e5)) // 5
    given = {"labels_true": true, "labels_pred": np.roll(true, 2), "require": "ARI>=baseline"}
    dm.evaluate(**given, history=(folder := bench.folder / "runs"))
    (first,) = folder.iterdir()
    for number in range(1, n_runs):
        shutil.copyfile(first, folder / f"{number}.json")
    ours, theirs = bench.race(
        lambda: len(dm.History.load(folder).to_frame()),
        lambda: sum(bool(json.loads(file.read_bytes())) for file in folder.iterdir()),
    )
    agree(ours.value, theirs.value)
    detail = f"parsing them whole takes {theirs.seconds / ours.seconds:.0f}× as long"
    work = f"A history of 1,000 reports of {first.stat().st_size / 1e6:.1f} MB"
    yield Line(work, ours.seconds, " s to load", detail, most=2)


BENCHMARKS = [thousand_rows, cold_start, first_run, long_history]
