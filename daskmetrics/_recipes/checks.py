"""Faults in the data that stop the work, and oddities that deserve a warning."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from daskmetrics._engine.run import Runner
from daskmetrics._recipes.absent import AbsentChunks
from daskmetrics._recipes.alignment import check_same_records
from daskmetrics._recipes.means import GAPPED_MOMENTS, MOMENTS, UNIT_MOMENTS
from daskmetrics._recipes.statistic import Statistic
from daskmetrics._recipes.tables import CELLS, TABLE_FOR_USER
from daskmetrics._sources.inputs import titled
from daskmetrics._stats.block import BATCH, BY
from daskmetrics._stats.labels import is_text, locate
from daskmetrics._stats.moments import Moments
from daskmetrics._stats.table import Table
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError

_MOST_LABELS_PER_ROW = 10


class Checks:
    def __init__(self, runner: Runner, strict: bool, allow_absent: Collection[str]) -> None:
        self._runner, self._inputs = runner, runner.inputs
        self.absent = AbsentChunks(runner, strict, allow_absent)

    def before(self) -> None:
        if not self._inputs.join and not self._inputs.by_position:
            check_same_records(self._inputs, self._runner.serve_on)
        self.absent.before()

    def after_pass(self) -> None:
        """So that a fault in the data stops the work before the next pass."""
        self.absent.after_pass()
        for key, omissions in self._runner.omissions.items():
            view = self._runner.inputs.view(key)
            counts = dict(zip((view.true, view.pred, BY, BATCH), omissions.missing, strict=True))
            if any(counts.values()) and self._runner.inputs.row_filter.missing != "drop":
                found = [
                    f"{self._title(side)} has {count:,} missing "
                    + ("label" if count == 1 else "labels")
                    for side, count in counts.items()
                    if count
                ]
                raise InputError(
                    f"{' and '.join(found)} (NaN, None, masked or empty), from row "
                    f"{omissions.first_missing:,} on. Fill them in, or leave those rows out with "
                    "evaluate(missing='drop') or --missing drop."
                    + " With 'singleton', each is a cluster of its own."
                    * any(omissions.missing[:2])
                )

    def after_all(self) -> None:
        found = {text for each in self._runner.omissions.values() for text in each.texts_found}
        if unknown := [t for t in self._inputs.row_filter.listed_text if t not in found]:
            warn(f"No row has the label {unknown[0]!r}, so none was set apart. Check its spelling.")

    def after_clustering(self, key: str, found: Mapping[Statistic[Any], Any]) -> None:
        table = found.get(CELLS) or found.get(TABLE_FOR_USER)
        moments = found.get(MOMENTS) or found.get(UNIT_MOMENTS) or found.get(GAPPED_MOMENTS)
        key, true, *_ = self._inputs.view(key)
        vocabularies = {key: moments.labels} if isinstance(moments, Moments) else {}
        if isinstance(table, Table):
            vocabularies = {true: table.true_labels, key: table.pred_labels}
            self._doubt_image(table)
        for side, labels in vocabularies.items():
            if is_text(labels) and locate(np.array([""], object), labels)[0] >= 0:
                warn(
                    f"{self._title(side)} holds empty text, which is scored as a label. Some "
                    "writers store missing labels so. To leave those rows out, ignore the label ''."
                )

    def after_dropping(
        self, key: str, found: Mapping[Statistic[Any], Any], n_removed: int, n_rows: int
    ) -> None:
        omissions = self._runner.omissions.get(key)
        unlabelled = n_removed + (omissions.missing[0] if omissions else 0)
        if 0 < n_rows < unlabelled and (CELLS in found or TABLE_FOR_USER in found):
            warn(
                f"{unlabelled:,} rows were left out for want of a true label, and {n_rows:,} are "
                "scored. That hides every merge with such a row, so precision is overstated. If "
                "the truth labels a sample of whole classes, pass truth_sample (--truth-sample)."
            )

    def _title(self, key: str) -> str:
        return titled(key, self._inputs.sources[key])

    def _doubt_image(self, table: Table) -> None:
        """Labels with two axes are scored as an image, but may be something else."""
        if len(shape := self._inputs.shape) != 2 or BY in self._inputs.sources:
            return
        (height, width), binary = shape, table.shape == (2, 2)
        if binary and height > width and table.true_sizes()[1] == table.pred_sizes()[1] == height:
            kind, cure = "one-hot", "If they are one-hot, pass labels.argmax(axis=1)."
        elif min(table.shape) > 0.8 * height * width:
            kind, cure = "like lists of each cluster's members", "Pass each row's cluster instead."
        elif width <= _MOST_LABELS_PER_ROW and height > 2 * width:
            kind, cure = "like several labels per row", "Pass one label per row."
        else:
            return
        warn(f"The labels look {kind}, but each of their cells is scored as a row. {cure}")
