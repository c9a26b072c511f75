"""The objects of two segmentations, matched one to one by their intersection over union."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from daskmetrics._core.columns import Column, Columns, Describes
from daskmetrics._core.labels import Vocabulary, in_order, locate, union
from daskmetrics._core.table import Table, merge_tables, total_by
from daskmetrics._kernels import Array

_SLACK = 1 - 1e-9  # so that 0.1 * 7 means 0.7

MATCH = Column(
    name="match",
    kind="label or none",
    meaning="The true object that it matches.",
    meaning_for_classes="The predicted object that it matches.",
)
IOU = Column(
    name="iou", kind="number", meaning="The overlap with its match, as intersection over union."
)
OUTCOME = Column(
    name="outcome",
    kind="label or none",
    meaning="Matched, missed (only in the truth) or invented (only in the prediction).",
)


class Outcomes(NamedTuple):
    matched: int
    invented: int
    missed: int
    iou_sum: float


@dataclass(frozen=True)
class Extent:
    """The objects of one side, and those of their cells that are large enough to be a match."""

    labels: Vocabulary
    sizes: Array
    """They leave out the rows that lie on the other side's void."""
    void_sizes: Array
    cells: Table
    has_singletons: bool
    n_zero: int
    n_minus_one: int
    """The rows with the label 0, and with -1. Either may be meant as background."""

    @classmethod
    def of(cls, table: Table, is_object: Array, is_void: Array, iou: float, **facts: Any) -> Self:
        """The table has all the cells of its rows, and some of its columns are void."""
        rows, on_void = table.rows, is_void[table.columns]
        void_sizes = total_by(rows[on_void], table.counts[on_void], table.shape[0])
        sizes = total_by(rows[~on_void], table.counts[~on_void], table.shape[0])
        is_object = is_object & (sizes > 0)
        large = (table.counts / np.where(sizes > 0, sizes, 1)[rows] >= iou * _SLACK) & is_object[
            rows
        ]
        labels, cells = table.true_labels[is_object], table.select(large & ~on_void)[0]
        return cls(labels, sizes[is_object], void_sizes[is_object], cells, **facts)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        labels, places = union([part.labels for part in parts])
        order = np.argsort(np.concatenate(places))
        return cls(
            labels,
            np.concatenate([part.sizes for part in parts])[order],
            np.concatenate([part.void_sizes for part in parts])[order],
            merge_tables([part.cells for part in parts]),
            any(part.has_singletons for part in parts),
            sum(part.n_zero for part in parts),
            sum(part.n_minus_one for part in parts),
        )


@dataclass(frozen=True)
class Pairs:
    """Places among the true and the predicted objects."""

    true: Array
    pred: Array
    ious: Array

    def best(self, iou: float) -> "Pairs":
        """Picks the most pairs that share no object. The greatest sum of IoUs breaks ties."""
        chosen = np.flatnonzero(self.ious >= iou * _SLACK)
        true, pred = self.true[chosen], self.pred[chosen]
        contested = (np.bincount(true)[true] > 1) | (np.bincount(pred)[pred] > 1)
        if contested.any():
            rivals = chosen[contested]
            rivals = rivals[np.lexsort((self.pred[rivals], self.true[rivals]))]
            rows, columns = (
                np.unique(s[rivals], return_inverse=True) for s in (self.true, self.pred)
            )
            table = Table(rows[0], columns[0], rows[1] << 32 | columns[1], rivals)
            won = table.best_matching(len(rivals) + self.ious[rivals])
            chosen = np.append(chosen[~contested], rivals[won])
        return Pairs(self.true[chosen], self.pred[chosen], self.ious[chosen])


@dataclass(frozen=True)
class Objects(Describes):
    labels: tuple[Vocabulary, Vocabulary]
    sizes: tuple[Array, Array]
    thresholds: tuple[float, ...]
    matches: Pairs
    """They are those at the first threshold."""
    counts: tuple[Outcomes, ...]
    mostly_void: Array
    """The predicted objects that are not called invented, since nobody knows what is there."""
    doubtful_backgrounds: tuple[tuple[int, int], ...]
    """If no background was named: for each side, the rows with the label 0 and with -1."""
    background: tuple[Any, ...]

    @classmethod
    def of(
        cls,
        true: Extent,
        pred: Extent,
        ious: Sequence[float],
        background: tuple[Any, ...],
        background_is_given: bool,
    ) -> Self:
        cells, mostly_void = true.cells, pred.void_sizes > pred.sizes
        columns = locate(cells.pred_labels, pred.labels)[cells.columns]
        rows = locate(cells.true_labels, true.labels)[cells.rows][columns >= 0]
        shared, columns = cells.counts[columns >= 0], columns[columns >= 0]
        pairs = Pairs(rows, columns, shared / (true.sizes[rows] + pred.sizes[columns] - shared))
        found = [pairs.best(iou) for iou in ious]
        counts = tuple(
            Outcomes(
                matched=len(own.ious),
                invented=int(np.count_nonzero(~mostly_void) - (~mostly_void[own.pred]).sum()),
                missed=len(true.labels) - len(own.ious),
                iou_sum=float(own.ious.sum()),
            )
            for own in found
        )
        sides = () if background_is_given else (true, pred)
        return cls(
            labels=(true.labels, pred.labels),
            sizes=(true.sizes, pred.sizes),
            thresholds=tuple(ious),
            matches=found[0],
            counts=counts,
            mostly_void=mostly_void,
            doubtful_backgrounds=tuple((side.n_zero, side.n_minus_one) for side in sides),
            background=background,
        )

    def report_fields(self, n_rows: int) -> dict[str, Any]:
        counts = {"objects": len(self.sizes[0]), "missed": self.counts[0].missed}
        counts["invented"] = self.counts[0].invented
        return {"n_clusters": len(self.sizes[1]), "object_counts": counts}

    def unmatched(self) -> tuple[Vocabulary, Vocabulary]:
        """The labels of the missed objects, and those of the invented ones."""
        missed, invented = np.ones(len(self.sizes[0]), bool), ~self.mostly_void
        missed[self.matches.true] = invented[self.matches.pred] = False
        return self.labels[0][missed], self.labels[1][invented]

    def _columns(self, side: int) -> Columns:
        places, k = (self.matches.true, self.matches.pred), len(self.sizes[side])
        others, codes = in_order(self.labels[1 - side], places[1 - side])
        match, ious = np.full(k, None, object), np.full(k, np.nan)
        match[places[side]], ious[places[side]] = others[codes].tolist(), self.matches.ious
        return Columns(self.labels[side], self.sizes[side], {MATCH: match, IOU: ious})

    def class_columns(self) -> Columns:
        return self._columns(0)

    def cluster_columns(self) -> Columns:
        return self._columns(1)

    def listed(self) -> dict[str, Array]:
        """A row for each true object, and then for each that was invented."""
        true, pred = self.class_columns(), self.cluster_columns()
        invented = np.flatnonzero(np.isnan(pred.values[IOU]) & ~self.mostly_void)
        names = [
            np.array(labels.tolist(), object) for labels in (true.labels, pred.labels[invented])
        ]
        first, second = map(np.argsort, names)
        ious, n = true.values[IOU][first], len(invented)
        outcomes = np.append(np.where(np.isnan(ious), "missed", "matched"), ["invented"] * n)
        return {
            "outcome": outcomes.astype(object),
            "class": np.append(names[0][first], np.full(n, None)),
            "cluster": np.append(true.values[MATCH][first], names[1][second]),
            "size": np.append(true.sizes[first], pred.sizes[invented][second]),
            "iou": np.append(ious, np.full(n, np.nan)),
        }
