"""Rows that show what is wrong with the worst clusters and classes, from one more read."""

from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.columns import Column
from daskmetrics._core.table import Table
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, Statistic, Work
from daskmetrics._tables.examples import Examples, pick_examples
from daskmetrics._tables.matches import SECOND_SHARE, SPLIT_ERROR, Matches, faults
from daskmetrics._tables.sampled_truth_recipe import SAMPLED_TRUTH
from daskmetrics._tables.statistics import SUMMARY
from daskmetrics._tables.summaries import Matched

N_WORST = 100
EXAMPLES = Column(name="examples", kind="rows", meaning="Some rows that disagree.")
Shown = list[dict[Any, list[Any]]]
"""The examples of each class, and then those of each cluster."""


def examples_of(most: int) -> Statistic[Shown]:
    return Statistic(f"EXAMPLES {most}", partial(_examples, most))


def _of_worst(matches: Matches) -> Table:
    values = matches.columns(by_true=True, mixed=1).values
    order = np.lexsort(
        (-values[SPLIT_ERROR], -faults(matches.mixtures.sizes, values[SECOND_SHARE]))
    )
    worst = order[matches.parts[order] > 1][:N_WORST]
    return matches.leading.select(np.isin(matches.leading.rows, worst))[0]


def _examples(most: int, scope: Scope) -> Recipe[Shown]:
    scope.note("The examples take one more read of the labels.")
    matched: Matched = yield from (
        SAMPLED_TRUTH if scope.inputs.row_filter.truth_sample else SUMMARY
    )
    sides = [_of_worst(matched.matches(by_true)) for by_true in (True, False)]
    merge = partial(Examples.merge, most)
    reductions = [
        Reduction(
            stage="examples",
            leaf=partial(pick_examples, leading, by_true, most),
            merge=merge,
            features=False,
        )
        for leading, by_true in zip(sides, (True, False), strict=True)
    ]
    found = yield Work(reductions)
    return [each.by_label(side.true_labels) for each, side in zip(found, sides, strict=True)]
