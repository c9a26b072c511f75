"""The telling features of a table that may have categories and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.features import dense
from daskmetrics._core.labels import Labels, locate, union
from daskmetrics._core.schema import FEATURES
from daskmetrics._core.table import Table, merge_tables, total_by
from daskmetrics._core.weights import weigh
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, run, statistic
from daskmetrics._geometry.features.spans import Spans
from daskmetrics._geometry.features.telling import Effects, Telling
from daskmetrics._io.source import Absent, Source
from daskmetrics._io.values import as_labels
from daskmetrics._kernels import Array

_MOST_CATEGORIES, _MOST_CELLS = 10_000, 200_000
"""A column with more holds ids or free text, which say nothing of a cluster."""
_ROWS_PER_READ = 2**16


@dataclass(frozen=True)
class Categories:
    table: Table
    """Its rows are the clusters, and its columns the codes of one column's categories."""
    rows: Array
    """For each code, the first row that has it. That is where its name is read."""

    @classmethod
    def of(cls, block: Block, codes: Array) -> Self:
        (labels, own), present = block.clusters, ~np.isnan(codes)
        distinct, firsts, places = np.unique(
            codes[present].astype(np.int64), return_index=True, return_inverse=True
        )
        weights = None if block.weights is None else block.weights[present]
        table = weigh(Labels(own[present], labels), Labels(places, distinct), None, weights)
        return cls(table, block.positions[present][firsts])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        table = merge_tables([part.table for part in parts])
        rows = np.full(table.shape[1], np.iinfo(np.int64).max)
        for part in parts:
            np.minimum.at(rows, locate(part.table.pred_labels, table.pred_labels), part.rows)
        return cls(table, rows)

    @property
    def are_few(self) -> bool:
        return self.table.shape[1] <= _MOST_CATEGORIES and len(self.table.cells) <= _MOST_CELLS

    def effects(self, labels: Array, feature: int) -> tuple[Effects, Array]:
        """Each cluster's most telling category among those that it has, and a row of each."""
        table = self.table
        overall = (table.pred_sizes() / table.n)[table.columns]
        shares = table.counts / table.true_sizes()[table.rows]
        spreads = np.sqrt(np.maximum(overall * (1 - overall), 0))
        effects = (shares - overall) / np.where(
            (spreads > 0) & (table.shape[1] > 1), spreads, np.inf
        )
        # The excess of rows chooses, or a category of three rows would stand for a whole cluster.
        order = np.lexsort((overall - shares, table.rows))
        best = order[np.searchsorted(table.rows, np.arange(table.shape[0]))]
        clusters, features = locate(table.true_labels, labels), np.full(len(best), feature)
        found = Effects(clusters, features, shares[best], overall[best], effects[best])
        return found, self.rows[table.columns[best]]


@dataclass(frozen=True)
class TableSums:
    labels: Array
    weights: Array
    sums: Array
    """They have a row for each cluster, and count the rows that have each numeric feature."""
    spans: Spans
    categories: dict[int, Categories]
    """Those of each column that has few, by its place."""

    @classmethod
    def of(cls, categorical: Sequence[int], block: Block) -> Self:
        (labels, own), X = block.clusters, dense(block.X)
        numbers = np.delete(X, categorical, axis=1)
        weighed = ~np.isnan(numbers) * (1.0 if block.weights is None else block.weights[:, None])
        weights, sums = (
            np.reshape(
                [total_by(own, column, len(labels)) for column in terms.T],
                (numbers.shape[1], len(labels)),
            ).T
            for terms in (weighed, weighed * np.nan_to_num(numbers))
        )
        found = {place: Categories.of(block, X[:, place]) for place in categorical}
        few = {place: own for place, own in found.items() if own.are_few}
        return cls(labels, weights, sums, Spans.of(numbers, block.weights), few)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        labels, places = union([part.labels for part in parts])
        weights, sums = np.zeros((2, len(labels), parts[0].sums.shape[1]))
        for part, own in zip(parts, places, strict=True):
            weights[own] += part.weights
            sums[own] += part.sums
        shared = (at for at in parts[0].categories if all(at in part.categories for part in parts))
        found = {at: Categories.merge([part.categories[at] for part in parts]) for at in shared}
        few = {place: own for place, own in found.items() if own.are_few}
        return cls(labels, weights, sums, Spans.merge([part.spans for part in parts]), few)


@statistic
def TABLE_FEATURES(scope: Scope) -> Recipe[Telling]:
    X = scope.inputs.sources[FEATURES]
    leaf = partial(TableSums.of, sorted(X.categorical))
    sums: TableSums = yield from run(Reduction(stage="features", leaf=leaf, merge=TableSums.merge))
    spans, numeric = sums.spans, np.delete(np.arange(X.shape[1]), sorted(X.categorical))
    with np.errstate(invalid="ignore", divide="ignore"):
        means = sums.sums / sums.weights
        gaps = np.where(spans.deviations > 0, (means - spans.means) / spans.deviations, 0)
    of_means = Effects.of_means(0, means, spans.means, gaps)
    parts, rows = [replace(of_means, features=numeric[of_means.features])], {}
    for place, own in sums.categories.items():
        if len(own.table.cells):
            found, own_rows = own.effects(sums.labels, place)
            parts.append(found)
            rows[place] = dict(zip(found.clusters.tolist(), own_rows.tolist(), strict=True))
    effects = Effects.strongest(parts)
    names = np.full(len(effects.features), None, object)
    for place in rows.keys() & set(effects.features.tolist()):
        entries = np.flatnonzero(effects.features == place)
        wanted = np.array([rows[place][cluster] for cluster in effects.clusters[entries].tolist()])
        names[entries] = _labels_at(X.categorical[place](), wanted)
    return Telling(sums.labels, effects, names)


def _labels_at(column: Source, rows: Array) -> Array:
    """Common categories occur early, so this seldom reads more than the column's start."""
    labels = np.empty(len(rows), object)
    for window in np.unique(rows // _ROWS_PER_READ).tolist():
        chosen, start = rows // _ROWS_PER_READ == window, window * _ROWS_PER_READ
        piece = column.read((slice(start, int(rows[chosen].max()) + 1),), Absent())
        labels[chosen] = as_labels(piece, column.name).take(rows[chosen] - start).in_order()
    return labels
