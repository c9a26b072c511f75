"""What the metrics and a report need of a contingency table, whether that is whole or split."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from daskmetrics._core.columns import Columns, Describes
from daskmetrics._core.table import Table
from daskmetrics._kernels import Array
from daskmetrics._tables.matches import Matches
from daskmetrics._tables.overlap import Overlap, PairCounts, count_pairs
from daskmetrics._tables.sharding import ShardSummary


class Matched(Describes, ABC):
    """A statistic that knows how the classes and the clusters divide each other."""

    @abstractmethod
    def matches(self, by_true: bool) -> Matches:
        """How the classes are divided, or how the clusters are."""

    @abstractmethod
    def shown_table(self) -> Table | None:
        """The table to draw, if it is at hand."""

    def size_counts(self) -> tuple[Array, Array] | None:
        """The distinct sizes of the clusters and how many have each, if it lists only some."""
        return None

    def cluster_columns(self) -> Columns:
        return self.matches(by_true=False).columns(by_true=False)

    def class_columns(self) -> Columns:
        return self.matches(by_true=True).columns(by_true=True)


class Summary(Matched):
    @abstractmethod
    def pairs(self) -> PairCounts: ...

    @abstractmethod
    def overlap(self) -> Overlap: ...


@dataclass(frozen=True)
class WholeSummary(Summary):
    """Each part of it is computed only if it is asked for."""

    table: Table

    def cells(self) -> tuple[Table, Array, Array]:
        return self.table, self.table.cells, self.table.counts

    def pairs(self) -> PairCounts:
        return count_pairs(self.table)

    def overlap(self) -> Overlap:
        return Overlap.of(self.table)

    def matches(self, by_true: bool) -> Matches:
        return Matches.of(self.table, by_true)

    def shown_table(self) -> Table:
        return self.table.in_order()

    def n_clusters(self, n_noise: int) -> int:
        return self.table.n_clusters - n_noise


@dataclass(frozen=True)
class SplitSummary(Summary):
    true: ShardSummary
    pred: ShardSummary

    def pairs(self) -> PairCounts:
        return self.true.side.pair_counts(self.pred.side, self.true.pairs_in_cells)

    def overlap(self) -> Overlap:
        return Overlap(self.true.side, self.pred.side)

    def matches(self, by_true: bool) -> Matches:
        return (self.true if by_true else self.pred).listed

    def shown_table(self) -> None:
        return None

    def size_counts(self) -> tuple[Array, Array]:
        return self.pred.side.size_counts(self.pred.n_singletons)

    def n_clusters(self, n_noise: int) -> int:
        return self.pred.side.k - self.pred.n_singletons + self.pred.n_single_rows - n_noise

    def cluster_columns(self) -> Columns:
        return _worst_columns(self.pred, by_true=False)

    def class_columns(self) -> Columns:
        return _worst_columns(self.true, by_true=True)


def _worst_columns(shards: ShardSummary, by_true: bool) -> Columns:
    columns = shards.listed.columns(by_true, shards.side.mixed)
    return replace(columns, n_unlisted=shards.side.k - shards.n_singletons - len(columns.sizes))
