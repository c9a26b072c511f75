"""Runs of leaves that one task computes, so that a large cluster's scheduler keeps up."""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

from daskmetrics._engine.graph import FAN_IN, whole_subtree
from daskmetrics._engine.grid import runs, spans

_LONGEST = 32


@dataclass(frozen=True)
class Runs:
    runs: list[range]

    @classmethod
    def of(cls, n_leaves: int, part_size: int, threads: int, are_large: bool) -> Self | None:
        """Each thread gets equally many, but such a run may hold a dozen values. Where those may
        be large, a run is a whole subtree, and holds three more than a merge does."""
        share = n_leaves / threads
        if share <= 1 or part_size == 1:
            return None
        if not are_large:
            return cls(spans(n_leaves, threads * math.ceil(share / _LONGEST)))
        length = whole_subtree(min(FAN_IN**2, share / 2))
        return cls(runs(range(n_leaves), length)) if length > 1 else None

    def reaching(self, leaves: range) -> list[range]:
        first, last = (bisect(self.runs, leaves[i], key=attrgetter("stop")) for i in (0, -1))
        return self.runs[first : last + 1]


def branches(leaves: range) -> list[range]:
    """The subtrees that the last merge of several leaves takes."""
    return runs(leaves, whole_subtree(len(leaves) - 1))


def subtrees(tree: range, run: range) -> Iterator[range]:
    """The largest subtrees that lie within a run of leaves, in order."""
    if run.start <= tree.start and tree.stop <= run.stop:
        yield tree
    elif run.start < tree.stop and tree.start < run.stop:
        for branch in branches(tree):
            yield from subtrees(branch, run)
