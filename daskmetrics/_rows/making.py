"""From the pieces that are read for a region to a block for each clustering."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from daskmetrics._core import reserved
from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import EXTRA, FEATURES, IDS, TRUE, role_of
from daskmetrics._io.source import Piece, Region, describe, extent
from daskmetrics._io.values import as_features, as_labels, as_quantities
from daskmetrics._rows.dividing import Divided, Part
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.omissions import Omissions
from daskmetrics._rows.restarting import restarted
from daskmetrics._rows.scaling import Scaling
from daskmetrics.errors import DamagedDataError, LimitError


class View(NamedTuple):
    """The inputs that a clustering is scored on, if it is not just an input against the truth."""

    pred: str
    true: str = TRUE
    parts: tuple[Part, ...] = ()
    """Each in turn narrows a block to the rows that count, as of one group and then one label."""

    def narrowed(self, part: Part) -> "View":
        return self._replace(parts=(*self.parts, part))


@dataclass(frozen=True)
class BlockMaker:
    """It holds no data, so it can travel with every task."""

    names: Mapping[str, str]
    shape: tuple[int, ...]
    rules: Mapping[str, RowFilter]
    """The filter of each clustering."""
    keep_sparse: bool
    views: Mapping[str, View]
    restart: bool
    scalings: Mapping[str, Scaling]

    def blocks(
        self, region: Region, read: Callable[[str], Piece], keys: Collection[str]
    ) -> Callable[[str], tuple[Any, Omissions | None]]:
        """What makes each clustering's block. Inputs that several need are read once.

        A part has no omissions of its own, since a pass over all rows has counted them.
        """
        start = sum(s.start * math.prod(self.shape[axis + 1 :]) for axis, s in enumerate(region))
        box = (extent(region), self.shape) if extent(region)[1:] != self.shape[1:] else None

        def parsed(key: str) -> Any:
            return self.checked(key, read(key), region) if key in keys else None

        shared = cache(parsed)

        def filtered(view: View, rules: RowFilter) -> tuple[Block, Omissions]:
            true, features = shared(view.true), shared(FEATURES)
            pred = shared(view.pred) if self.views else parsed(view.pred)
            columns = {name: shared(name) for name in (*EXTRA, IDS) if name in keys}
            self._check_room(view.true, true, rules.singletons_true)
            self._check_room(view.pred, pred, rules.singletons_pred)
            block, omissions = rules.apply(
                Block(start, pred, true, features, columns=columns, box=box)
            )
            if features is not None and view.pred in self.scalings:
                block = replace(block, features=self.scalings[view.pred].apply(features))
            return restarted(block) if self.restart else block, omissions

        divisions: dict[object, Divided] = {}

        def make(key: str) -> tuple[Block, Omissions | None]:
            view = self.views.get(key, View(key))
            if not view.parts:
                return filtered(view, self.rules[key])
            wider, (divide, label) = view._replace(parts=view.parts[:-1]), view.parts[-1]
            if (wider, divide) not in divisions:
                block, _ = filtered(wider, self.rules[key])
                for part in wider.parts:
                    block = Divided(*part.divide(block)).only(part.label)
                divisions[wider, divide] = Divided(*divide(block))
            return divisions[wider, divide].only(label), None

        return make

    def checked(self, key: str, piece: Piece, region: Region) -> Piece:
        """The piece, parsed, once it is known to have the rows of its region."""
        piece = self.parse(key, piece)
        size = piece.shape[0] if key == FEATURES else len(piece.keys)
        if size != math.prod(extent(region)):
            raise DamagedDataError(
                f"{self.names[key]} gave {size:,} rows for {describe(region)}. If it is a Dask "
                "array, its declared chunks are wrong; call compute_chunk_sizes()."
            )
        return piece

    def parse(self, key: str, piece: Piece) -> Piece:
        """A piece as `Labels` or as features. Parsing it again changes nothing."""
        if key == FEATURES:
            return as_features(piece, self.names[key], self.keep_sparse)
        return (as_quantities if role_of(key).holds_numbers else as_labels)(piece, self.names[key])

    def _check_room(self, key: str, labels: Labels | None, singletons: Collection[Any]) -> None:
        if not singletons or labels is None:
            return
        values, n = labels.keys if labels.names is None else labels.names, math.prod(self.shape)
        if values.dtype != "int64" or not len(values):
            return
        if values.min() <= reserved.MISSING + n and reserved.are_of_rows(values, n).any():
            raise LimitError(
                f"{self.names[key]} has labels just above -2**63, which singletons take. Use text."
            )
