"""The matched objects of a table that is whole or split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.table import Table
from daskmetrics._engine.statistic import (
    Recipe,
    Scope,
    StartEarly,
    Work,
    run,
    statistic,
    statistic_of_ignored_too,
)
from daskmetrics._objects.matching import Extent, Objects
from daskmetrics._rows.filtering import Listed, parse_labels, without
from daskmetrics._rows.restarting import among_given, restarted
from daskmetrics._tables.sharding import Oversized
from daskmetrics._tables.statistics import CELLS, counting, sharding


def _restarts(scope: Scope) -> bool:
    return scope.inputs.objects_restart and scope.view.group is None


def _with_ignored(restart: bool, block: Block) -> Block:
    block = (block.as_given or block).with_ignored()
    return restarted(block) if restart else block


@statistic
def OBJECT_CELLS(scope: Scope) -> Recipe[Table | Oversized]:
    """With the ignored rows, since an object may lie partly on background or on void."""
    inputs = scope.inputs
    yield StartEarly(CELLS)  # for the listings
    if not inputs.row_filter.drops_rows and inputs.restart == inputs.objects_restart:
        return (yield from CELLS)
    cells: Table | Oversized = yield from run(
        counting(scope, view=partial(_with_ignored, _restarts(scope)))
    )
    return cells


@dataclass(frozen=True)
class _Side:
    """How to find one labeling's objects, in a table whose rows are its labels."""

    no_objects: Listed
    void: Listed
    """The other labeling's labels whose rows count for no object."""
    restart: bool
    least_iou: float

    def extent(self, table: Table) -> Extent:
        def marked(labels: Listed) -> Any:
            return among_given(table.true_labels, labels, self.restart)

        sizes, is_object = table.true_sizes(), ~marked(self.no_objects)
        return Extent.of(
            table,
            is_object,
            among_given(table.pred_labels, self.void, self.restart),
            self.least_iou,
            has_singletons=bool((table.singles()[0] & is_object).any()),
            n_zero=int(sizes[marked((0, "0"))].sum()),
            n_minus_one=int(sizes[marked((-1, "-1"))].sum()),
        )


@statistic_of_ignored_too
def OBJECTS(
    scope: Scope, iou: float | Sequence[float] = 0.5, background: Any = None
) -> Recipe[Objects]:
    ious, rules, restart = np.ravel(iou).astype(float).tolist(), scope.rules, _restarts(scope)
    blank = parse_labels(0 if background is None else background, "background")
    true_void, pred_void = without(rules.ignore_true, blank), without(rules.ignore_pred, blank)
    true_void += without(reserved.FOR_MISSING, rules.singletons_true)
    true_side = _Side(blank + true_void, pred_void, restart, min(ious))
    pred_side = _Side(blank + pred_void, true_void, restart, np.inf)
    cells = yield from OBJECT_CELLS
    if isinstance(cells, Table):
        true, pred = true_side.extent(cells), pred_side.extent(cells.transposed())
    else:
        sides = (True, true_side, cells.heavy_true), (False, pred_side, cells.heavy_pred)
        true, pred = yield Work(
            [
                sharding(
                    scope,
                    cells.n_cells,
                    by_true,
                    side.extent,
                    Extent.merge,
                    partial(_with_ignored, restart),
                    heavy[among_given(heavy, side.no_objects, restart)],  # objects must stay whole
                )
                for by_true, side, heavy in sides
            ]
        )
    if true.has_singletons or pred.has_singletons:
        raise Unavailable("single rows are no objects. List such labels as background")
    return Objects.of(true, pred, ious, background_is_given=background is not None)
