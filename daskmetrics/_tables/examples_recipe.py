"""Rows that show what is wrong with the worst clusters and classes, from one more read."""

from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.table import Table
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, Statistic, Work
from daskmetrics._tables.examples import Examples, pick_examples
from daskmetrics._tables.matches import Matches, faults
from daskmetrics._tables.sampled_truth_recipe import SAMPLED_TRUTH
from daskmetrics._tables.statistics import CELLS, SHARDS

N_WORST = 100
Shown = list[dict[Any, list[Any]]]
"""By class, and then by cluster."""


def examples_of(most: int) -> Statistic[Shown]:
    return Statistic(f"EXAMPLES {most}", partial(_examples, most))


def _matches(scope: Scope) -> Recipe[list[Matches]]:
    if scope.inputs.row_filter.truth_sample:
        sample = yield from SAMPLED_TRUTH
        return [Matches.of(sample.table), sample.clusters()[0]]
    if isinstance(cells := (yield from CELLS), Table):
        return [Matches.of(cells, by_true) for by_true in (True, False)]
    return [shards.listed for shards in (yield from SHARDS)]


def _of_worst(matches: Matches) -> Table:
    columns = matches.columns(True, 1)
    order = np.lexsort((-columns["split_error"], -faults(columns["size"], columns["second_share"])))
    worst = order[matches.parts[order] > 1][:N_WORST]
    return matches.leading.select(np.isin(matches.leading.rows, worst))[0]


def _examples(most: int, scope: Scope) -> Recipe[Shown]:
    scope.note("The examples take one more read of the labels.")
    sides = list(map(_of_worst, (yield from _matches(scope))))
    merge = partial(Examples.merge, most)
    reductions = [
        Reduction("examples", partial(pick_examples, leading, by_true, most), merge, features=False)
        for leading, by_true in zip(sides, (True, False), strict=True)
    ]
    found = yield Work(reductions)
    return [each.by_label(side.true_labels) for each, side in zip(found, sides, strict=True)]
