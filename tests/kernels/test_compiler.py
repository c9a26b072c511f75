import os
import subprocess
import sys

import numpy as np
import pytest

from daskmetrics._kernels.bounds import certify_top_eigenvalue

COUNT = """
import numpy as np, daskmetrics as dm
for kind in {}:
    labels = (np.arange(30_000) % 3).astype(kind)
    print(dm.contingency(labels, labels).n_rows)
"""


def count(kinds, prelude="", **environment):
    command = [sys.executable, "-c", prelude + COUNT.format(kinds)]
    return subprocess.check_output(command, env=os.environ | environment, text=True).split()


def test_each_signature_has_a_cache_index_of_its_own(tmp_path):
    """Processes that race on one index can load each other's code."""
    assert count(["i2", "i8"], NUMBA_CACHE_DIR=str(tmp_path)) == ["30000"] * 2
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.nbc"))) == 2


def test_kernels_compile_where_nothing_is_writable():
    prelude = "import numba.core.caching as c; c.CacheImpl._locator_classes = []"
    assert count(["i2"], prelude) == ["30000"]


@pytest.mark.parametrize("decay", [1, 0.99, 0.5, 0.01])
def test_the_certified_eigenvalue_is_an_upper_bound_and_near(decay):
    rng = np.random.default_rng(0)
    for size in (5, 40, 200):
        rows = rng.standard_normal((300, size)) * decay ** np.arange(size)
        gram = rows.T @ rows / (rows**2).sum()
        top = np.linalg.eigvalsh(gram)[-1]
        assert top <= certify_top_eigenvalue(gram.astype(np.float32), 1e-6) <= 1.5 * top
