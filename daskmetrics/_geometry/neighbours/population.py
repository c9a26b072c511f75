"""The rows that can be neighbours: those in a cluster. Noise and other singletons are none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.labels import Labels, hashed
from daskmetrics._core.schema import BATCH
from daskmetrics._core.table import Table, merge_tables, tabulate
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, StartEarly, run, statistic
from daskmetrics._geometry import guesses
from daskmetrics._groups.gathering import CLUSTER_SIZES
from daskmetrics._kernels import Array


def _batches(block: Block) -> Labels:
    return block.columns.get(BATCH) or Labels(np.zeros(len(block.pred.keys), np.uint8))


@dataclass(frozen=True)
class Population:
    table: Table
    """Its rows are the labels, and its columns the batches."""
    digest: int = 0
    """Clusterings that agree in it have the same rows, and so the same neighbours."""

    @classmethod
    def of(cls, block: Block) -> Self:
        block = block.without_singletons()
        digest = int(hashed(block.positions, salt=1).sum())
        return cls(tabulate(block.pred, _batches(block), block.keep), digest)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        digest = sum(part.digest for part in parts) % 2**64
        return cls(merge_tables([part.table for part in parts]), digest)

    @property
    def n(self) -> int:
        return int(self.sizes.sum())

    @property
    def labels(self) -> Array:
        return np.asarray(self.table.true_labels)

    @cached_property
    def sizes(self) -> Array:
        return self.table.true_sizes()


@statistic
def POPULATION(scope: Scope) -> Recipe[Population]:
    yield StartEarly(CLUSTER_SIZES)  # from which a report counts the clusters
    reduction = Reduction(
        stage="clusters", leaf=Population.of, merge=Population.merge, features=False
    )
    found: Population = yield from run(reduction, lambda: Population(guesses.batches(scope)))
    if found.n < 2:
        raise Degenerate("fewer than two rows are in a cluster")
    return replace(found, table=found.table.in_order())


@dataclass(frozen=True)
class Roster:
    """The label and the batch of some rows, each by its place in the population's table."""

    positions: Array | None
    """They ascend. None stands for all rows of the input."""
    labels: Array
    batches: Array

    @classmethod
    def of(cls, table: Table, wanted: Array | None, block: Block) -> Self:
        block = block.without_singletons()
        if wanted is not None:
            own, is_wanted = block.all_positions(), np.zeros(len(block.pred.keys), bool)
            span, places = block.find(wanted)
            is_wanted[places[own[places] == wanted[span]]] = True
            block = block.only(is_wanted)
        labels = block.codes(table.true_labels)
        batches = replace(block, pred=_batches(block)).codes(table.pred_labels)
        kinds = [np.min_scalar_type(count) for count in table.shape]
        return cls(block.positions, labels.astype(kinds[0]), batches.astype(kinds[1]))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.positions for part in parts if part.positions is not None]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.batches for part in parts]),
        )

    def places(self, positions: Array) -> Array:
        return positions if self.positions is None else self.positions.searchsorted(positions)


def roster_of(scope: Scope, wanted: Array | None) -> Recipe[Roster]:
    """It reads the labels alone, for the rows at some ascending positions or else for all."""
    population = yield from POPULATION
    reduction = Reduction(
        stage="labels",
        leaf=partial(Roster.of, population.table, wanted),
        merge=Roster.join,
        features=False,
    )
    roster: Roster = yield from run(reduction, lambda: Roster(None, np.empty(0), np.empty(0)))
    is_whole = len(roster.labels) == scope.inputs.shape[0]
    return replace(roster, positions=None) if is_whole else roster


@statistic
def ROSTER(scope: Scope) -> Recipe[Roster]:
    return roster_of(scope, None)
