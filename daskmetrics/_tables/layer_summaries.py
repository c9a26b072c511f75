"""What the usual metrics need of each layer's table, computed for many layers at once.

The tables are laid along the diagonal of one, so that each step is a single operation on arrays.
The values have the bits that each table gives by itself. Weighted tables are taken one by one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from daskmetrics._core.labels import encode
from daskmetrics._core.table import Table, pack, total_by
from daskmetrics._kernels import Array
from daskmetrics._tables.layers import Layers
from daskmetrics._tables.matches import Matches
from daskmetrics._tables.mixtures import Mixtures
from daskmetrics._tables.overlap import (
    Overlap,
    PairCounts,
    Side,
    count_pairs,
    pair_counts,
)
from daskmetrics._tables.summaries import Matched

_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Layer(Matched):
    """One layer's table, which is made only if someone asks for its listings."""

    layers: Layers
    place: int
    k: int
    """Its clusters, among which each row of noise counts as one."""

    @property
    def table(self) -> Table:
        return self.layers.table(self.place)

    def cells(self) -> tuple[Table, Array, Array]:
        """A table that has its labels, and its cells in that table with their counts."""
        whole, (places, counts) = self.layers.spelt_out, self.layers.entries(self.place)
        return whole, whole.cells[places], counts

    def matches(self, by_true: bool) -> Matches:
        return Matches.of(self.table, by_true)

    def shown_table(self) -> Table:
        return self.table.in_order()

    def n_clusters(self, n_noise: int) -> int:
        return self.k - n_noise


def summarise_each(layers: Layers) -> Iterator[tuple[Layer, PairCounts, Overlap]]:
    assert layers.split is not None
    whole, split, starts = layers.counts.whole(), layers.split, layers.starts
    if whole.makeup is not None:
        for place, table in enumerate(map(layers.table, range(split.shape[0]))):
            yield Layer(layers, place, table.n_clusters), count_pairs(table), Overlap.of(table)
        return
    single_rows, single_columns = whole.singles()
    firsts = np.unique(starts[:-1] // _CELLS_AT_ONCE, return_index=True)[1]
    for first, end in pairwise([*firsts.tolist(), len(starts) - 1]):
        span = slice(starts[first], starts[end])
        owners, counts = (split.cells[span] >> 32) - first, split.counts[span]
        cells = whole.cells[split.cells[span] & 0xFFFFFFFF]
        rows, columns = cells >> 32, cells & 0xFFFFFFFF
        parts = np.where(single_rows[rows] | single_columns[columns], 1, counts)
        true, true_pairs = _sides(owners, rows, counts, parts, single_rows)
        pred, pred_pairs = _sides(owners, columns, counts, parts, single_columns)
        within = _pairs_by(owners, parts, end - first), true_pairs, pred_pairs
        for place, own_true, own_pred, *pairs in zip(
            range(first, end), true, pred, *within, strict=True
        ):
            yield (
                Layer(layers, place, own_pred.k),
                pair_counts(own_true.n, *pairs),
                Overlap(own_true, own_pred),
            )


def _sides(
    owners: Array, labels: Array, counts: Array, parts: Array, are_single: Array
) -> tuple[Iterator[Side], list[int]]:
    """For each layer one side, and the pairs that share a cluster there. Arrays are by cell."""
    clusters, places = encode(pack(owners, labels))
    mixtures = Mixtures.of(clusters, places, counts, parts)
    owners, singles, n_layers = clusters >> 32, are_single[clusters & 0xFFFFFFFF], owners[-1] + 1
    n_single = total_by(owners[singles], mixtures.sizes[singles], n_layers)
    owners, mixtures = owners[~singles], mixtures.select(~singles)
    return Side.each(mixtures, owners, n_single), _pairs_by(owners, mixtures.sizes, n_layers)


def _pairs_by(owners: Array, sizes: Array, n_owners: int) -> list[int]:
    """Each owner's sum of C(size, 2), exactly."""
    if int(sizes.sum()) * int(sizes.max(initial=0)) >= 2**63:
        sizes = sizes.astype(object)
    pairs: list[int] = total_by(owners, sizes * (sizes - 1) // 2, n_owners).tolist()
    return pairs
