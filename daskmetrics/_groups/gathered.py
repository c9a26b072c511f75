"""Rows that have moved to the task that owns their group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.features import is_dense, not_finite, stack
from daskmetrics._core.labels import Labels, Vocabulary, locate, rows_by_shard
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class Gathered:
    owners: Array
    positions: Array
    pred: Labels
    true: Labels | None
    X: Features
    columns: dict[str, Labels]

    def take(self, rows: Array) -> Self:
        return type(self)(
            self.owners[rows],
            self.positions[rows],
            self.pred.take(rows),
            self.true and self.true.take(rows),
            None if self.X is None else self.X[rows],
            {role: labels.take(rows) for role, labels in self.columns.items()},
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        first = parts[0]
        return cls(
            np.concatenate([part.owners for part in parts]),
            np.concatenate([part.positions for part in parts]),
            Labels.concatenate([part.pred for part in parts]),
            first.true and Labels.concatenate([part.true for part in parts if part.true]),
            None if first.X is None else stack([part.X for part in parts]),
            {role: Labels.concatenate([p.columns[role] for p in parts]) for role in first.columns},
        )

    def check_finite(self) -> None:
        if not np.isfinite(self.X if is_dense(self.X) else self.X.data).all():
            raise not_finite(self.X, self.positions)

    def by_owner(self) -> list[tuple[int, Array]]:
        """Each owner with the places of its rows, in the order of the input."""
        order = np.lexsort((self.positions, self.owners))
        owners, starts = np.unique(self.owners[order], return_index=True)
        spans = pairwise([*starts.tolist(), len(order)])
        return [(owner, order[a:b]) for owner, (a, b) in zip(owners.tolist(), spans, strict=True)]


def owners_of(block: Block, labels: Labels, known: Vocabulary) -> Array:
    """The place of each row's label among those known, or -1 if it has none or is left out."""
    coded = labels.coded()
    owners: Array = np.append(locate(coded.names, known), np.int32(-1))[coded.keys]
    if block.keep is not None:
        owners[~block.keep] = -1
    return owners


@dataclass(frozen=True)
class Packing:
    """Which shard the rows of each label go to."""

    view: Callable[[Block], tuple[Block, Labels]]
    """The block whose rows move, and the labels that own them."""
    labels: Vocabulary
    shards: Array
    """-1 for a label whose rows stay."""

    def split(self, key: str, block: Block, shards: range) -> list[Gathered]:
        block, labels = self.view(block)
        owners = owners_of(block, labels, self.labels)
        rows = Gathered(
            owners=owners,
            positions=block.all_positions(),
            pred=block.pred,
            true=block.true,
            X=block.features,
            columns=dict(block.columns),
        )
        return list(map(rows.take, rows_by_shard(np.append(self.shards, -1)[owners], shards)))
