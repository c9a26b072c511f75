"""Every row's silhouette in input order, in memory or written to Zarr by the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._recipes.silhouettes import CENSUS, score_all
from daskmetrics._recipes.statistic import Recipe, Scope, Statistic
from daskmetrics._sources.inputs import FEATURES
from daskmetrics._sources.values import feature_type
from daskmetrics._stats.block import Block
from daskmetrics._stats.silhouettes import RowScores

if TYPE_CHECKING:
    from daskmetrics._sources.zarr_output import RowOutput


@dataclass(frozen=True)
class _Rows:
    n: int
    dtype: np.dtype[Any]
    output: "RowOutput | None"

    def prepare(self, block_rows: int) -> None:
        if self.output:
            self.output.create(self.n, block_rows, self.dtype)

    def take(self, block: Block, scores: RowScores) -> Array:
        values = block.spread_out(scores.values.astype(self.dtype, copy=False), np.nan)
        if self.output is None:
            return values
        self.output.write(block.start, values)
        return np.empty(0)

    def merge(self, parts: Sequence[Array]) -> Array:
        return np.concatenate(parts)


def _row_values(output: "RowOutput | None", scope: Scope) -> Recipe[Array]:
    census = yield from CENSUS
    X = scope.inputs.sources[FEATURES]
    rows = _Rows(X.shape[0], feature_type(X.dtype), output)
    values: Array = yield from score_all(scope, census, rows)
    return values


def row_values(output: "RowOutput | None" = None) -> Statistic[Array]:
    """The values, with NaN for rows that are left out. Empty if they go to `output`."""
    return Statistic("ROW_VALUES", partial(_row_values, output))
