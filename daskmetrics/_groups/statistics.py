"""Statistics of each group of `by`.

They come from one table with a layer for each group, if that tells all. Otherwise the groups are
scored as parts of the rows.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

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
    Options,
    Recipe,
    Scope,
    StartEarly,
    Statistic,
    run,
    statistic,
)
from daskmetrics._groups.findings import GroupFindings, Supply
from daskmetrics._groups.gathered import Gathered
from daskmetrics._groups.gathering import CLUSTER_SIZES, are_small, gathering_shards, guess_sizes
from daskmetrics._groups.layered import Layered, are_quick
from daskmetrics._groups.parts import Division, InTask, score_parts
from daskmetrics._kernels import Array
from daskmetrics._rows.inputs import Inputs
from daskmetrics._tables.group_tables import GroupTables
from daskmetrics._tables.statistics import (
    BY_FOLD,
    BY_GROUP,
    COUNTS,
    counts_by_group,
    layering,
)
from daskmetrics.errors import InputError, LimitError

MAX_GROUPS = 10**6
_FOR_INTERVALS = COUNTS.name, BY_FOLD.name
Finish = Callable[[Options, Findings], Found]
"""It scores a gathered group in its task, and gives the little that the client needs of it."""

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


@statistic
def LAYERS_OF_SHARD(scope: Scope) -> Recipe[GroupTables]:
    """The rows are in one task already, so their cells need no limit."""
    n_rows = math.prod(scope.inputs.shape)
    leaf, merge = partial(GroupTables.of, False), partial(GroupTables.merge, n_rows)
    tables: GroupTables = yield from run(
        Reduction(stage="contingency", leaf=leaf, merge=merge, features=False)
    )
    return tables


def groups_of(
    statistics: Sequence[Statistic[Any]], finish: Finish, name: str
) -> Statistic[GroupFindings]:
    """The name tells a checkpoint what `finish` does."""
    return Statistic(f"GROUPS {name}", partial(_groups, list(statistics), finish))


def _groups(
    statistics: list[Statistic[Any]], finish: Finish, scope: Scope
) -> Recipe[GroupFindings]:
    layered, drops_rows = None, scope.inputs.row_filter.drops_rows
    if counts_by_group(scope.inputs):
        if drops_rows:
            yield StartEarly(GROUP_SIZES)
        layered = yield from _layered(scope, statistics)
        if layered and not drops_rows:
            return layered.alone()
    tallies = yield from GROUP_SIZES
    if layered:
        supplies: list[Supply] = [partial(layered.by_label, tallies.true_labels)]
    else:
        supplies = yield from _as_parts(scope, statistics, finish, tallies)
    n_rows, *n_noise = (_rows_with(tallies, bit) for bit in (_SCORED, _TRUE_NOISE, _PRED_NOISE))
    n_dropped = tallies.true_sizes() - n_rows
    return GroupFindings(
        tallies.true_labels.tolist(), n_rows, n_dropped, np.array(n_noise), supplies
    )


def _layered(scope: Scope, statistics: list[Statistic[Any]]) -> Recipe[Layered | None]:
    """It gives nothing if the groups' tables have too many cells between them."""
    yield StartEarly(BY_GROUP)
    wider = yield from (BY_GROUP_WITH_IGNORED if _read_ignored(statistics) else BY_GROUP)
    scored = yield from BY_GROUP
    if scored.layers.split is None or wider.layers.split is None:
        return None
    _check_count(len(wider.layers.labels if wider.groups is None else wider.groups))
    return Layered(scored, statistics, scope.rules, None if wider is scored else wider)


def _read_ignored(statistics: list[Statistic[Any]]) -> bool:
    return any(statistic.reads_ignored for statistic in statistics)


def _as_parts(
    scope: Scope, statistics: list[Statistic[Any]], finish: Finish, tallies: Table
) -> Recipe[list[Supply]]:
    reads_ignored, drops_rows = _read_ignored(statistics), scope.inputs.row_filter.drops_rows
    sizes = _rows_with(tallies, _UNIGNORED if reads_ignored and drops_rows else _SCORED)
    rules, labels = replace(scope.rules, digests=False), tallies.true_labels
    if not reads_ignored:
        rules = replace(rules, missing="raise", ignore_true=(), ignore_pred=())
    task = InTask(
        resources=scope.resources,
        rules=rules,
        options=replace(scope.options, rows_out=None, row_statistics=()),
    )
    scope.note("Groups are taken to be small. Large ones share further passes like those above.")
    known, statistics = yield from _from_graph(scope, statistics, labels.tolist())
    division, supplies = _ByGroup(reads_ignored, finish, known), list[Supply]()
    small = np.where(are_small(scope, sizes), sizes, 0)
    if are_quick(statistics) and not (scope.options.intervals or known) and small.any():
        # They were too many for one table, but those of a shard are not.
        count = partial(_count_shard, task)
        shards = yield from run(
            gathering_shards(scope, division.stage, division.movable, labels, small, count)
        )
        places = np.arange(len(labels))
        supplies = [partial(Layered(own, statistics, rules).by_label, places) for own in shards]
        sizes = sizes - small
    parts = yield from score_parts(scope, division, labels, sizes, statistics, task)
    parts = {place: known.get(place, {}) | found for place, found in parts.items()}
    return [*supplies, parts.items]


def _from_graph(
    scope: Scope, statistics: list[Statistic[Any]], labels: list[Any]
) -> Recipe[tuple[dict[int, Found], list[Statistic[Any]]]]:
    """What the edges give each group, by its place, and the statistics that remain."""
    of_edges = {s: s.of_groups for s in statistics if s.of_groups and scope.inputs.graph}
    if not of_edges:
        return {}, statistics
    wanted = {s: Statistic(f"{s.name} of groups", partial(own)) for s, own in of_edges.items()}
    for each in wanted.values():
        yield StartEarly(each)
    known: dict[int, Found] = {place: {} for place in range(len(labels))}
    for asked, each in wanted.items():
        by_label = yield from each
        for place, label in enumerate(labels):
            known[place][asked.name] = by_label.get(label, Unavailable("it has no rows"))
    return known, [CLUSTER_SIZES, *(s for s in statistics if s not in of_edges)]


def _count_shard(task: InTask, shard: Gathered) -> list[GroupTables]:
    rows = replace(shard, X=None, columns={**shard.columns, BY: Labels(shard.owners)})
    return [task.compute(rows, [LAYERS_OF_SHARD])[LAYERS_OF_SHARD.name]]


@dataclass(frozen=True)
class _ByGroup(Division):
    with_ignored: bool
    finish: Finish
    known: Mapping[int, Found]
    """What is computed for all groups at once, by their places."""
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
        found = {
            name: value.at(rows.positions) if isinstance(value, Describes) else value
            for name, value in _each_that_can_be(task, rows, statistics).items()
            if name in wanted or isinstance(value, Describes)
        }
        found |= self.known.get(int(rows.owners[0]), {})
        if self.with_ignored:  # only all rows tell whether such a statistic is to be shown
            return found
        true, pred = (
            int(labels.isin(noise).sum()) if labels and noise else 0
            for labels, noise in zip((rows.true, rows.pred), task.rules.noise, strict=True)
        )
        return self.finish(task.options, Findings(found, len(rows.positions), n_noise=(true, pred)))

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
