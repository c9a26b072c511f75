"""Each row's results beside its id, written by the task that scores it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.features import are_zero, slabs, squared_norms, unit_rows
from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import IDS
from daskmetrics._engine.passes.base import concatenate
from daskmetrics._engine.statistic import Recipe, Scope, Unforeseen
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.silhouette.routes import CENSUS, Collector, moments_for
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._io.row_files import Part, RowFiles
from daskmetrics._kernels import Array

_TO_CENTRE = "centre_distance"


@dataclass(frozen=True)
class RowTable:
    files: RowFiles
    has_silhouettes: bool
    further: Mapping[str, Array]
    """Columns that have a value for every row of the input."""

    def write(self, block: Block, results: tuple[Array, Labels] | None = None) -> list[Part]:
        """`results` has each row's silhouette and nearest other cluster, if those are defined."""
        if not (n := len(block.pred.keys)):
            return []
        pred, positions, unknown = block.pred, block.all_positions(), np.full(n, np.nan)
        columns = {
            "id" if IDS in block.columns else "row": block.columns.get(IDS) or Labels(positions),
            "cluster": replace(pred, missing=pred.gaps | pred.isin(reserved.FOR_MISSING)),
        }
        if self.has_silhouettes:
            values, nearest = results or (
                unknown,
                Labels(np.zeros(n, np.int32), None, np.ones(n, bool)),
            )
            columns |= {"silhouette": Labels(values), "nearest_cluster": nearest}
            columns[_TO_CENTRE] = block.columns.get(_TO_CENTRE) or Labels(unknown)
        columns |= {name: Labels(own[positions]) for name, own in self.further.items()}
        return [self.files.write(block.start, columns)]


def row_table(scope: Scope, files: RowFiles, has_silhouettes: bool) -> Recipe[RowTable]:
    further: dict[str, Array] = {}
    for statistic in scope.options.row_statistics:
        try:
            further |= (yield from statistic).row_columns(scope.inputs.shape[0])
        except Unforeseen:
            raise
        except Degenerate:  # the report says why
            continue
    return RowTable(files, has_silhouettes, further)


def _to_centres(moments: Moments, block: Block) -> Array:
    """The Euclidean distance to the cluster's mean or, for unit rows, the cosine distance."""
    X, own = block.X, block.codes(moments.labels)
    squares = np.empty(len(own))
    for slab in slabs(len(own), moments.d):
        rows = unit_rows(X[slab]) if moments.are_of_unit_rows else X[slab]
        places = np.arange(slab.stop - slab.start, dtype=np.int32)
        squares[slab] = moments.squares_to_means(rows, places, own[slab])
    if not moments.are_of_unit_rows:
        return np.sqrt(squares)
    # With r for the mean's length, |u − mean|² = (1 − r)² + 2r(1 − cos).
    lengths = np.sqrt(squared_norms(moments.centres))[own]
    has_angle = (lengths > 0) & ~are_zero(X)
    gaps = np.divide(squares - (1 - lengths) ** 2, 2 * lengths, np.ones(len(own)), where=has_angle)
    return np.asarray(gaps.clip(0, 2))


@dataclass(frozen=True)
class _Writing(Collector):
    table: RowTable
    labels: Array
    are_unnamed: Array
    """Which clusters are singletons, whose labels are our own."""
    moments: Moments | None
    other: Collector | None
    """What else becomes of the scores."""
    writes = True

    @property
    def keeps_rows(self) -> bool:  # type: ignore[override]
        return self.other is None

    def noted(self, block: Block) -> Block:
        if self.moments is None:
            return block
        distances = Labels(block.spread_out(_to_centres(self.moments, block), np.nan))
        return replace(block, columns={**block.columns, _TO_CENTRE: distances})

    def take(self, block: Block, scores: RowScores) -> tuple[Any, list[Part]]:
        values, nearest = (
            block.spread_out(scores.values, np.nan),
            block.spread_out(scores.nearest, -1),
        )
        if (noise := block.noise_rows[1]) is not None:
            values = np.where(noise, 0.0, values)
        unknown = np.append(self.are_unnamed, True)[nearest]
        parts = self.table.write(block, (values, Labels(nearest, self.labels, unknown)))
        return self.other and self.other.take(block, scores), parts

    def merge(self, parts: Sequence[tuple[Any, list[Part]]]) -> tuple[Any, list[Part]]:
        found, written = zip(*parts, strict=True)
        return self.other and self.other.merge(found), concatenate(written)


def writing(scope: Scope, files: RowFiles, other: Collector | None) -> Recipe[Collector]:
    """The collector's value is that of `other`, and the parts that were written."""
    labels, distance = (yield from CENSUS).labels, scope.options.distance
    moments = None if distance.is_matrix else (yield from moments_for(distance))
    if moments and (not moments.are_of_numbers or np.isnan(moments.scatters).any()):
        moments = None
    table = yield from row_table(scope, files, has_silhouettes=True)
    return _Writing(
        table, labels, reserved.are_of_rows(labels, scope.inputs.shape[0]), moments, other
    )
