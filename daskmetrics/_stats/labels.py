"""Labels as integer keys, and the sorted vocabularies that name clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._kernels import Array, counting
from daskmetrics.errors import InputError

# Below this many rows NumPy finishes before a kernel could be loaded.
SMALL = 20_000


@dataclass(frozen=True)
class Labels:
    """One labeling of a block of rows."""

    keys: Array
    """Integers: the labels themselves, or indexes into `names`. Arbitrary where missing."""
    names: Array | None = None
    """A sorted vocabulary."""
    missing: Array | None = None

    def name(self, keys: Array) -> Array:
        """The user's labels for some keys."""
        return _widened(keys if self.names is None else self.names[keys])

    def in_order(self) -> list[Any]:
        """The user's label of each row that has one."""
        return list(
            self.name(self.keys if self.missing is None else self.keys[~self.missing]).tolist()
        )

    def encode(self, keep: Array | None = None) -> tuple[Array, Array]:
        """The vocabulary of the kept rows, and each kept row's index in it."""
        keys, codes = encode(self.keys if keep is None else self.keys[keep])
        return self.name(keys), codes

    def isin(self, labels: Sequence[Any]) -> Array:
        """Which rows carry one of `labels`."""
        if self.names is None:
            keys = [label for label in labels if isinstance(label, int)]
        else:
            wanted = set(labels)
            keys = [key for key, name in enumerate(self.names.tolist()) if name in wanted]
        limits = np.iinfo(self.keys.dtype)
        keys = [key for key in keys if limits.min <= key <= limits.max]
        if len(keys) == 1:
            found: Array = self.keys == keys[0]
        else:
            found = np.isin(self.keys, np.array(keys, self.keys.dtype))
        return found if self.missing is None else found & ~self.missing


def encode(values: Array, in_runs: bool = False) -> tuple[Array, Array]:
    """The distinct values in order, and each value's index among them.

    `in_runs` says that they are a few sorted runs, which a stable sort only has to merge.
    """
    if values.dtype.kind == "O":
        return _encode_objects(values.tolist())
    if len(values) < SMALL or values.dtype.kind == "b":
        distinct, codes = np.unique(values, return_inverse=True)
        return distinct, codes.astype(np.int32)
    low = values.min()
    span = int(values.max()) - int(low) + 1
    if span <= 4 * len(values):
        offsets, codes = counting.number_in_range(values, low, span)
    elif not in_runs and (hashed := _encode_by_hash(values)):
        return hashed
    elif in_runs or span > 2**31:
        order = np.argsort(values, kind="stable" if in_runs else None)
        return counting.number_in_order(values[order], order)
    else:  # sorting values is several times quicker than sorting their indexes
        tagged = (values - low).astype(np.int64) << 32 | np.arange(len(values))
        tagged.sort()
        offsets, codes = counting.number_in_order(tagged >> 32, tagged & 0xFFFFFFFF)
    return offsets.astype(values.dtype) + low, codes


def _encode_by_hash(values: Array) -> tuple[Array, Array] | None:
    """Quick while the table stays in cache and values repeat, so None if many are distinct."""
    capacity = min(1 << 17, len(values) // 8)
    distinct, codes = np.empty(capacity, values.dtype), np.empty(len(values), np.int32)
    found = counting.number_by_hash(values, (2 * capacity - 1).bit_length(), distinct, codes)
    if found < 0:
        return None
    order = np.argsort(distinct[:found])
    rank = np.empty(found, np.int32)
    rank[order] = np.arange(found, dtype=np.int32)
    return distinct[order], rank[codes]


def _encode_objects(values: list[Any]) -> tuple[Array, Array]:
    distinct = sorted(set(values))
    index = {value: code for code, value in enumerate(distinct)}
    codes = np.fromiter(map(index.__getitem__, values), np.int32, len(values))
    return vocabulary(distinct), codes


def vocabulary(labels: Sequence[Any]) -> Array:
    """Python labels as bool, int64 or uint64 where that loses nothing, else as objects."""
    if all(isinstance(label, int) for label in labels):
        if labels and all(isinstance(label, bool) for label in labels):
            return np.array(labels, bool)
        low, high = min(labels, default=0), max(labels, default=0)
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                return np.array(labels, dtype)
    return np.array(labels, object)


def _widened(labels: Array) -> Array:
    if labels.dtype.kind in "iu" and not (len(labels) and int(labels.max()) >= 2**63):
        return labels.astype(np.int64, copy=False)
    return labels


def is_text(labels: Array) -> bool:
    return len(labels) > 0 and isinstance(labels[0], str)


def union(vocabularies: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The joint vocabulary, and where each given one's labels lie in it."""
    used = [labels for labels in vocabularies if len(labels)] or [vocabularies[0]]
    if len({is_text(labels) for labels in used}) > 1:
        raise InputError(
            "Some labels are text and others are numbers, so it is unclear whether 1 and '1' are "
            "one cluster. Convert them all to one type."
        )
    if len({labels.dtype for labels in used}) > 1:  # NumPy would pass mixed integers through floats
        used = [labels.astype(object) for labels in used]
    joint, codes = encode(np.concatenate(used), in_runs=True)
    return joint, np.split(codes, np.cumsum([len(labels) for labels in vocabularies[:-1]]))


def locate(labels: Array, known: Array) -> Array:
    """Where each of `labels` lies in the vocabulary `known`, or -1."""
    if not len(known) or not len(labels):
        return np.full(len(labels), -1, np.int32)
    if labels.dtype != known.dtype:
        labels, known = labels.astype(object), known.astype(object)
    places = np.minimum(np.searchsorted(known, labels), len(known) - 1)
    return np.where(known[places] == labels, places, -1).astype(np.int32)
