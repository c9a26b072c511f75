"""One interface to a contingency table that is whole, or too large for one worker and so split."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.labels import Vocabulary, hashed, mixed, union
from daskmetrics._core.table import Table, merge_tables
from daskmetrics._core.weights import table_of
from daskmetrics._engine.memory import CELL_BYTES
from daskmetrics._engine.outcome import Merge
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.passes.regroup import Regroup, enough_shards
from daskmetrics._engine.statistic import Recipe, Scope, Work, run
from daskmetrics._io.held import Kept
from daskmetrics._kernels import Array
from daskmetrics._tables.sharding import (
    RowChoice,
    Sharding,
    ShardSummary,
    list_shard,
    summarise_shard,
)
from daskmetrics._tables.summaries import SplitSummary, Summary, WholeSummary

# A label with more than this share of the cells would unbalance the shard that it hashes to.
_HEAVY_SHARE = 1 / 1024
_SKETCH = 1024


@dataclass(frozen=True, kw_only=True)
class ByLabel:
    """Work that needs all the cells of a class, or of a cluster, together."""

    by_true: bool
    summarise: Callable[[Table], Any]
    """It is shown the table, or each shard, with those labels as its rows."""
    merge: Merge
    choice: RowChoice | None = None
    """The rows that the table was counted from, if not those that are scored."""
    may_spread: Callable[[Vocabulary], Array] | None = None
    """Of some labels with very many cells, it marks those whose cells need not be together."""


class Counts(ABC):
    @property
    @abstractmethod
    def table(self) -> Table | None:
        """The whole table, if one worker can hold it."""

    @property
    @abstractmethod
    def n_cells(self) -> int: ...

    @abstractmethod
    def by_label(self, scope: Scope, works: Sequence[ByLabel]) -> Recipe[list[Any]]:
        """The merged summaries of each work."""

    @abstractmethod
    def summary(self, scope: Scope) -> Recipe[Summary]: ...

    @abstractmethod
    def sketched(self) -> "Split":
        """What remains of it if it turns out to be part of too large a table."""

    def whole(self) -> Table:
        if self.table is None:
            raise Unavailable(self.too_large)
        return self.table

    @property
    def too_large(self) -> str:
        return (
            f"the contingency table has about {self.n_cells:,} cells, too many to hold in one "
            "place. Raise daskmetrics.max-cells if memory allows"
        )

    @staticmethod
    def merge(max_cells: int, parts: Sequence["Counts"]) -> "Counts":
        """It gives up on the cells once there are too many."""
        tables = [part.table for part in parts if part.table is not None]
        if len(tables) < len(parts):
            return Split.joined([part.sketched() for part in parts])
        return Whole(merge_tables(tables)).within(max_cells)

    def within(self, max_cells: int) -> "Counts":
        return self if self.n_cells <= max_cells else self.sketched()


@dataclass(frozen=True)
class Whole(Counts):
    cells: Table

    @property
    def table(self) -> Table:
        return self.cells

    @property
    def n_cells(self) -> int:
        return len(self.cells.counts)

    def by_label(self, scope: Scope, works: Sequence[ByLabel]) -> Recipe[list[Any]]:
        yield from ()  # it takes no pass
        return [w.summarise(self.cells if w.by_true else self.cells.transposed()) for w in works]

    def summary(self, scope: Scope) -> Recipe[Summary]:
        yield from ()
        return WholeSummary(self.cells)

    def sketched(self) -> "Split":
        table, threshold = self.cells, max(1.0, _HEAVY_SHARE * self.n_cells)
        hashes = hashed(table.true_labels)[table.rows]
        hashes = mixed(hashes + hashed(table.pred_labels, 1)[table.columns])
        if len(hashes) > _SKETCH:
            hashes.partition(_SKETCH)
        return Split(
            sketch=np.sort(hashes[:_SKETCH]),
            heavy_true=table.true_labels[np.bincount(table.rows) > threshold],
            heavy_pred=table.pred_labels[np.bincount(table.columns) > threshold],
            has_singletons=any(table.singletons),
            is_fractional=table.is_fractional,
        )


@dataclass(frozen=True)
class Split(Counts):
    """It keeps just enough to plan the shards. Their cells come from reading the labels again."""

    sketch: Array
    """The least hashes of the cells. The more cells there are, the closer to zero they lie."""
    heavy_true: Vocabulary
    heavy_pred: Vocabulary
    has_singletons: bool
    is_fractional: bool

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            sketch=np.unique(np.concatenate([part.sketch for part in parts]))[:_SKETCH],
            heavy_true=union([part.heavy_true for part in parts])[0],
            heavy_pred=union([part.heavy_pred for part in parts])[0],
            has_singletons=any(part.has_singletons for part in parts),
            is_fractional=any(part.is_fractional for part in parts),
        )

    @property
    def table(self) -> None:
        return None

    @property
    def n_cells(self) -> int:
        """An estimate, good to a few percent."""
        if len(self.sketch) < _SKETCH:
            return len(self.sketch)
        return _SKETCH * 2**64 // (int(self.sketch[-1]) + 1)

    def sketched(self) -> Self:
        return self

    def by_label(self, scope: Scope, works: Sequence[ByLabel]) -> Recipe[list[Any]]:
        found: list[Any] = yield Work([self.regroup(scope, work, self.n_cells) for work in works])
        return found

    def summary(self, scope: Scope) -> Recipe[Summary]:
        works = [
            ByLabel(
                by_true=by_true,
                summarise=partial(summarise_shard, heavy),
                merge=ShardSummary.merge,
                may_spread=_all,
            )
            for by_true, heavy in ((True, self.heavy_true), (False, self.heavy_pred))
        ]
        true, pred = yield from self.by_label(scope, works)
        return SplitSummary(true=true, pred=pred)

    def every_cluster(self, scope: Scope) -> Recipe[list[Kept]]:
        """The `Matches` of each shard's clusters, which stay on the workers."""
        summarise = partial(list_shard, self.heavy_pred)
        work = ByLabel(by_true=False, summarise=summarise, merge=len, may_spread=_all)
        request = replace(self.regroup(scope, work, self.n_cells), stage="listing", keeps=True)
        kept: list[Kept] = (yield from run(request))[1]
        return kept

    def regroup(self, scope: Scope, work: ByLabel, n_cells: int) -> Regroup:
        n_shards = enough_shards(n_cells, math.ceil(2 * n_cells / most_cells(scope)))
        heavy = self.heavy_true if work.by_true else self.heavy_pred
        spread = heavy[work.may_spread(heavy)] if work.may_spread else ()
        return Regroup(
            stage="shards by class" if work.by_true else "shards by cluster",
            n_shards=n_shards,
            n_items=n_cells * _room_per_cell(scope),
            split=Sharding(work.by_true, n_shards, spread, work.choice, self.is_fractional).split,
            merge_pieces=merge_tables,
            summarise=work.summarise,
            merge=work.merge,
        )


