"""The inputs of one evaluation, opened and checked against each other."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import BY
from daskmetrics._groups.sources import is_axis, open_groups
from daskmetrics._io.files import StorageOptions
from daskmetrics._io.images.lists import is_image_list, open_image_list
from daskmetrics._io.images.sets import ImageSet, pair_images
from daskmetrics._io.opening import open_source
from daskmetrics._io.source import Source, titled
from daskmetrics._io.versions import one_version
from daskmetrics._io.views import aligned, squeezed
from daskmetrics._joins.id_columns import Join, id_names, open_ids, split_frame
from daskmetrics._kernels import Array
from daskmetrics._rows.filtering import Listed, RowFilter
from daskmetrics._rows.making import BESIDE, FEATURES, SHARED, TRUE, BlockMaker, View
from daskmetrics._rows.shapes import aligned_features, check_labels, checked_features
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
    objects_restart: bool = False
    """Whether the same label in two groups is two objects."""
    views: Mapping[str, View] = field(default_factory=dict)
    """If there are any, these are the clusterings."""
    given_shape: tuple[int, ...] = ()
    """With any axes of length 1."""
    by_position: bool = False
    """Whether the user said that rows pair by position, whatever ids they carry."""
    found_noise: dict[str, Listed] = field(default_factory=dict)
    """The labels of noise in each labeling. The first pass of a run fills this in."""

    @classmethod
    @one_version()
    def open(
        cls,
        given: Mapping[str, Any],
        row_filter: RowFilter | None = None,
        options: StorageOptions = None,
        on: Any = None,
        unmatched: str = "raise",
        restart: bool | None = None,
    ) -> Self:
        rules = row_filter or RowFilter()
        if names := id_names(on, unmatched, given):
            sources, ids = _open_with_ids(given, names, options)
            rules = rules.with_unmatched_singletons() if unmatched == "singleton" else rules
            inputs = cls(sources, rules, Join(ids, unmatched))
        else:
            sources, shape = _open_by_position(given, options)
            inputs = cls(sources, rules, given_shape=shape, by_position=on is False)
        if restart and BY not in sources:
            raise InputError(
                "labels_restart needs the groups in which they restart. Pass by (--by)."
            )
        if inputs.are_images and rules.noise_pred is None:  # there -1 is background or void
            rules = replace(rules, noise_true=(), noise_pred=())
        are_sets = any(isinstance(source, ImageSet) for source in sources.values())
        return replace(
            inputs,
            row_filter=rules,
            restart=are_sets if restart is None else bool(restart),
            objects_restart=BY in sources and (restart is None or bool(restart)),
        )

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
        rules = {key: self.rules(key) for key in self.clusterings}
        return BlockMaker(names, self.shape, rules, self.keeps_sparse, self.views, self.restart)


def _open_by_position(
    given: Mapping[str, Any], options: StorageOptions
) -> tuple[dict[str, Source], tuple[int, ...]]:
    """The sources, and the shape that the first labels were given in."""
    labels = [key for key in given if key not in (FEATURES, BY)]
    by = given.get(BY)
    lists_images = (by is None or (is_axis(by) and by == 0)) and any(
        is_image_list(given[key]) for key in labels
    )
    opener = open_image_list if lists_images else partial(open_source, role="labels")
    sources = {key: opener(given[key], key, options=options) for key in labels}
    first = sources[labels[0]]
    if BY in given and not lists_images:
        sources[BY] = open_groups(by, first, options)
    if any(isinstance(source, ImageSet) for source in sources.values()):
        sources = pair_images(sources)
    dims = next((own for source in sources.values() if (own := squeezed(source).dims)), None)
    sources = {key: aligned(squeezed(source), dims) for key, source in sources.items()}
    check_labels(sources)
    if FEATURES in given:
        features = open_source(given[FEATURES], FEATURES, "features", options)
        sources[FEATURES] = aligned_features(features, [(k, sources[k]) for k in labels])
    return sources, first.shape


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
