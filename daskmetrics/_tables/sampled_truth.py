"""Scores of a whole prediction, from a truth that labels only some classes, each in full."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.columns import Column, Columns
from daskmetrics._core.labels import locate
from daskmetrics._core.table import Table, total_by
from daskmetrics._kernels import Array
from daskmetrics._tables.matches import Matches
from daskmetrics._tables.mixtures import Mixtures
from daskmetrics._tables.summaries import Matched

LABELLED = Column(name="labelled", kind="count", meaning="Its rows that have a true label.")


def labelled_rows(block: Block) -> Block:
    assert block.true is not None
    labelled = block if block.true.missing is None else block.only(~block.true.missing)
    return labelled.with_classes_spelt_out()  # since classes are the units of the intervals


def against_itself(block: Block) -> Block:
    """Its table has a cell for each cluster, with that cluster's size."""
    return replace(block, true=block.pred, singletons=(block.singletons[1], block.singletons[1]))


class Sums(NamedTuple):
    """Over labelled rows, each with a class of size a and a cluster of size b that share c rows."""

    rows: Array
    shared_pairs: Array
    """Σ (c - 1)."""
    true_pairs: Array
    pred_pairs: Array
    precision: Array
    """Σ c / b."""
    recall: Array


Estimator = Callable[[Sums], tuple[Array, Array]]
"""A score's numerator and denominator."""


@dataclass(frozen=True)
class SampledTruth(Matched):
    table: Table
    """It counts the labelled rows."""
    pred_sizes: Array
    """The sizes of its clusters, with their unlabelled rows."""
    n_rows: int
    k: int
    """The number of clusters, with one for each singleton."""
    by_rows: bool
    """Whether classes were found through random rows, and so in proportion to their sizes."""

    def _by_class(self) -> Array:
        table, k = self.table, self.table.shape[0]
        sizes, c = table.true_sizes().astype(np.float64), table.part_sizes().astype(np.float64)
        a, b = sizes[table.rows], np.where(table.singles()[1], 1, self.pred_sizes)[table.columns]
        terms = np.ones(len(c)), c - 1, a - 1, b - 1, c / b, c / a
        sums = np.stack([total_by(table.rows, table.counts * term, k) for term in terms])
        return sums / sizes if self.by_rows else sums

    def ratio(self, estimator: Estimator) -> tuple[float, float]:
        top, bottom = estimator(Sums(*self._by_class().sum(axis=1)))
        return float(top), float(bottom)

    def interval(self, estimator: Estimator) -> tuple[float, float]:
        """Korn and Graubard's: the binomial one, for as many trials as the jackknife's variance
        is worth. It is lopsided near 0 and 1, and has a width where no error was seen."""
        from scipy.special import betaincinv, stdtrit

        classes = self._by_class()
        totals, (top, bottom) = classes.sum(axis=1, keepdims=True), self.ratio(estimator)
        tops, bottoms = estimator(Sums(*(totals - classes)))
        score, k = min(1.0, top / bottom), classes.shape[1]
        if self.table.n == self.n_rows and not self.by_rows:
            return score, score
        if k < 3 or bottoms.min() <= 1e-9 * bottom:
            return 0.0, 1.0
        squares = (tops / bottoms - score) ** 2
        shares = np.abs(bottom - bottoms)
        trials = shares.sum() ** 2 / (shares @ shares) if shares.any() else k
        if squares.sum() > 1e-24 and 0 < score < 1:
            # A variance that rests on few classes is itself uncertain.
            freedom = min(k - 1, 2 * squares.sum() ** 2 / (squares @ squares))
            trials = score * (1 - score) / squares.sum() * (1.96 / stdtrit(freedom, 0.975)) ** 2
        hits, misses = score * trials, (1 - score) * trials
        low = betaincinv(hits, misses + 1, 0.025) if hits else 0
        return float(low), float(betaincinv(hits + 1, misses, 0.975) if misses else 1)

    def n_clusters(self, n_noise: int) -> int:
        return self.k - n_noise

    def report_fields(self, n_rows: int) -> dict[str, Any]:
        return {"n_labelled": self.table.n}

    def shown_table(self) -> Table:
        return self.table.in_order()

    def matches(self, by_true: bool) -> Matches:
        return Matches.of(self.table) if by_true else self._clusters()[0]

    def cluster_columns(self) -> Columns:
        matches, labelled = self._clusters()
        columns = matches.columns(by_true=False)
        return replace(columns, values={**columns.values, LABELLED: labelled})

    def _clusters(self) -> tuple[Matches, Array]:
        """Unlabelled rows are one more part of each. It also gives how many rows are labelled."""
        seen = Matches.of(self.table, by_true=False)
        labels, labelled = seen.mixtures.labels, seen.mixtures.sizes
        rest = self.pred_sizes[locate(labels, self.table.pred_labels)] - labelled
        others = Mixtures.of(labels[rest > 0], np.arange(np.count_nonzero(rest)), rest[rest > 0])
        whole = replace(Mixtures.merge([seen.mixtures, others]), largest=seen.mixtures.largest)
        return Matches(whole, seen.leading, seen.parts + (rest > 0)), labelled
