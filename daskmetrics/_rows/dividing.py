"""A block's rows sorted into parts, such as groups, so that each part's work sees only its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import Block, Features
from daskmetrics._core.features import is_dense
from daskmetrics._core.labels import Labels
from daskmetrics._kernels import Array
from daskmetrics._kernels.moments import group_rows, sort_rows

_NARROW_BYTES = 64
"""Wider rows are picked for one part at a time, which then stay in the cache while it is scored."""


class Part(NamedTuple):
    divide: Callable[[Block], tuple[Block, Labels]]
    """It gives the block as it is scored within a part, and the label of each row's part."""
    label: Any


def _sorted(codes: Array, starts: Array, values: Array) -> Array:
    rows = np.ascontiguousarray(values).reshape(len(values), -1)
    return sort_rows(rows, codes, starts, np.empty_like(rows)).reshape(values.shape)


class Divided:
    """It sorts the rows once, however many parts are then taken from it."""

    def __init__(self, block: Block, parts: Labels) -> None:
        coded = parts.coded()
        codes = coded.keys + np.int32(1)  # 0 for a row in no part
        order, starts = group_rows(codes, len(coded.names) + 1)
        self._order = order
        self._unsorted: Features = None
        if (codes[1:] < codes[:-1]).any():
            if not is_dense(X := block.features) or X[0].nbytes > _NARROW_BYTES:
                self._unsorted, block = X, replace(block, features=None)
            block = block.rearranged(partial(_sorted, codes, starts), block.positions_at(order))
        self._block = replace(block, taken=block.all_positions())
        spans = starmap(slice, pairwise(starts[1:].tolist()))
        self._spans = dict(zip(coded.names.tolist(), spans, strict=True))

    def only(self, label: Any) -> Block:
        for form in reserved.forms(label):
            if form in self._spans:
                return self._take(self._spans[form])
        return self._empty

    @cached_property
    def _empty(self) -> Block:
        """It serves every part that has no row here, which is most if the rows are sorted."""
        return self._take(slice(0))

    def _take(self, span: slice) -> Block:
        block, X = self._block, self._unsorted
        block = block.rearranged(itemgetter(span), block.positions_at(span))
        if X is None:
            return block
        rows = self._order[span]
        return replace(block, features=X.take(rows, axis=0) if is_dense(X) else X[rows])
