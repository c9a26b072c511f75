"""The cluster of every row, by which the ends of edges are looked up."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.labels import (
    Labels,
    Vocabulary,
    encode,
    in_order,
    is_text,
    locate,
    rows_by_shard,
    vocabulary,
)
from daskmetrics._core.schema import BY, IDS
from daskmetrics._core.table import pack
from daskmetrics._engine.passes.base import concatenate
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, StartEarly, run, statistic
from daskmetrics._groups.gathering import CLUSTER_SIZES
from daskmetrics._kernels import Array

LEFT_OUT = -1
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,30}")
_ROW_BYTES, _ID_BYTES, _COPIES = 4, 16, 3  # as they are joined, sent and used


@dataclass(frozen=True)
class Nodes:
    """Clusters are numbered: first those that have a label, and then each singleton."""

    clusters: Array
    """That of each row, or `LEFT_OUT`."""
    labels: Array
    groups: Array | None
    """The group of every cluster, by its place among `group_labels`, if clusters keep to groups."""
    group_labels: Vocabulary = None

    def sizes(self) -> Array:
        return np.bincount(self.clusters[self.clusters >= 0], minlength=len(self.labels))

    def by_group(self, n_clusters: int) -> Iterator[tuple[Any, Array, Array]]:
        """Each group's label, its clusters, and those of them that have a label.

        Without groups, all clusters are in one whose label is None.
        """
        names, members = [None], [np.arange(n_clusters)]
        if self.groups is not None:
            names = self.group_labels.tolist()
            members = rows_by_shard(self.groups, range(len(names)))
        for name, own in zip(names, members, strict=False):
            yield name, own, own[own < len(self.labels)]


class Ids(NamedTuple):
    known: Vocabulary
    rows: Array
    """The row of each."""

    def rows_of(self, ends: Labels) -> Array:
        """-1 for an end that is no row's id.

        Each column of a text table gets a type of its own, so "7" and 7 are one id here.
        """
        coded = ends.coded()
        names, are_usable = coded.names, np.ones(len(coded.names), bool)
        if is_text(self.known) and not is_text(names):
            names = np.array(list(map(str, names.tolist())), object)
        elif is_text(names) and not is_text(self.known):
            numbers = [int(text) if _NUMBER.fullmatch(text) else None for text in names.tolist()]
            are_usable = np.array([number is not None for number in numbers])
            names = vocabulary([number or 0 for number in numbers])
        places = np.append(np.where(are_usable, locate(names, self.known), -1), -1)
        return np.asarray(np.where(places < 0, -1, self.rows[places])[coded.keys])

    def may_have_lost_zeros(self, ends: Labels) -> bool:
        return is_text(self.known) and (ends.names is None or not is_text(ends.names))


def _compact(labels: Labels, keep: Array | None) -> Labels:
    """Rows that are not kept count as missing."""
    coded = Labels(
        labels.keys, labels.names, labels.missing if keep is None else labels.gaps | ~keep
    ).coded()
    return replace(coded, keys=coded.keys.astype(np.min_scalar_type(-len(coded.names) - 1)))


def _labels_of(block: Block) -> list[tuple[Labels, Array]]:
    """Each row's label, and the places of the singletons."""
    singles = block.pred.isin(block.singletons[1])
    singles = singles if block.keep is None else singles & block.keep
    clustered = ~singles if block.keep is None else ~singles & block.keep
    return [(_compact(block.pred, clustered), block.positions_at(np.flatnonzero(singles)))]


def _labels_in_groups(block: Block) -> list[tuple[Labels, Array]]:
    return _labels_of(block.as_given or block)


def _column_of(name: str, block: Block) -> list[Labels]:
    column = block.columns[name]
    return [column if name == IDS else _compact(column, None)]


def _gathering(scope: Scope, leaf: Any, row_bytes: int) -> Reduction:
    """Its value has an item for each block."""
    n, memory = scope.inputs.shape[0], scope.resources.process_memory
    if _COPIES * row_bytes * n > memory * 3 // 4:
        scope.refuse(
            f"A graph's edges are looked up among {n:,} rows, which needs workers of "
            f"{math.ceil(4 * row_bytes * n / 1e9):,} GB. Give each more memory."
        )
    return Reduction(
        stage="nodes", leaf=leaf, merge=concatenate, features=False, memory=2 * row_bytes * n
    )


def _numbered(parts: Sequence[tuple[Labels, Array]]) -> Nodes:
    own = Labels.concatenate([labels for labels, _ in parts])
    labels, ranks = in_order(own.names, np.arange(len(own.names)))
    singles = np.concatenate([positions for _, positions in parts])
    kind = np.min_scalar_type(-len(labels) - len(singles) - 1)
    clusters = np.append(ranks, LEFT_OUT).astype(kind)[own.keys]
    clusters[singles] = len(labels) + np.arange(len(singles))
    return Nodes(clusters, labels, None)


def _guess() -> list[tuple[Labels, Array]]:
    return [(Labels(np.zeros(1, int), np.zeros(1, int)), np.empty(0, int))]


@statistic
def NODES(scope: Scope) -> Recipe[Nodes]:
    yield StartEarly(CLUSTER_SIZES)  # from which a report counts the clusters
    yield StartEarly(ROW_IDS)
    return _numbered((yield from run(_gathering(scope, _labels_of, _ROW_BYTES), _guess)))


@statistic
def GROUPS_OF_ROWS(scope: Scope) -> Recipe[Labels]:
    request = _gathering(scope, partial(_column_of, BY), _ROW_BYTES)
    return Labels.concatenate((yield from run(request, lambda: [_guess()[0][0]])))


@statistic
def NODES_IN_GROUPS(scope: Scope) -> Recipe[Nodes]:
    """A label in two groups is two clusters here. A row without a group is left out."""
    yield StartEarly(GROUPS_OF_ROWS)
    nodes = _numbered((yield from run(_gathering(scope, _labels_in_groups, _ROW_BYTES), _guess)))
    groups = yield from GROUPS_OF_ROWS
    rows = np.flatnonzero((nodes.clusters >= 0) & (groups.keys >= 0))
    pairs, places = encode(pack(nodes.clusters[rows], groups.keys[rows]))
    clusters, old = np.full(len(nodes.clusters), LEFT_OUT, np.int32), pairs >> 32
    clusters[rows] = places
    return Nodes(
        clusters, nodes.labels[old[old < len(nodes.labels)]], pairs & 0xFFFFFFFF, groups.names
    )


@statistic
def ROW_IDS(scope: Scope) -> Recipe[Ids | None]:
    """They are None if edges name rows by their numbers."""
    if (source := scope.inputs.sources.get(IDS)) is None:
        return None
    request = _gathering(scope, partial(_column_of, IDS), _ID_BYTES + (source.text_bytes or 0))
    ids = Labels.concatenate((yield from run(request, lambda: [_guess()[0][0]])))
    known, places = ids.encode()
    rows = np.empty(len(places), np.min_scalar_type(-len(places) - 1))
    rows[places] = np.arange(len(places))
    return Ids(known, rows)
