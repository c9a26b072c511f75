"""The inputs of one evaluation: opened, checked against each other, and turned into blocks."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from daskmetrics._files import StorageOptions
from daskmetrics._kernels import Array
from daskmetrics._sources.base import Piece, Region, Source, describe, extent
from daskmetrics._sources.filtering import Omissions, RowFilter
from daskmetrics._sources.id_columns import Join, id_names, open_ids, split_frame
from daskmetrics._sources.opening import open_source
from daskmetrics._sources.values import as_features, as_labels
from daskmetrics._sources.views import aligned, squeezed, transposed
from daskmetrics._stats.block import Block
from daskmetrics._stats.labels import Labels
from daskmetrics.errors import DamagedDataError, InputError, LimitError

TRUE, FEATURES = "labels_true", "X"
MAX_ROWS = 10**16
_MOST_POINTERS = 2**20


@dataclass(frozen=True)
class BlockMaker:
    """Turns the pieces read for a region into a block per clustering. Holds no data."""

    names: Mapping[str, str]
    shape: tuple[int, ...]
    row_filter: RowFilter
    keep_sparse: bool

    def sharing(
        self, region: Region, pieces: Mapping[str, Piece]
    ) -> Callable[[str, Piece], tuple[Block, Omissions]]:
        """From the truth and features of a region, what makes each clustering's block."""
        start = sum(s.start * math.prod(self.shape[axis + 1 :]) for axis, s in enumerate(region))
        true = self._labels(TRUE, region, pieces[TRUE]) if TRUE in pieces else None
        features = None
        if FEATURES in pieces:
            features = self.parse(FEATURES, pieces[FEATURES])
            self._check_size(FEATURES, region, features.shape[0])
        ignored_by_truth = self.row_filter.ignored_by_truth(true) if true else None

        def make(key: str, piece: Piece) -> tuple[Block, Omissions]:
            pred = self._labels(key, region, piece)
            keep, omissions = self.row_filter.apply(start, true, pred, ignored_by_truth)
            return Block(start, pred, true, features, keep), omissions

        return make

    def parse(self, key: str, piece: Piece) -> Piece:
        """A piece as `Labels` or as features. Parsing it again changes nothing."""
        if key == FEATURES:
            return as_features(piece, self.names[key], self.keep_sparse)
        return as_labels(piece, self.names[key])

    def _labels(self, key: str, region: Region, piece: Piece) -> Labels:
        labels: Labels = self.parse(key, piece)
        self._check_size(key, region, len(labels.keys))
        return labels

    def _check_size(self, key: str, region: Region, size: int) -> None:
        if size != math.prod(extent(region)):
            raise DamagedDataError(
                f"{self.names[key]} gave {size:,} rows for {describe(region)}. If it is a Dask "
                "array, its declared chunks are wrong; call compute_chunk_sizes()."
            )


