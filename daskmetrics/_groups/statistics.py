"""Statistics of each group. They come from one table with a layer per group, if that tells all.

Otherwise small groups are gathered, each in a task that scores it. Large ones stay where they are,
and are scored side by side like several clusterings.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import BY, Block
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.labels import Labels
from daskmetrics._core.table import Table, merge_tables, tabulate, total_by
from daskmetrics._engine.findings import Findings, derive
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
from daskmetrics._geometry import guesses
from daskmetrics._geometry.means.statistics import GAPPED_MOMENTS, MOMENTS, UNIT_MOMENTS
from daskmetrics._geometry.silhouette.profiles import Silhouettes
from daskmetrics._geometry.silhouette.statistics import SILHOUETTES
from daskmetrics._groups.gathered import Gathered
from daskmetrics._groups.gathering import CLUSTER_SIZES, InTask, are_small, gathering
from daskmetrics._kernels import Array
from daskmetrics._objects.statistics import OBJECT_CELLS
from daskmetrics._rows.inputs import FEATURES
from daskmetrics._tables.group_tables import GroupTables
from daskmetrics._tables.statistics import (
    BY_FOLD,
    BY_GROUP,
    CELLS,
    SHARDS,
    counts_by_group,
    layering,
)
from daskmetrics.errors import InputError, LimitError

MAX_GROUPS = 10**6
_FOR_LISTINGS = (CELLS, SHARDS, BY_FOLD, CLUSTER_SIZES, MOMENTS, UNIT_MOMENTS, GAPPED_MOMENTS)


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
    """Group against what became of a row."""
    reduction = Reduction("groups", _tally, _merge, features=FEATURES in scope.inputs.sources)
    table: Table = yield from run(reduction, partial(guesses.sizes, scope))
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
        gathered = yield from _gather(scope, statistics, tallies.true_labels, sizes, reads_ignored)
        found = {labels[place]: Findings(values, 0) for place, values in gathered}
        large = [g for g, size in zip(labels, sizes, strict=True) if size and g not in found]
        views = [scope.view._replace(group=label) for label in large]
        scored_aside = scope.within(views, statistics, scope.options)
        found |= {g: Findings(values, 0) for g, values in zip(large, scored_aside, strict=True)}
    nothing, totals = Findings({}, 0), tallies.true_sizes().tolist()
    counts = (_rows_with(tallies, bit).tolist() for bit in (_SCORED, _TRUE_NOISE, _PRED_NOISE))
    return {
        label: replace(found.get(label, nothing), n_rows=n, n_dropped=total - n, n_noise=n_noise)
        for label, total, n, *n_noise in zip(labels, totals, *counts, strict=True)
    }


def _from_tables(
    scope: Scope, statistics: list[Statistic[Any]], reads_ignored: bool
) -> Recipe[dict[Any, Findings]]:
    """Empty if the groups' tables have too many cells between them."""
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
        known: Found = {OBJECT_CELLS: widened.get(label, table), BY_FOLD: folds}
        found[label] = derive(
            table, statistics if table.n else _of_ignored(statistics), rules, known
        )
    return found


def _of_ignored(statistics: list[Statistic[Any]]) -> list[Statistic[Any]]:
    return [statistic for statistic in statistics if statistic.reads_ignored]


def with_removed(groups: dict[Any, Findings], removed: Mapping[Any, int]) -> dict[Any, Findings]:
    """With the rows that a join left out, which may be all of a group's."""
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


def _gather(
    scope: Scope, statistics: list[Statistic[Any]], labels: Any, sizes: Any, with_ignored: bool
) -> Recipe[list[tuple[int, dict[Statistic[Any], Any]]]]:
    small = are_small(scope, sizes)
    scope.note("Groups are taken to be small. Large ones share further passes like those above.")
    if not sizes[small].any():
        return []
    rules = replace(scope.rules, digests=False)
    if not with_ignored:
        rules = replace(rules, missing="raise", ignore_true=(), ignore_pred=())
    view = partial(_by_group, with_ignored)
    wanted = list(dict.fromkeys([*statistics, *_FOR_LISTINGS]))
    work = partial(_score, InTask(scope, rules, scope.options), statistics, wanted)
    scored = yield from run(gathering(scope, "groups", view, labels, sizes * small, work))
    return [(place, {wanted[i]: v for i, v in values.items()}) for place, values in scored]


def _by_group(with_ignored: bool, block: Block) -> tuple[Block, Labels]:
    block = block.as_given or block
    if with_ignored:  # the group's task tells them apart again
        block = replace(block, keep=block.keep_unignored)
    columns = {role: labels for role, labels in block.columns.items() if role != BY}
    return replace(block, columns=columns), block.columns[BY]


def _score(
    task: InTask,
    statistics: list[Statistic[Any]],
    wanted: list[Statistic[Any]],
    place: int,
    rows: Gathered,
) -> dict[int, Any]:
    """By their places in `wanted`, which a checkpoint can save."""
    found = _each_that_can_be(task, rows, statistics)
    if isinstance(silhouettes := found.get(SILHOUETTES), Silhouettes):
        found[SILHOUETTES] = silhouettes.at(rows.positions)
    return {i: found[s] for i, s in enumerate(wanted) if s in found}


def _each_that_can_be(
    task: InTask, rows: Gathered, statistics: list[Statistic[Any]]
) -> dict[Statistic[Any], Any]:
    """The run over all rows finds what is wrong with the data, so this is the group's own fault."""
    try:
        return task.compute(rows, statistics)
    except InputError as error:
        if len(statistics) == 1:
            return {statistics[0]: Unavailable(str(error).rstrip("."))}
    return {k: v for s in statistics for k, v in _each_that_can_be(task, rows, [s]).items()}