def _room_per_cell(scope: Scope) -> int:
    """A cell with its makeup takes twice the room, labels included."""
    return 2 if scope.inputs.row_filter.has_weights else 1


def most_cells(scope: Scope) -> int:
    """Those of the largest table that is kept in one piece."""
    return max(1, scope.resources.max_cells // _room_per_cell(scope))


def _all(labels: Vocabulary) -> Array:
    return np.ones(len(labels), bool)


def _count_block(
    choice: RowChoice | None,
    count: Callable[[Block], Table],
    max_cells: int,
    n_rows: int,
    block: Block,
) -> Counts:
    """A table that no merge could keep is given up at once, so that it never waits for one."""
    counts = Whole(count(choice(block) if choice else block))
    return counts if len(block.pred.keys) == n_rows else counts.within(max_cells)


def counting(
    scope: Scope,
    most: int | None = None,
    choice: RowChoice | None = None,
    count: Callable[[Block], Table] = table_of,
) -> Reduction:
    """Its value is `Counts`, which are split past so many cells."""
    most = most or most_cells(scope)
    n_rows = math.prod(scope.inputs.shape)
    return Reduction(
        stage="contingency",
        leaf=partial(_count_block, choice, count, most, n_rows),
        merge=partial(Counts.merge, most),
        features=False,
        growth=min(n_rows, most) * CELL_BYTES,
    )
