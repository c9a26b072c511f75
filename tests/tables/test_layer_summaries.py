import math

import numpy as np

from daskmetrics._core.table import Table
from daskmetrics._tables.counts import Whole
from daskmetrics._tables.layer_summaries import summarise_each
from daskmetrics._tables.layers import Layers


def test_pairs_of_huge_groups_are_counted_exactly():
    counts = np.array([[5 * 10**9, 1], [3, 7 * 10**9]])
    table = Table(np.arange(2), np.arange(2), np.array([0, 1, 2**32, 2**32 + 1]), counts.ravel())
    split = Table(np.arange(1), table.cells, np.arange(4), table.counts)
    ((_, pairs, _),) = summarise_each(Layers(Whole(table), split))
    assert pairs.yy == sum(math.comb(count, 2) for count in counts.ravel().tolist())
    assert pairs.true == sum(math.comb(size, 2) for size in counts.sum(axis=1).tolist())
