"""The findings of all groups. Those of one are made as it comes up, so they never pile up."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Found
from daskmetrics._kernels import Array

Supply = Callable[[], Iterable[tuple[int, Found]]]
"""It gives the statistics of some groups, each with its place among the labels."""


@dataclass(frozen=True)
class GroupFindings:
    """Each group's label with its findings, in no particular order."""

    labels: list[Any]
    n_rows: Array
    n_dropped: Array
    n_noise: Array
    """It has a row for the truth, and one for the clustering."""
    supplies: Sequence[Supply]

    def __iter__(self) -> Iterator[tuple[Any, Findings]]:
        n_rows, n_dropped = self.n_rows.tolist(), self.n_dropped.tolist()
        true, pred = self.n_noise.tolist()
        for at, found in self._found():
            own = Findings(found, n_rows[at], n_dropped[at], n_noise=(true[at], pred[at]))
            yield self.labels[at], own

    def _found(self) -> Iterator[tuple[int, Found]]:
        lacking = np.ones(len(self.labels), bool)
        for place, found in chain.from_iterable(supply() for supply in self.supplies):
            lacking[place] = False
            yield place, found
        for place in np.flatnonzero(lacking).tolist():
            yield place, {}


def with_removed(groups: GroupFindings | None, removed: Mapping[Any, int]) -> GroupFindings | None:
    """It adds the rows that a join left out, which may be all of a group's."""
    if groups is None or not removed:
        return groups
    labels = list(dict.fromkeys([*groups.labels, *removed]))
    more = 0, len(labels) - len(groups.labels)
    return replace(
        groups,
        labels=labels,
        n_rows=np.pad(groups.n_rows, more),
        n_dropped=np.pad(groups.n_dropped, more) + [removed.get(label, 0) for label in labels],
        n_noise=np.pad(groups.n_noise, ((0, 0), more)),
    )
