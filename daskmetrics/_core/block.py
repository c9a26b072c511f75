"""What a statistic is made from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from daskmetrics._core.labels import SMALL, Labels, hashed, in_order, locate
from daskmetrics._core.memo import unlocked_property
from daskmetrics._core.schema import IDS, WEIGHTS
from daskmetrics._core.singletons import NO_SINGLETONS, Singletons, spelt_out
from daskmetrics._kernels import Array, counting
from daskmetrics.errors import DamagedDataError

Features = Any
"""A C-ordered float array, or a SciPy CSR array, with a row per sample."""
N_FOLDS = 32
_SMALL_PART = 256  # a part is one of many, so kernels repay their loading


def as_folds(hashes: Array) -> Array:
    return (hashes >> np.uint64(59)).astype(np.uint8)


def renumbered(names: Array, positions: Array) -> Array:
    """Turns `Block.names_at` into those of a larger input, where its rows have these positions."""
    return names if names.dtype == object else positions[names]


def _both(rows: Array, others: Array | None) -> Array:
    return rows if others is None else rows & others


@dataclass(frozen=True)
class Block:
    """Some rows of one clustering, with the truth and features if the pass reads them."""

    start: int
    pred: Labels
    true: Labels | None = None
    features: Features = None
    keep: Array | None = None
    """The rows to score, if not all."""
    singletons: Singletons = NO_SINGLETONS
    noise: Singletons = NO_SINGLETONS
    """Those labels of singletons that mark noise. Internal statistics leave such rows out."""
    keep_unignored: Array | None = None
    """What `keep` would be if no label were ignored, and rows without a true label were scored."""
    columns: Mapping[str, Labels] = field(default_factory=dict)
    """The extra columns of the schema, by name."""
    box: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    """Its shape and that of the input, if it is a box whose rows are not consecutive."""
    as_given: "Block | None" = None
    """The block before the labels of different groups were told apart, if they were."""
    taken: Array | None = None
    """The numbers of its rows, if they are only some of those that were read from `start` on."""

    @unlocked_property
    def noise_rows(self) -> tuple[Array | None, Array | None]:
        """The kept rows that are noise in the truth, and in the clustering. None if none can be."""

        def rows(labels: Labels | None, noise: tuple[Any, ...]) -> Array | None:
            return _both(labels.isin(noise), self.keep) if labels and noise else None

        return rows(self.true, self.noise[0]), rows(self.pred, self.noise[1])

    @property
    def n_noise(self) -> int:
        """The kept rows that are noise in the clustering."""
        return 0 if (rows := self.noise_rows[1]) is None else int(np.count_nonzero(rows))

    @property
    def noise_weight(self) -> float:
        """What those rows weigh together."""
        if (rows := self.noise_rows[1]) is None or self.all_weights is None:
            return self.n_noise
        return float(self.all_weights[rows].sum())

    @property
    def all_weights(self) -> Array | None:
        """Those of the kept rows are positive."""
        return self.columns[WEIGHTS].keys if WEIGHTS in self.columns else None

    @unlocked_property
    def weights(self) -> Array | None:
        """Those of the clustered rows, if rows have weights."""
        weights = self.all_weights
        return weights if weights is None or self.clustered is None else weights[self.clustered]

    @unlocked_property
    def clustered(self) -> Array | None:
        """The rows that internal statistics see, if not all: those kept that are no noise."""
        return self.keep if (noise := self.noise_rows[1]) is None else _both(~noise, self.keep)

    @unlocked_property
    def X(self) -> Features:
        """The features of the clustered rows."""
        return self.features if self.clustered is None else self.features[self.clustered]

    @unlocked_property
    def clusters(self) -> tuple[Array, Array]:
        """The predicted labels in this block, and each clustered row's index among them."""
        singletons = tuple(label for label in self.singletons[1] if label not in self.noise[1])
        small = SMALL if self.taken is None else _SMALL_PART
        return in_order(*self._spelt_out(self.pred, singletons).encode(self.clustered, small))

    def with_ignored(self) -> Self:
        """The block with the rows that were left out for an ignored or a missing true label."""
        return replace(self, keep=self.keep_unignored, true=self.true and self.true.filled())

    def with_classes_spelt_out(self) -> Self:
        true = self.true and self._spelt_out(self.true, self.singletons[0])
        return replace(self, true=true, singletons=((), self.singletons[1]))

    def spelt_out(self) -> Self:
        """The block with a label of its own for each singleton."""
        pred = self._spelt_out(self.pred, self.singletons[1])
        return replace(self.with_classes_spelt_out(), pred=pred, singletons=NO_SINGLETONS)

    def _spelt_out(self, labels: Labels, singletons: tuple[Any, ...]) -> Labels:
        return spelt_out(labels, singletons, self.all_positions()) if singletons else labels

    def only(self, rows: Array) -> Self:
        return replace(
            self, keep=_both(rows, self.keep), keep_unignored=_both(rows, self.keep_unignored)
        )

    def rearranged(self, pick: Callable[[Any], Any], positions: Array) -> Self:
        """A block of the rows that `pick` takes of each array. `positions` are their numbers."""

        def rows(values: Any) -> Any:
            return None if values is None else pick(values)

        def labels(own: Labels) -> Labels:
            return Labels(pick(own.keys), own.names, rows(own.missing))

        return replace(
            self,
            pred=labels(self.pred),
            true=self.true and labels(self.true),
            features=rows(self.features),
            keep=rows(self.keep),
            keep_unignored=rows(self.keep_unignored),
            columns={name: labels(own) for name, own in self.columns.items()},
            as_given=None,
            taken=positions,
        )

    def positions_at(self, rows: Array | slice) -> Array:
        if self.box is None and self.taken is None and not isinstance(rows, slice):
            return np.add(rows, self.start, dtype=np.int64)
        return self.all_positions()[rows]

    def without_singletons(self) -> Self:
        """The block without the rows that the clustering leaves alone, noise among them."""
        if not self.singletons[1]:
            return self
        return replace(self.only(~self.pred.isin(self.singletons[1])), singletons=NO_SINGLETONS)

    def clustered_by(self, column: str) -> Self:
        """The same rows and features, with an extra column as their only labels."""
        return replace(
            self,
            pred=self.columns[column],
            true=None,
            columns={},
            singletons=NO_SINGLETONS,
            noise=NO_SINGLETONS,
        )

    def all_positions(self) -> Array:
        """The rows' numbers in the input, in C order."""
        if self.taken is not None:
            return self.taken
        if self.box is None:
            return np.arange(self.start, self.start + len(self.pred.keys))
        own, whole = self.box
        steps = (np.arange(n) * math.prod(whole[axis + 1 :]) for axis, n in enumerate(own))
        return np.ravel(sum(np.ix_(*steps), self.start))

    def find(self, positions: Array) -> tuple[slice, Array]:
        """Which of some rows, given by ascending numbers, lie here, and their places."""
        own = self.all_positions()
        span = slice(*positions.searchsorted([own[0], own[-1] + 1]) if len(own) else (0, 0))
        return span, own.searchsorted(positions[span])

    @property
    def positions(self) -> Array:
        """The numbers of the clustered rows."""
        return self.all_positions()[... if self.clustered is None else self.clustered]

    def names_at(self, rows: Array) -> Array:
        """What users call some clustered rows: their ids as objects, or else their numbers."""
        places = rows if self.clustered is None else np.flatnonzero(self.clustered)[rows]
        if IDS not in self.columns:
            return self.positions_at(places)
        return np.array(self.columns[IDS].take(places).in_order(), object)

    def row_hashes(self, rows: Array | slice = slice(None)) -> Array:
        """As good as random, and the same for a row in any block and any clustering."""
        ids = self.columns.get(IDS)
        return hashed((ids.hashes() if ids else self.all_positions())[rows], salt=1)

    def folds(self) -> Array:
        """Deals the rows into `N_FOLDS` random sets."""
        are_consecutive = self.box is None and self.taken is None
        if not are_consecutive or IDS in self.columns or len(self.pred.keys) < SMALL:
            return as_folds(self.row_hashes())
        return counting.assign_folds(self.start, len(self.pred.keys))

    def codes(self, known: Array) -> Array:
        """Each clustered row's index in the vocabulary that an earlier pass found."""
        labels, codes = self.clusters
        places = locate(labels, known)
        if (places < 0).any():
            raise DamagedDataError(
                f"labels_pred changed between two passes, in the block from row {self.start:,}. "
                "Score it once nothing writes to it."
            )
        return places[codes]

    def spread_out(self, values: Array, fill: float) -> Array:
        """Values of the clustered rows laid out over all rows."""
        if self.clustered is None:
            return values
        everywhere = np.full(len(self.clustered), fill, values.dtype)
        everywhere[self.clustered] = values
        return everywhere
