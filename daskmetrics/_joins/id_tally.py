"""How the ids of two inputs compare, in a record whose size does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.labels import hashed
from daskmetrics._joins.id_rows import IdRows
from daskmetrics._kernels import Array

_SAMPLED = 4096


@dataclass(frozen=True)
class IdSummary:
    """The ids of one input, which are coded as integers."""

    n_rows: int
    total: int
    """The sum of their hashes, which is the same in any order."""
    sample: Array
    """The least hashes, so that both inputs sample the same ids."""
    counts: Array
    """How often each sampled id occurs."""
    least: int
    greatest: int
    offset: int | None
    """What each id exceeds its row's number by, if that is the same for all."""

    @classmethod
    def of(cls, ids: Array, start: int) -> Self:
        hashes, offsets = hashed(ids, salt=1), ids - np.arange(start, start + len(ids))
        sample, counts = np.unique(hashes, return_counts=True)
        return cls(
            n_rows=len(ids),
            total=int(hashes.sum()),
            sample=sample[:_SAMPLED].copy(),
            counts=counts[:_SAMPLED].copy(),
            least=int(ids.min()),
            greatest=int(ids.max()),
            offset=int(offsets[0]) if (offsets == offsets[0]).all() else None,
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        sample, places = np.unique(np.concatenate([p.sample for p in parts]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([part.counts for part in parts]))
        offsets = {part.offset for part in parts}
        return cls(
            n_rows=sum(part.n_rows for part in parts),
            total=sum(part.total for part in parts) % 2**64,
            sample=sample[:_SAMPLED],
            counts=counts[:_SAMPLED],
            least=min(part.least for part in parts),
            greatest=max(part.greatest for part in parts),
            offset=offsets.pop() if len(offsets) == 1 else None,
        )

    @property
    def repeated_share(self) -> float:
        return float((self.counts > 1).mean())

    @property
    def is_row_count(self) -> bool:
        """pandas counts rows from 0, and R from 1."""
        return self.offset in (0, 1)

    @property
    def holds_row_numbers(self) -> bool:
        """Whether it is a row count in any order."""
        fills_range = self.greatest - self.least + 1 == self.n_rows and not self.repeated_share
        return self.least in (0, 1) and fills_range


@dataclass(frozen=True)
class IdTally:
    left: IdSummary
    right: IdSummary
    first_difference: int | None

    @classmethod
    def of(cls, left: Array, right: Array, start: int) -> Self:
        summary = IdSummary.of(left, start)
        if not (differs := left != right).any():
            return cls(summary, summary, None)
        return cls(summary, IdSummary.of(right, start), start + int(differs.argmax()))

    @classmethod
    def of_rows(cls, rows: IdRows) -> Self:
        assert rows.values
        return cls.of(rows.ids.keys, rows.values.keys, rows.start)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        rows = [part.first_difference for part in parts if part.first_difference is not None]
        return cls(
            IdSummary.merge([part.left for part in parts]),
            IdSummary.merge([part.right for part in parts]),
            min(rows, default=None),
        )

    @property
    def same_ids(self) -> bool:
        """Whether both inputs hold the same ids, in any order."""
        return self.left.total == self.right.total

    @property
    def shared(self) -> float:
        """About which share of an input's distinct ids the other has too."""
        samples = self.left.sample, self.right.sample
        limit = min((s[-1] for s in samples if len(s) == _SAMPLED), default=np.uint64(2**64 - 1))
        left, right = (sample[sample <= limit] for sample in samples)
        return len(np.intersect1d(left, right)) / max(len(left), len(right))

    @property
    def repeated_share(self) -> float:
        return max(self.left.repeated_share, self.right.repeated_share)
