"""The matched objects of a table that is whole or split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.table import Table
from daskmetrics._engine.statistic import (
    Recipe,
    Scope,
    StartEarly,
    statistic_of_ignored_too,
)
from daskmetrics._objects.matching import Extent, Objects
from daskmetrics._rows.label_lists import Listed, parse_labels, without
from daskmetrics._rows.restarting import among_given
from daskmetrics._tables.counts import ByLabel
from daskmetrics._tables.statistics import (
    COUNTS_WITH_IGNORED,
    SUMMARY_IF_FREE,
    with_ignored,
)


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

        sizes, is_object = table.unweighted().true_sizes(), ~marked(self.no_objects)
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
    ious, rules, restart = (
        np.ravel(iou).astype(float).tolist(),
        scope.rules,
        scope.inputs.objects_restart,
    )
    blank = parse_labels(0 if background is None else background, "background")
    true_void, pred_void = without(rules.ignore_true, blank), without(rules.ignore_pred, blank)
    true_void += without(reserved.FOR_MISSING, rules.singletons_true)
    true_side = _Side(blank + true_void, pred_void, restart, min(ious))
    pred_side = _Side(blank + pred_void, true_void, restart, np.inf)
    works = [
        ByLabel(
            by_true=by_true,
            summarise=side.extent,
            merge=Extent.merge,
            choice=partial(with_ignored, restart),
            may_spread=partial(among_given, labels=side.no_objects, restart=restart),
        )
        for by_true, side in ((True, true_side), (False, pred_side))
    ]
    yield StartEarly(SUMMARY_IF_FREE)  # for the listings
    true, pred = yield from (yield from COUNTS_WITH_IGNORED).by_label(scope, works)
    if true.has_singletons or pred.has_singletons:
        raise Unavailable("single rows are no objects. List such labels as background")
    return Objects.of(true, pred, ious, blank, background_is_given=background is not None)
