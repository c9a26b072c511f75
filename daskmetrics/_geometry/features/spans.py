"""Each feature's mean, variance and range, over the rows that have it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.features import CACHED_VALUES, is_dense, slabs
from daskmetrics._core.schema import FEATURES
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, run, statistic
from daskmetrics._kernels import Array
from daskmetrics._rows.scaling import Scaling
from daskmetrics.errors import InputError


@dataclass(frozen=True)
class Spans:
    weights: Array
    """Those of the rows that have the feature."""
    means: Array
    scatters: Array
    lows: Array
    highs: Array
    has_gaps: bool

    @classmethod
    def of_no_rows(cls, d: int) -> Self:
        zeros = np.zeros(d)
        return cls(zeros, zeros, zeros, zeros + np.inf, zeros - np.inf, has_gaps=False)

    @classmethod
    def of_block(cls, block: Block) -> Self:
        """Noise counts too, since its rows are part of the table."""
        kept, weights = ... if block.keep is None else block.keep, block.all_weights
        X = block.features if block.keep is None else block.features[kept]
        spans = cls.of(X, None if weights is None else weights[kept])
        if (infinite := (spans.lows == -np.inf) | (spans.highs == np.inf)).any():
            raise InputError(
                f"X holds infinity in column {infinite.argmax():,}, which so has no scale. Replace "
                "it with a number, or give its row a label that ignore_pred leaves out."
            )
        return spans

    @classmethod
    def of(cls, X: Features, weights: Array | None) -> Self:
        n, d = X.shape
        weights = np.ones(n) if weights is None else weights
        with np.errstate(all="ignore"):
            if n and not is_dense(X):
                return cls._of_sparse(X, weights)
            parts = (cls._of_slab(X[rows], weights[rows]) for rows in slabs(n, d, CACHED_VALUES))
            return cls.merge([cls.of_no_rows(d), *parts])

    @classmethod
    def _of_slab(cls, X: Array, weights: Array) -> Self:
        columns = np.ascontiguousarray(X.T, np.float64)
        lows, highs, gaps = (
            np.fmin.reduce(columns, 1),
            np.fmax.reduce(columns, 1),
            np.isnan(columns),
        )
        origins, totals = np.nan_to_num(lows)[:, None], weights.sum() - np.zeros(len(columns))
        offsets = columns - origins
        if has_gaps := bool(gaps.any()):
            offsets[gaps], totals = 0, ~gaps @ weights
        means = np.nan_to_num(offsets @ weights / totals)
        offsets -= means[:, None]
        offsets[gaps] = 0
        lows, highs = np.where(totals > 0, [lows, highs], [[np.inf], [-np.inf]])
        return cls(totals, origins[:, 0] + means, offsets**2 @ weights, lows, highs, has_gaps)

    @classmethod
    def _of_sparse(cls, X: Features, weights: Array) -> Self:
        totals = np.full(X.shape[1], weights.sum())
        means = X.T @ weights / totals
        scatters = np.maximum(X.power(2).T @ weights - totals * means**2, 0)
        lows, highs = (np.ravel(ends.toarray()) for ends in (X.min(axis=0), X.max(axis=0)))
        return cls(totals, means, scatters, lows, highs, has_gaps=False)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return reduce(cls._with, parts)

    def _with(self, other: Self) -> Self:
        weights, gaps = self.weights + other.weights, other.means - self.means
        shares = other.weights / np.where(weights > 0, weights, 1)
        return type(self)(
            weights,
            self.means + gaps * shares,
            self.scatters + other.scatters + self.weights * shares * gaps**2,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            self.has_gaps or other.has_gaps,
        )

    @property
    def ranges(self) -> Array:
        ranges: Array = np.maximum(self.highs - self.lows, 0)
        return ranges

    @property
    def deviations(self) -> Array:
        variances = self.scatters / np.where(self.weights > 0, self.weights, 1)
        return np.where(self.ranges > 0, np.sqrt(variances), 0)

    def scaling(self, *, centres: bool) -> Scaling:
        varies = self.deviations > 0
        means = np.where(varies | (self.weights == 0), self.means, self.lows)
        return Scaling(means * centres, np.where(varies, self.deviations, 1))


@statistic
def SPANS(scope: Scope) -> Recipe[Spans]:
    d = scope.inputs.sources[FEATURES].shape[1]
    reduction = Reduction(stage="scales", leaf=Spans.of_block, merge=Spans.merge)
    return run(reduction, lambda: Spans.of_no_rows(d))
