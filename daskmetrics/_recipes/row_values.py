"""Every row's silhouette in input order, in memory or written to Zarr by the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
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

_FEWEST_CHUNK_ROWS = 2**16

Run = tuple[int, Array]
"""The values of consecutive rows, after the number of the first."""


@dataclass(frozen=True)
class _Rows:
    dtype: np.dtype[Any]
    output: "RowOutput | None"
    n: int

    def take(self, block: Block, scores: RowScores) -> list[Run]:
        values = block.spread_out(scores.values.astype(self.dtype, copy=False), np.nan)
        return self._unwritten((block.start, values))

    def merge(self, parts: Sequence[list[Run]]) -> list[Run]:
        groups: list[list[Run]] = []
        for start, values in chain(*parts):
            if not groups or groups[-1][-1][0] + len(groups[-1][-1][1]) != start:
                groups.append([])
            groups[-1].append((start, values))
        joined = ((group[0][0], np.concatenate([v for _, v in group])) for group in groups)
        return [rest for run in joined for rest in self._unwritten(run)]

    def _unwritten(self, run: Run) -> list[Run]:
        """Writes the chunks that a run fills, so no two tasks share one. The rest merges on."""
        (start, values), size = run, _chunk_rows(self.n)
        first, stop = -start % size, start + len(values)
        last = len(values) if stop == self.n else len(values) - stop % size
        if self.output is None or first >= last:
            return [run]
        self.output.write(start + first, values[first:last])
        rests = (start, values[:first].copy()), (start + last, values[last:].copy())
        return [rest for rest in rests if len(rest[1])]


def _chunk_rows(n: int) -> int:
    return min(n, max(_FEWEST_CHUNK_ROWS, min(2**20, n // 256)))


def _row_values(output: "RowOutput | None", scope: Scope) -> Recipe[Array]:
    census = yield from CENSUS
    X = scope.inputs.sources[FEATURES]
    rows = _Rows(feature_type(X.dtype), output, X.shape[0])
    if output:
        output.create(rows.n, _chunk_rows(rows.n), rows.dtype)
    unwritten: list[Run] = yield from score_all(scope, census, rows)
    return unwritten[0][1] if unwritten else np.empty(0)


def row_values(output: "RowOutput | None" = None) -> Statistic[Array]:
    """The values, with NaN for rows that are left out. Empty if they go to `output`."""
    return Statistic("ROW_VALUES", partial(_row_values, output))
