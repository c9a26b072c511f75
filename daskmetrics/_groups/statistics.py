"""Statistics of each group of `by`.

They come from one table with a layer for each group, if that tells all. Otherwise the groups are
scored as parts of the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import Block
from daskmetrics._core.columns import Describes
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import BY, FEATURES
from daskmetrics._core.table import Table, merge_tables, tabulate, total_by
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import (
    Found,
    Recipe,
    Scope,
    StartEarly,
    Statistic,
    run,
    statistic,
)
from daskmetrics._groups.gathered import Gathered
from daskmetrics._groups.gathering import guess_sizes
from daskmetrics._groups.parts import Division, InTask, score_parts
from daskmetrics._kernels import Array
from daskmetrics._rows.inputs import Inputs
from daskmetrics._tables.counts import Whole
from daskmetrics._tables.deriving import derive
from daskmetrics._tables.group_tables import GroupTables
from daskmetrics._tables.statistics import (
    BY_FOLD,
    BY_GROUP,
    COUNTS,
    COUNTS_WITH_IGNORED,
    counts_by_group,
    layering,
)
from daskmetrics.errors import InputError, LimitError

MAX_GROUPS = 10**6
_FOR_INTERVALS = COUNTS.name, BY_FOLD.name


# What became of a row, as the bits of a number.
_SCORED, _UNIGNORED, _TRUE_NOISE, _PRED_NOISE = 1, 2, 4, 8


def _tally(block: Block) -> Table:
    groups = block.columns[BY]
    fates = np.zeros(len(groups.keys), np.uint8)
    for bit, rows in ((_SCORED, block.keep), (_UNIGNORED, block.keep_unignored)):
        fates |= bit if rows is None else bit * rows.view(np.uint8)
    for bit, rows in zip((_TRUE_NOISE, _PRED_NOISE), block.noise_rows, strict=True):
        if rows is not None:
            fates |= bit * rows.view(np.uint8)
    table = tabulate(groups, Labels(fates), None if groups.missing is None else ~groups.missing)
    _check_count(table.shape[0])
    return table


def _check_count(n_groups: int) -> None:
    if n_groups > MAX_GROUPS:
        raise LimitError(f"by has over {MAX_GROUPS:,} groups. Check that it is no column of ids.")


def _merge(parts: Sequence[Table]) -> Table:
    _check_count((table := merge_tables(parts)).shape[0])
    return table


@statistic
def GROUP_SIZES(scope: Scope) -> Recipe[Table]:
    """Its rows are the groups, and its columns what became of a row."""
    reduction = Reduction(
        stage="groups", leaf=_tally, merge=_merge, features=FEATURES in scope.inputs.sources
    )
    table: Table = yield from run(reduction, partial(guess_sizes, scope))
    return table.in_order()


def _rows_with(tallies: Table, bit: int) -> Array:
    """For each group, how many rows had that fate."""
    chosen = (tallies.pred_labels[tallies.columns] & bit) > 0
    return total_by(tallies.rows[chosen], tallies.counts[chosen], tallies.shape[0])


def _with_ignored(block: Block) -> GroupTables:
    return GroupTables.of(False, (block.as_given or block).with_ignored())


@statistic
def BY_GROUP_WITH_IGNORED(scope: Scope) -> Recipe[GroupTables]:
    if not scope.inputs.row_filter.drops_rows:
        return (yield from BY_GROUP)
    tables: GroupTables = yield from layering(scope, _with_ignored, GroupTables.merge)
    return tables


def groups_of(statistics: Sequence[Statistic[Any]]) -> Statistic[dict[Any, Findings]]:
    return Statistic("GROUPS", partial(_groups, list(statistics)))


def _groups(statistics: list[Statistic[Any]], scope: Scope) -> Recipe[dict[Any, Findings]]:
    found, drops_rows = dict[Any, Findings](), scope.inputs.row_filter.drops_rows
    reads_ignored = any(statistic.reads_ignored for statistic in statistics)
    if counts_by_group(scope.inputs):
        if drops_rows:
            yield StartEarly(GROUP_SIZES)
        found = yield from _from_tables(scope, statistics, reads_ignored)
        if found and not drops_rows:
            return {label: found[label] for label in sorted(found)}
    tallies = yield from GROUP_SIZES
    labels = tallies.true_labels.tolist()
    if not found:
        sizes = _rows_with(tallies, _UNIGNORED if reads_ignored and drops_rows else _SCORED)
        rules = replace(scope.rules, digests=False)
        if not reads_ignored:
            rules = replace(rules, missing="raise", ignore_true=(), ignore_pred=())
        task = InTask(resources=scope.resources, rules=rules, options=scope.options)
        scope.note(
            "Groups are taken to be small. Large ones share further passes like those above."
        )
        parts = yield from score_parts(
            scope, _ByGroup(reads_ignored), tallies.true_labels, sizes, statistics, task
        )
        found = {labels[place]: Findings(values, 0) for place, values in parts.items()}
    nothing, totals = Findings({}, 0), tallies.true_sizes().tolist()
    counts = (_rows_with(tallies, bit).tolist() for bit in (_SCORED, _TRUE_NOISE, _PRED_NOISE))
    return {
        label: replace(found.get(label, nothing), n_rows=n, n_dropped=total - n, n_noise=n_noise)
        for label, total, n, *n_noise in zip(labels, totals, *counts, strict=True)
    }


def _from_tables(
    scope: Scope, statistics: list[Statistic[Any]], reads_ignored: bool
) -> Recipe[dict[Any, Findings]]:
    """It gives nothing if the groups' tables have too many cells between them."""
    yield StartEarly(BY_GROUP)
    wider = yield from (BY_GROUP_WITH_IGNORED if reads_ignored else BY_GROUP)
    scored = yield from BY_GROUP
    if scored.layers.split is None or wider.layers.split is None:
        return {}
    _check_count(len(wider.layers.split.true_labels if wider.groups is None else wider.groups))
    tables = {label: (table, folds) for label, table, folds in scored.each()}
    widened = {label: table for label, table, _ in wider.each()} if wider is not scored else {}
    found, rules = {}, scope.rules
    for label in {**tables, **widened}:
        table, folds = tables.get(label) or (widened[label].select(np.arange(0))[0], None)
        known: dict[Statistic[Any], Any] = {
            COUNTS_WITH_IGNORED: Whole(widened.get(label, table)),
            BY_FOLD: folds,
        }
        found[label] = derive(
            table, statistics if table.n else _of_ignored(statistics), rules, known
        )
    return found


