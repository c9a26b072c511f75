"""Singletons are rows that each count as a cluster of their own.

They have one encoding, whether they come from noise, from `singletons_pred`, from missing labels or
from unmatched ids. The rows keep a common label, and their block or table lists that label as one
of singletons. So a million of them take one column of a table.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from daskmetrics._core import reserved
from daskmetrics._core.labels import Labels
from daskmetrics._kernels import Array

Singletons = tuple[tuple[Any, ...], tuple[Any, ...]]
"""The labels of singletons in the truth, and those in the clustering."""
NO_SINGLETONS: Singletons = (), ()


def joint(parts: Sequence[Singletons]) -> Singletons:
    true, pred = (tuple(dict.fromkeys(chain(*side))) for side in zip(*parts, strict=True))
    return true, pred


def spelt_out(labels: Labels, singletons: Sequence[Any], positions: Array) -> Labels:
    """It gives each singleton a label of its own, for a statistic that needs one per cluster."""
    if not (rows := labels.isin(singletons)).any():
        return labels
    return labels.renamed(rows, reserved.of_rows(positions[rows]))
