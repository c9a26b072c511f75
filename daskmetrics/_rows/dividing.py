"""A block's rows sorted into parts, such as groups, so that each part's work sees only its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import Block
from daskmetrics._core.features import is_dense
from daskmetrics._core.labels import Labels
from daskmetrics._kernels.moments import group_rows
from daskmetrics._kernels.sorting import sort_rows


class Part(NamedTuple):
    divide: Callable[[Block], tuple[Block, Labels]]
    """It gives the block as it is scored within a part, and the label of each row's part."""
    label: Any


class Divided:
    """It sorts the rows once, however many parts are then taken from it."""

    def __init__(self, block: Block, parts: Labels) -> None:
        coded = parts.coded()
        codes = coded.keys + np.int32(1)  # 0 for a row in no part
        order, starts = group_rows(codes, len(coded.names) + 1, None)
        order = order.astype(np.intp)  # once, and not for each column that it indexes
        if (codes[1:] < codes[:-1]).any():
            if is_dense(block.features):
                features = sort_rows(block.features, codes, starts)
                block = replace(replace(block, features=None).take(order), features=features)
            else:
                block = block.take(order)
        self._block = replace(block, taken=block.all_positions())
        spans = starmap(slice, pairwise(starts[1:].tolist()))
        self._spans = dict(zip(coded.names.tolist(), spans, strict=True))

    @cached_property
    def _empty(self) -> Block:
        """It serves every part that has no row here, which is most if the rows are sorted."""
        return self._block.take(slice(0))

    def only(self, label: Any) -> Block:
        for form in reserved.forms(label):
            if form in self._spans:
                return self._block.take(self._spans[form])
        return self._empty
