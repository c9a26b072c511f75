"""Every row's silhouette in input order, in memory or written to Zarr by the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.labels import is_text
from daskmetrics._core.reserved import are_of_rows
from daskmetrics._core.schema import FEATURES
from daskmetrics._engine.statistic import Recipe, Scope, Statistic
from daskmetrics._geometry.silhouette.routes import CENSUS, Collector
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._geometry.silhouette.row_table import writing
from daskmetrics._geometry.silhouette.statistics import score_all
from daskmetrics._io.row_files import Part, RowFiles
from daskmetrics._io.values import feature_type
from daskmetrics._kernels import Array

if TYPE_CHECKING:
    from daskmetrics._io.zarr.output import RowOutput

_FEWEST_CHUNK_ROWS = 2**16

Run = tuple[int, Array]
"""The values of consecutive rows, after the number of the first."""


@dataclass(frozen=True)
class _Column:
    """The rows' values or, if it has labels, their nearest clusters."""

    n: int
    dtype: np.dtype[Any]
    output: "RowOutput | None"
    labels: Array | None

    def take(self, block: Block, scores: RowScores) -> list[Run]:
        if self.labels is None:
            values = block.spread_out(scores.values.astype(self.dtype, copy=False), np.nan)
        else:
            values = block.spread_out(scores.nearest, -1)
        return self._unwritten((block.start, values))

    def shown(self, values: Array) -> Array:
        return values if self.labels is None else self.labels[values]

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
        self.output.write(start + first, self.shown(values[first:last]))
        rests = (start, values[:first].copy()), (start + last, values[last:].copy())
        return [rest for rest in rests if len(rest[1])]


@dataclass(frozen=True)
class _Columns(Collector):
    columns: Sequence[_Column]
    keeps_rows = True

    def take(self, block: Block, scores: RowScores) -> list[list[Run]]:
        return [column.take(block, scores) for column in self.columns]

    def merge(self, parts: Sequence[list[list[Run]]]) -> list[list[Run]]:
        return [column.merge([p[i] for p in parts]) for i, column in enumerate(self.columns)]


def _chunk_rows(n: int) -> int:
    return min(n, max(_FEWEST_CHUNK_ROWS, min(2**20, n // 256)))


def _with_blank(labels: Array) -> Array:
    """Appends the label that stands for a row that is left out."""
    if labels.dtype == object:
        return np.array([*labels, "" if is_text(labels) else -1], object)
    return np.append(labels, np.array(-1).astype(np.uint64 if labels.dtype.kind == "u" else int))


def _row_values(outputs: Sequence["RowOutput | None"], scope: Scope) -> Recipe[list[Array]]:
    census = yield from CENSUS
    X, labels = scope.inputs.sources[FEATURES], _with_blank(census.labels)
    if scope.inputs.row_filter.singletons_pred:
        labels[are_of_rows(labels, X.shape[0])] = labels[-1]
    columns = [_Column(X.shape[0], feature_type(X.dtype), outputs[0], labels=None)]
    if len(outputs) > 1:
        columns.append(_Column(X.shape[0], labels.dtype, outputs[1], labels=labels))
    for column in columns:
        if column.output:
            column.output.create(column.n, _chunk_rows(column.n), column.dtype)
    unwritten, _ = yield from score_all(scope, _Columns(columns))
    return [
        column.shown(runs[0][1]) if runs else np.empty(0)
        for column, runs in zip(columns, unwritten, strict=True)
    ]


def row_values(outputs: Sequence["RowOutput | None"] = (None,)) -> Statistic[list[Array]]:
    """Gives the values and, with a second output, the nearest clusters.

    An array that was written to its output comes back empty.
    """
    return Statistic("ROW_VALUES", partial(_row_values, outputs))


def _row_table(files: RowFiles, scope: Scope) -> Recipe[list[Part]]:
    (_, parts), _ = yield from score_all(scope, (yield from writing(scope, files, None)))
    found: list[Part] = parts
    return found


def row_table(files: RowFiles) -> Statistic[list[Part]]:
    """It writes each row's results as Parquet, and gives the parts."""
    return Statistic("ROW_TABLE", partial(_row_table, files))
