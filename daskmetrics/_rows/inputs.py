"""The inputs of one evaluation, opened and checked against each other."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from daskmetrics._core.schema import EXTRA, FEATURES, GRAPH, IDS, SHARED
from daskmetrics._io.images.sets import ImageSet
from daskmetrics._io.source import Source, titled
from daskmetrics._kernels import Array
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.label_lists import Listed
from daskmetrics._rows.making import BlockMaker, View
from daskmetrics._rows.scaling import Scaling

_MOST_POINTERS = 2**20


@dataclass(frozen=True)
class Join:
    """How rows pair, if not by position."""

    ids: Mapping[str, Source]
    unmatched: str
    keeps_ids: bool = False
    """Whether they are a column of the joined rows."""
    reads_features: bool = True
    """Whether a metric reads X. Otherwise X only has a say in which rows are scored."""

    def only(self, keys: Iterable[str]) -> Self:
        return replace(self, ids={key: self.ids[key] for key in keys})


@dataclass(frozen=True)
class Inputs:
    sources: Mapping[str, Source]
    """Each input by its key. All but the `SHARED` ones are clusterings."""
    row_filter: RowFilter
    join: Join | None = None
    """If there is one, the sources may differ in length, and only passes of the join read them."""
    restart: bool = False
    """Whether the same label in two groups is two clusters."""
    objects_restart: bool = False
    """Whether the same label in two groups is two objects."""
    views: Mapping[str, View] = field(default_factory=dict)
    """If there are any, these are the clusterings."""
    given_shape: tuple[int, ...] = ()
    """The shape that the labels were given in, with any axes of length 1."""
    by_position: bool = False
    """Whether the user said that rows pair by position, whatever ids they carry."""
    standardize: bool = False
    """Whether X is scored in standard units."""
    scalings: Mapping[str, Scaling] = field(default_factory=dict)
    """Those units, for the rows of each clustering, once a first pass has found them."""
    graph: "Inputs | None" = None
    """The edges between the rows, which passes of their own read."""
    found_noise: dict[str, Listed] = field(default_factory=dict)
    """The labels of noise in each labeling. The first pass of a run fills this in."""

    def only(self, keys: Iterable[str]) -> Self:
        sources = {key: self.sources[key] for key in keys}
        join = self.join and self.join.only(sources)
        return replace(self, sources=sources, join=join, found_noise={})

    def view(self, clustering: str) -> View:
        return self.views.get(clustering, View(clustering))

    def rules(self, clustering: str) -> RowFilter:
        """The filter for one clustering, with what is known of its noise and the truth's."""
        view, rules = self.view(clustering), self.row_filter
        if not self.found_noise:
            return rules
        true, pred = (self.found_noise.get(key, ()) for key in (view.true, view.pred))
        return replace(rules, noise_true=true, noise_pred=pred)

    @property
    def are_images(self) -> bool:
        first = next(iter(self.sources.values()), None)
        return isinstance(first, ImageSet) or (first is not None and len(first.shape) > 1)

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

    @property
    def stored(self) -> dict[str, Source]:
        """All that is read, which includes the ids of a join, and a graph."""
        ids = {f"on[{key!r}]": own for key, own in self.join.ids.items()} if self.join else {}
        return {**self.sources, **ids, **(self.graph.stored if self.graph else {})}

    @property
    def clusterings(self) -> list[str]:
        return list(self.views) or [key for key in self.sources if key not in SHARED]

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.sources.values())).shape

    @property
    def most_rows(self) -> int:
        """Those of the longest input. Before a join they may differ."""
        shapes = (s.shape[:1] if key == FEATURES else s.shape for key, s in self.sources.items())
        return max([*map(math.prod, shapes), self.graph.most_rows if self.graph else 0])

    @property
    def keeps_sparse(self) -> bool:
        """Narrow or fairly full blocks are quicker dense, and then no larger in effect."""
        X = self.sources.get(FEATURES)
        if X is None or X.n_stored is None:
            return False
        return X.shape[1] > 512 and X.n_stored < math.prod(X.shape) / 16

    @property
    def paths(self) -> list[str]:
        own = [
            path for key, source in self.sources.items() for path in source.paths() if path != key
        ]
        return own + [path for path in (self.graph.paths if self.graph else ()) if path != GRAPH]

    @cached_property
    def stored_values(self) -> tuple[Array, Array] | None:
        """If X stays sparse, it gives some row numbers and how many values precede each."""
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
        wanted = {*EXTRA, IDS, *(view.pred for view in views)}
        if features:
            wanted.add(FEATURES)
        wanted |= {view.true for view in views if truth}
        return {key: source for key, source in self.sources.items() if key in wanted}

    def block_maker(self) -> BlockMaker:
        names = {key: titled(key, source) for key, source in self.sources.items()}
        rules = {key: self.rules(key) for key in self.clusterings}
        return BlockMaker(
            names=names,
            shape=self.shape,
            rules=rules,
            keep_sparse=self.keeps_sparse,
            views=self.views,
            restart=self.restart,
            scalings=self.scalings,
        )
