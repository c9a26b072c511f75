import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

import daskmetrics as dm
from daskmetrics._kernels.matching import match_rows


@pytest.mark.parametrize("levels", [2, 5, 10**6])
def test_matching_is_as_heavy_as_scipys(levels):
    rng = np.random.default_rng(levels)
    for _ in range(300):
        shape = rng.integers(1, 25, 2)
        weights = rng.integers(1, levels, shape) * (rng.random(shape) < rng.random()) / 7
        table = csr_array(weights)
        starts, columns = table.indptr.astype(np.int64), table.indices.astype(np.int64)
        cells = match_rows(starts, columns, table.data, shape[1])
        cells = cells[cells >= 0]
        assert len(set(columns[cells])) == len(cells)
        best = weights[linear_sum_assignment(weights, maximize=True)].sum()
        assert table.data[cells].sum() == pytest.approx(best)


def test_a_chain_of_many_clusters_needs_no_dense_table():
    rows = np.arange(600_000)
    m = 200_001
    expected = (m * 400_000 / 600_000 - 1) / (m - 1)
    assert dm.normalized_pivoted_accuracy(rows // 3, (rows + 1) // 3) == pytest.approx(expected)