def _of_ignored(statistics: list[Statistic[Any]]) -> list[Statistic[Any]]:
    return [statistic for statistic in statistics if statistic.reads_ignored]


def with_removed(groups: dict[Any, Findings], removed: Mapping[Any, int]) -> dict[Any, Findings]:
    """It adds the rows that a join left out, which may be all of a group's."""
    whole = {
        label: groups.get(label, Findings({}, 0))
        for label in sorted({*groups, *removed}, key=_last_if_missing)
    }
    return {
        label: replace(own, n_dropped=own.n_dropped + removed[label]) if label in removed else own
        for label, own in whole.items()
    }


def _last_if_missing(label: Any) -> tuple[bool, Any]:
    return label in reserved.FOR_MISSING, label


@dataclass(frozen=True)
class _ByGroup(Division):
    with_ignored: bool
    stage = "groups"

    def divide(self, block: Block) -> tuple[Block, Labels]:
        block = block.as_given or block
        columns = {name: labels for name, labels in block.columns.items() if name != BY}
        return replace(block, columns=columns), block.columns[BY]

    def movable(self, block: Block) -> tuple[Block, Labels]:
        block, groups = self.divide(block)
        if self.with_ignored:  # the group's task tells them apart again
            block = replace(block, keep=block.keep_unignored)
        return block, groups

    def in_task(self, task: InTask, statistics: Sequence[Statistic[Any]], rows: Gathered) -> Found:
        wanted = {*(statistic.name for statistic in statistics), *_FOR_INTERVALS}
        return {
            name: value.at(rows.positions) if isinstance(value, Describes) else value
            for name, value in _each_that_can_be(task, rows, statistics).items()
            if name in wanted or isinstance(value, Describes)
        }

    def of_large_parts(self, inputs: Inputs) -> Inputs:
        return replace(inputs, restart=False, objects_restart=False)


def _each_that_can_be(task: InTask, rows: Gathered, statistics: Sequence[Statistic[Any]]) -> Found:
    """The run over all rows finds what is wrong with the data, so this is the group's own fault."""
    try:
        return task.compute(rows, statistics)
    except InputError as error:
        if len(statistics) == 1:
            return {statistics[0].name: Unavailable(str(error).rstrip("."))}
    return {k: v for s in statistics for k, v in _each_that_can_be(task, rows, [s]).items()}
