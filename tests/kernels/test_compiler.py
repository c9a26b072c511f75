import json
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import silhouette_samples

from daskmetrics._geometry.pairs.shapes import certify_top_eigenvalue
from daskmetrics._kernels.compiler import greatest_byte
from tests.support import ROOT, clustered

HASWELL = (
    "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3,"
    "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
)
EVERY_KERNEL = """
import json, numpy as np, scipy.sparse, daskmetrics as dm
from tests.support import clustered, configured
X, true, pred = clustered(150, 6, 3)
rows = np.arange(21_000)
with configured(skip=True):
    reports = [
        dm.evaluate(X=X, labels_true=true, labels_pred=pred, metrics="all"),
        dm.evaluate(X=X[:, :2].astype("f4"), labels_pred=pred),
        dm.evaluate(X=X, labels_pred=pred, distance="cosine"),
        dm.evaluate(X=scipy.sparse.random(150, 600, 0.02, random_state=0), labels_pred=pred),
        dm.evaluate(labels_true=(rows % 200 - 100).astype("i1"), labels_pred=rows % 7 * 1.0),
        dm.evaluate(labels_true=rows % 9 * 2**59, labels_pred=rows // 2 * 1000),
    ]
from tests.internals import changed_internals
X, _, pred = clustered(700, 6, 2)
with configured(skip=True), changed_internals(
    fewest_audited_rows=30, audited_rows=30, stand_ins_per_cluster=8, estimate_reading_cost=0
):
    reports.append(dm.evaluate(X=X, labels_pred=pred, metrics="SI", tolerance=1, random_state=0))
assert reports[-1].row_error
X, many, _ = clustered(520, 33, 260)
reports.append(dm.evaluate(X=X, labels_pred=many, distance="cosine"))
print(json.dumps([score for report in reports for score in report.values()]))
"""


def scores(program, **environment):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", program]
    environment = os.environ | environment | {"DASK_DASKMETRICS__COMPILE": "True"}
    return json.loads(subprocess.check_output(command, env=environment, cwd=ROOT))


def test_scores_are_the_same_with_the_compiler_turned_off():
    found = scores(EVERY_KERNEL, NUMBA_DISABLE_JIT="1")
    assert found == pytest.approx(scores(EVERY_KERNEL), rel=1e-5, nan_ok=True)


def test_rows_are_the_same_on_a_processor_with_narrow_vectors(tmp_path):
    program = """
import daskmetrics as dm
from tests.support import clustered
X, _, labels = clustered(2500, 6, 20)
print(dm.silhouette_samples(X.astype("f4"), labels).tolist())
"""
    found = scores(program, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))
    assert found == pytest.approx(scores(program), abs=1e-6)


@pytest.mark.skipif(not greatest_byte(), reason="needs AVX2")
def test_rows_are_the_same_on_a_processor_that_sums_byte_products_in_pairs(tmp_path):
    """Features of ±1 give the greatest bytes, which must not overflow."""
    program = """
import numpy as np
import daskmetrics as dm
from tests.support import clustered
X, labels, _ = clustered(900, 64, 300, spread=9)
print(dm.silhouette_samples(np.sign(X), labels, metric="sqeuclidean").tolist())
"""
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": HASWELL}
    found = scores(program, **haswell, NUMBA_CACHE_DIR=str(tmp_path))
    X, labels, _ = clustered(900, 64, 300, spread=9)
    assert found == pytest.approx(silhouette_samples(np.sign(X), labels, metric="sqeuclidean"))


@pytest.mark.parametrize("decay", [1, 0.99, 0.5, 0.01])
def test_the_certified_eigenvalue_is_an_upper_bound_and_near(decay):
    rng = np.random.default_rng(0)
    for size in (5, 40, 200):
        rows = rng.standard_normal((300, size)) * decay ** np.arange(size)
        gram = rows.T @ rows / (rows**2).sum()
        top = np.linalg.eigvalsh(gram)[-1]
        assert top <= certify_top_eigenvalue(gram.astype(np.float32), 1e-6) <= 1.5 * top