@dataclass(frozen=True)
class Inputs:
    sources: Mapping[str, Source]
    """By argument name. All but `TRUE` and `FEATURES` are clusterings."""
    row_filter: RowFilter
    join: Join | None = None
    """If there is one, the sources may differ in length, and only passes of the join read them."""

    @classmethod
    def open(
        cls,
        given: Mapping[str, Any],
        row_filter: RowFilter | None = None,
        options: StorageOptions = None,
        on: Any = None,
        unmatched: str = "raise",
    ) -> Self:
        if names := id_names(on, unmatched, given):
            return cls._open_with_ids(given, row_filter or RowFilter(), options, names, unmatched)
        sources = {
            key: squeezed(open_source(data, key, "labels", options))
            for key, data in given.items()
            if key != FEATURES
        }
        dims = next(iter(sources.values())).dims
        sources = {key: aligned(source, dims) for key, source in sources.items()}
        _check_labels(sources)
        if FEATURES in given:
            features = open_source(given[FEATURES], FEATURES, "features", options)
            sources[FEATURES] = _aligned_features(features, list(sources.items()))
        return cls(sources, row_filter or RowFilter())

    @classmethod
    def _open_with_ids(
        cls,
        given: Mapping[str, Any],
        row_filter: RowFilter,
        options: StorageOptions,
        names: Mapping[str, Any],
        unmatched: str,
    ) -> Self:
        sources, ids = {}, {}
        for key, name in names.items():
            data, name = split_frame(given[key], name, key)
            if key == FEATURES:
                sources[key] = _checked_features(open_source(data, key, "features", options))
            else:
                _check_labels(
                    {key: (source := squeezed(open_source(data, key, "labels", options)))}
                )
                if len(source.shape) > 1 or not source.shape[0]:
                    raise InputError(
                        f"{titled(key, source)} has the shape {source.shape}. To join on ids, "
                        "pass a label per row."
                    )
                sources[key] = source
            ids[key] = open_ids(name, key, sources[key], options)
        return cls(sources, row_filter, Join(ids, unmatched))

    def only(self, keys: Iterable[str]) -> Self:
        sources = {key: self.sources[key] for key in keys}
        return type(self)(sources, self.row_filter, self.join and self.join.only(sources))

    def side(self, key: str) -> "Inputs":
        """One input of a join: its labels as the truth, and its ids in place of a clustering."""
        assert self.join
        labels = {TRUE: self.sources[key]} if self.join.with_labels and key != FEATURES else {}
        return Inputs(labels | {"on": self.join.ids[key]}, RowFilter())

    @property
    def stored(self) -> dict[str, Source]:
        """With the ids."""
        ids = self.join.ids if self.join else {}
        return {**self.sources, **{f"on[{key!r}]": source for key, source in ids.items()}}

    @property
    def clusterings(self) -> list[str]:
        return [key for key in self.sources if key not in (TRUE, FEATURES)]

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.sources.values())).shape

    @property
    def keeps_sparse(self) -> bool:
        """Narrow or fairly full blocks are quicker dense, and then no larger in effect."""
        X = self.sources.get(FEATURES)
        if X is None or X.n_stored is None:
            return False
        return X.shape[1] > 512 and X.n_stored < math.prod(X.shape) / 16

    @property
    def paths(self) -> list[str]:
        return [source.name for key, source in self.sources.items() if source.name != key]

    @cached_property
    def stored_values(self) -> tuple[Array, Array] | None:
        """If X stays sparse: some row numbers, and how many values are stored before each."""
        if not self.keeps_sparse:
            return None
        X = self.sources[FEATURES]
        n, stride = X.shape[0], -(-X.shape[0] // _MOST_POINTERS)
        if (pointers := X.row_pointers(stride)) is None:
            return None
        # Damaged pointers are reported when their rows are read.
        before = np.maximum.accumulate(np.append(pointers, X.n_stored or 0).clip(0, X.n_stored))
        return np.append(np.arange(0, n, stride), n), before

    def needed(self, clusterings: Iterable[str], truth: bool, features: bool) -> dict[str, Source]:
        """The sources that blocks of some clusterings are made from."""
        truth = truth or self.row_filter.needs_truth
        wanted = {*clusterings, *([TRUE] if truth else []), *([FEATURES] if features else [])}
        return {key: source for key, source in self.sources.items() if key in wanted}

    def block_maker(self) -> BlockMaker:
        names = {key: titled(key, source) for key, source in self.sources.items()}
        return BlockMaker(names, self.shape, self.row_filter, self.keeps_sparse)


def titled(key: str, source: Source) -> str:
    return key if source.name == key else f"{key} ({source.name})"


def _check_labels(sources: Mapping[str, Source]) -> None:
    first_key, first = next(iter(sources.items()))
    for key, source in sources.items():
        if not source.shape or source.n_stored is not None:
            raise InputError(f"{titled(key, source)} must be a dense array with a label per row.")
        if math.prod(source.shape) > MAX_ROWS:
            raise LimitError(
                f"{titled(key, source)} has {math.prod(source.shape):,} labels, and the limit is "
                f"{MAX_ROWS:.0e}. Check its shape, or score a part of it."
            )
        if source.shape != first.shape:
            sizes = [" × ".join(f"{n:,}" for n in s.shape) for s in (first, source)]
            raise InputError(
                f"{titled(first_key, first)} has {sizes[0]} labels but {titled(key, source)} has "
                f"{sizes[1]}. Rows pair by position, so pass labels of the same length and shape, "
                "or join them on their ids with on= (--on)."
            )
        dims = source.dims or (), first.dims or ()
        if dims[0] != dims[1] and set(dims[0]) == set(dims[1]):
            raise InputError(
                f"{titled(key, source)} has the axes {dims[0]} but {titled(first_key, first)} has "
                f"{dims[1]}. Transpose one of them."
            )


def _checked_features(X: Source) -> Source:
    title = titled(FEATURES, X)
    if 0 in X.shape:
        raise InputError(f"{title} is empty, with shape {X.shape}. Pass a row per sample.")
    if len(X.shape) != 2:
        raise InputError(
            f"{title} has shape {X.shape} but must be 2-D, a row per sample. "
            "For a single feature use X.reshape(-1, 1)."
        )
    if X.dtype.kind not in "biufO":
        raise InputError(f"{title} has type {X.dtype}. Features must be real numbers.")
    return X


def _aligned_features(X: Source, labels: Sequence[tuple[str, Source]]) -> Source:
    title, (key, first) = titled(FEATURES, _checked_features(X)), labels[-1]
    if len(first.shape) != 1:
        raise InputError(
            f"{titled(key, first)} has shape {first.shape}, but beside X the labels must be 1-D. "
            "Flatten them in the order of X's rows, or check the order of the arguments."
        )
    # dim_0 and dim_1 are xarray's defaults, and say nothing.
    samples = {source.dims[0] for _, source in labels if source.dims} - {"dim_0", "dim_1", None}
    if X.dims and X.dims[1] in samples and X.dims[0] not in samples:
        X = transposed(X)
    if X.shape[0] != first.shape[0]:
        cure = "Rows pair by position, so pass inputs of the same length."
        if X.shape[1] == first.shape[0]:
            cure = "X looks transposed: pass X.T, or store it with a row per sample."
        raise InputError(
            f"{title} has {X.shape[0]:,} rows but {titled(key, first)} has {first.shape[0]:,} "
            f"labels. {cure}"
        )
    return X
