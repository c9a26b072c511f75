"""The inputs of one evaluation, opened and checked against each other."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from daskmetrics._files import StorageOptions
from daskmetrics._kernels import Array
from daskmetrics._sources.base import Source, titled
from daskmetrics._sources.filtering import RowFilter
from daskmetrics._sources.grouping import open_groups
from daskmetrics._sources.id_columns import Join, id_names, open_ids, split_frame
from daskmetrics._sources.image_sets import ImageSet, pair_images
from daskmetrics._sources.making import BESIDE, FEATURES, SHARED, TRUE, BlockMaker, View
from daskmetrics._sources.opening import open_source
from daskmetrics._sources.shapes import aligned_features, check_labels, checked_features
from daskmetrics._sources.views import aligned, squeezed
from daskmetrics._stats.block import BY
from daskmetrics.errors import InputError

__all__ = ["FEATURES", "SHARED", "TRUE", "BlockMaker", "Inputs", "View", "titled"]
_MOST_POINTERS = 2**20


@dataclass(frozen=True)
class Inputs:
    sources: Mapping[str, Source]
    """By argument name. All but the `SHARED` ones are clusterings."""
    row_filter: RowFilter
    join: Join | None = None
    """If there is one, the sources may differ in length, and only passes of the join read them."""
    restart: bool = False
    """Whether the same label in two groups is two clusters."""
    views: Mapping[str, View] = field(default_factory=dict)
    """If there are any, these are the clusterings."""
    given_shape: tuple[int, ...] = ()
    """With any axes of length 1."""
    by_position: bool = False
    """Whether the user said that rows pair by position, whatever ids they carry."""

    @classmethod
    def open(
        cls,
        given: Mapping[str, Any],
        row_filter: RowFilter | None = None,
        options: StorageOptions = None,
        on: Any = None,
        unmatched: str = "raise",
    ) -> Self:
        row_filter = row_filter or RowFilter()
        if names := id_names(on, unmatched, given):
            sources, ids = _open_with_ids(given, names, options)
            groupless = row_filter.groupless or unmatched == "singleton"
            return cls(sources, replace(row_filter, groupless=groupless), Join(ids, unmatched))
        labels = [key for key in given if key not in (FEATURES, BY)]
        sources = {key: open_source(given[key], key, "labels", options) for key in labels}
        first = sources[labels[0]]
        if BY in given:
            sources[BY] = open_groups(given[BY], first, options)
        if are_files := any(isinstance(source, ImageSet) for source in sources.values()):
            sources = pair_images(sources)
        dims = squeezed(first).dims
        sources = {key: aligned(squeezed(source), dims) for key, source in sources.items()}
        check_labels(sources)
        if FEATURES in given:
            features = open_source(given[FEATURES], FEATURES, "features", options)
            sources[FEATURES] = aligned_features(features, [(k, sources[k]) for k in labels])
        return cls(
            sources, row_filter, restart=are_files, given_shape=first.shape, by_position=on is False
        )

    def only(self, keys: Iterable[str]) -> Self:
        sources = {key: self.sources[key] for key in keys}
        return replace(self, sources=sources, join=self.join and self.join.only(sources))

    def view(self, clustering: str) -> View:
        return self.views.get(clustering, View(clustering))

    def place(self, position: int) -> int | tuple[Any, ...]:
        """Where users find a row: by its number, its coordinates, or its file and coordinates."""
        first = next(iter(self.sources.values()))
        if isinstance(first, ImageSet):
            number = int(np.searchsorted(first.edges, position, "right")) - 1
            name, image = list(first.images.items())[number]
            return name, *map(int, np.unravel_index(position - first.edges[number], image.shape))
        if len(self.shape) == 1:
            return position
        return tuple(map(int, np.unravel_index(position, self.given_shape)))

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
        return list(self.views) or [key for key in self.sources if key not in SHARED]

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
        views = list(map(self.view, clusterings))
        wanted = {*BESIDE, *[FEATURES] * features, *(view.pred for view in views)}
        wanted |= {view.true for view in views if truth}
        return {key: source for key, source in self.sources.items() if key in wanted}

    def block_maker(self) -> BlockMaker:
        names = {key: titled(key, source) for key, source in self.sources.items()}
        rules = self.row_filter, self.keeps_sparse, self.views, self.restart
        return BlockMaker(names, self.shape, *rules)


def _open_with_ids(
    given: Mapping[str, Any], names: Mapping[str, Any], options: StorageOptions
) -> tuple[dict[str, Source], dict[str, Source]]:
    sources, ids = {}, {}
    for key, name in names.items():
        data, name = split_frame(given[key], name, key)
        if key == FEATURES:
            sources[key] = checked_features(open_source(data, key, "features", options))
        else:
            check_labels({key: (source := squeezed(open_source(data, key, "labels", options)))})
            if len(source.shape) > 1 or not source.shape[0]:
                raise InputError(
                    f"{titled(key, source)} has the shape {source.shape}. To join on ids, "
                    "pass a label per row."
                )
            sources[key] = source
        ids[key] = open_ids(name, key, sources[key], options)
    return sources, ids
