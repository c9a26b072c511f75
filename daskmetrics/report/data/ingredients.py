"""The JSON of what a small group's details are made from: its table, and what its features tell.

It is many times quicker to write than the details themselves, and shorter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskmetrics._core.columns import SIZE, Columns, Coverage, Describes
from daskmetrics._core.labels import encode, vocabulary
from daskmetrics._core.table import Table, pack
from daskmetrics._geometry.silhouette.silhouettes import Silhouettes
from daskmetrics._kernels import Array
from daskmetrics._objects.matching import Objects
from daskmetrics._tables.layer_summaries import Layer
from daskmetrics._tables.summaries import Matched, WholeSummary
from daskmetrics.report.data import formats
from daskmetrics.report.data.details import Details, Histograms, histograms_of, worst_rows_of
from daskmetrics.report.data.listing import Listing, Side, column_named, restored

_MOST_ROWS = 1000
"""With more cells or clusters than this, listings of the worst ones are shorter."""


def dump(described: Sequence[Describes], pred: Side) -> str | None:
    """None if the group is not small, or has details of another kind."""
    saved: dict[str, Any] = {"cells": None}
    for value in described:
        if isinstance(value, Layer | WholeSummary):
            whole, cells, counts = value.cells()
            if len(counts) > _MOST_ROWS or whole.makeup is not None:
                return None
            saved["cells"] = _cells(whole, cells, counts)
        elif isinstance(value, Matched | Objects):
            return None
        elif columns := value.cluster_columns():
            if len(columns.sizes) > _MOST_ROWS:
                return None
            saved.setdefault("columns", []).append(_columns(columns))
        if isinstance(value, Silhouettes) and "worst_rows" not in saved:
            histograms, worst = histograms_of(value, pred), worst_rows_of(value, pred)
            saved["histograms"] = histograms and vars(histograms)
            saved["worst_rows"] = {"total": worst.total, "columns": worst.rows(slice(None))}
    try:
        return formats.encode(saved)
    except ValueError:  # strict JSON has no infinity
        return None


def _cells(whole: Table, cells: Array, counts: Array) -> dict[str, Any]:
    saved = {
        "class": whole.true_labels[cells >> 32].tolist(),
        "cluster": whole.pred_labels[cells & 0xFFFFFFFF].tolist(),
        "count": counts.tolist(),
    }
    return saved | {"singletons": whole.singletons} if any(whole.singletons) else saved


def _columns(columns: Columns) -> dict[str, Any]:
    values = {column.name: own for column, own in columns.values.items()}
    return {
        "cluster": columns.labels.tolist(),
        "size": columns.sizes.tolist(),
        "values": Listing(values, len(columns.sizes)).rows(slice(None)),
        "coverage": columns.coverage.name.lower(),
    }


@dataclass(frozen=True)
class _Given(Describes):
    columns: Columns

    def cluster_columns(self) -> Columns:
        return self.columns


def details_from(saved: dict[str, Any], true: Side, pred: Side) -> Details:
    """It takes what `dump` wrote, or else what `Details.to_dict` gave."""
    if "cells" not in saved:
        return Details.from_dict(saved)
    described: list[Describes] = [WholeSummary(_table(saved["cells"]))] if saved["cells"] else []
    described += [_Given(_restored_columns(own)) for own in saved.get("columns", ())]
    details = Details.of(described, true, pred)
    if not details.clusters or "worst_rows" not in saved:
        return details
    return replace(
        details,
        histograms=saved["histograms"] and Histograms(**saved["histograms"]),
        worst_rows=Listing.from_dict(saved["worst_rows"]),
    )


def _table(saved: dict[str, Any]) -> Table:
    (true, rows), (pred, columns) = (encode(vocabulary(saved[k])) for k in ("class", "cluster"))
    order = np.argsort(cells := pack(rows, columns))
    of_true, of_pred = map(tuple, saved.get("singletons", ((), ())))
    return Table(true, pred, cells[order], np.array(saved["count"])[order], (of_true, of_pred))


def _restored_columns(saved: dict[str, Any]) -> Columns:
    values = {column_named(name): own for name, own in saved["values"].items()}
    return Columns(
        vocabulary(saved["cluster"]),
        restored(SIZE, saved["size"]),
        {column: restored(column, own) for column, own in values.items()},
        Coverage[saved["coverage"].upper()],
    )
