"""Labels as integer keys, and the sorted vocabularies that name clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.texts import Texts
from daskmetrics._kernels import Array, counting
from daskmetrics.errors import InputError

# Below this many rows NumPy finishes before a kernel could be loaded.
SMALL = 20_000
FEW_TEXTS = 2048

Vocabulary = Any
"""Distinct labels: a sorted array, or `Texts` where there are more than a few of those."""


@dataclass(frozen=True)
class Labels:
    """One labeling of a block of rows."""

    keys: Array
    """Integers: the labels themselves, or indexes into `names`. Arbitrary where missing.

    A column of quantities has float64 keys, and is only cut and joined.
    """
    names: Vocabulary = None
    missing: Array | None = None

    @classmethod
    def of_texts(cls, texts: Texts, missing: Array | None) -> Self:
        """`texts` holds those of the rows that are not missing."""
        names: Vocabulary
        names, codes = texts.encode()
        names, codes = in_order(names, codes) if len(names) <= FEW_TEXTS else (names, codes)
        if missing is None:
            return cls(codes, names)
        keys = np.full(len(missing), -1, np.int32)
        keys[~missing] = codes
        return cls(keys, names, missing)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        keys, names, missing = [part.keys for part in parts], None, None
        if any(part.names is not None or part.keys.dtype != keys[0].dtype for part in parts):
            coded = [part.coded() for part in parts]
            names, places = union([part.names for part in coded])
            keys = [np.append(p, np.int32(-1))[c.keys] for p, c in zip(places, coded, strict=True)]
        if any(part.missing is not None for part in parts):
            missing = np.concatenate([part.gaps for part in parts])
        return cls(np.concatenate(keys), names, missing)

    @property
    def gaps(self) -> Array:
        return np.zeros(len(self.keys), bool) if self.missing is None else self.missing

    def coded(self) -> Self:
        """The same labels, with just those that occur as names, and -1 where one is missing."""
        if self.missing is None:
            return type(self)(*self.encode()[::-1])
        codes = np.full(len(self.keys), -1, np.int32)
        names, codes[~self.missing] = self.encode(~self.missing)
        return type(self)(codes, names, self.missing)

    def take(self, rows: Array | slice) -> Self:
        """Some rows, without the names of the rest."""
        missing = None if self.missing is None else self.missing[rows]
        some = type(self)(self.keys[rows], self.names, missing)
        return some if self.names is None else some.coded()

    def renamed(self, rows: Array, labels: Array) -> Self:
        """It gives the marked rows reserved `labels`, in order: one for all, or one each."""
        rest = type(self)(self.keys, self.names, self.gaps | rows).coded()
        names, (old, new) = union([rest.names, labels])
        keys = np.append(old, np.int32(-1))[rest.keys]
        keys[rows] = new
        missing = self.gaps & ~rows
        return type(self)(keys, names, missing if missing.any() else None)

    def filled(self, rows: Array | None = None) -> Self:
        """It gives the reserved label to the rows that lack one, or to some of them."""
        rows = self.missing if rows is None else rows
        if rows is None or not rows.any():
            return self
        return self.renamed(rows, np.array([reserved.MISSING]))

    def hashes(self) -> Array:
        """A hash for each row. It depends on the row's label alone, in any block and process."""
        if self.names is None or not len(self.names):
            return hashed(self.keys)
        return hashed(self.names).take(self.keys, mode="clip")

    def name(self, keys: Array) -> Vocabulary:
        """The user's labels for some keys."""
        return _widened(keys if self.names is None else self.names[keys])

    def in_order(self) -> list[Any]:
        """The user's label of each row that has one."""
        return list(
            self.name(self.keys if self.missing is None else self.keys[~self.missing]).tolist()
        )

    def encode(self, keep: Array | None = None, small: int = SMALL) -> tuple[Array, Array]:
        """The vocabulary of the kept rows, and each kept row's index in it."""
        keys, codes = encode(self.keys if keep is None else self.keys[keep], small=small)
        all_texts = isinstance(self.names, Texts) and len(keys) == len(self.names)
        return self.names if all_texts else self.name(keys), codes

    def isin(self, labels: Sequence[Any]) -> Array:
        """Which rows carry one of `labels`."""
        if self.names is None:
            keys = [label for label in labels if isinstance(label, int)]
        else:
            keys = np.flatnonzero(among(self.names, labels)).tolist()
        limits = np.iinfo(self.keys.dtype)
        keys = [key for key in keys if limits.min <= key <= limits.max]
        if len(keys) == 1:
            found: Array = self.keys == keys[0]
        else:
            found = np.isin(self.keys, np.array(keys, self.keys.dtype))
        return found if self.missing is None else found & ~self.missing


def among(names: Vocabulary, labels: Sequence[Any]) -> Array:
    """Which of some names are one of `labels`."""
    if not labels:
        return np.zeros(len(names), bool)
    if isinstance(names, Texts):
        places = locate(np.array([x for x in labels if isinstance(x, str)], object), names)
        return np.bincount(places[places >= 0], minlength=len(names)) > 0
    if names.dtype.kind in "iu":
        return Labels(names).isin(labels)
    wanted = set(labels)
    return np.array([name in wanted for name in names.tolist()], bool)


def encode(values: Array, in_runs: bool = False, small: int = SMALL) -> tuple[Array, Array]:
    """The distinct values in order, and each value's index among them.

    `in_runs` says that they are a few sorted runs, which a stable sort only has to merge.
    Fewer than `small` values need no kernel.
    """
    if values.dtype.kind == "O":
        return _encode_objects(values.tolist())
    if len(values) < small or values.dtype.kind == "b":
        if len(values) > 64 and values.dtype.kind == "i" and _are_narrow(values):
            present = np.bincount(values) > 0  # quicker than sorting
            numbers = np.cumsum(present, dtype=np.int32) - 1
            return np.flatnonzero(present).astype(values.dtype), numbers[values]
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


def _are_narrow(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() < 4 * len(values))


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


def is_text(labels: Vocabulary) -> bool:
    return len(labels) > 0 and (isinstance(labels, Texts) or isinstance(labels[0], str))


def in_order(labels: Vocabulary, codes: Array) -> tuple[Array, Array]:
    """It gives the vocabulary as a sorted array, and the codes as indexes into that."""
    if not isinstance(labels, Texts):
        return labels, codes
    order, ranks = labels.alphabetical_order(), np.empty(len(labels), np.int32)
    ranks[order] = np.arange(len(labels))
    return np.array(labels.tolist(), object)[order], ranks[codes]


def hashed(labels: Vocabulary, salt: int = 0) -> Array:
    if is_text(labels) or isinstance(labels, Texts):
        labels = Texts.of(labels).hashes
    hashes = (labels % 2**64 if labels.dtype == object else labels).astype(np.uint64)
    hashes += np.uint64(salt * 0xD6E8FEB86659FD93 % 2**64)
    return mixed(hashes)


def mixed(hashes: Array) -> Array:
    """It scrambles the bits of the hashes in place."""
    for multiplier in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(multiplier)
    return hashes


def homes(hashes: Array, n_shards: int) -> Array:
    """Each hash's shard, by its middle bits, which are even also among the least of several."""
    shares = hashes >> np.uint64(16) & np.uint64(2**32 - 1)
    shares *= np.uint64(n_shards)
    return (shares >> np.uint64(32)).astype(np.int32)


def rows_by_shard(places: Array, shards: range) -> list[Array]:
    """Lists the rows of each of `shards`. `places` holds the shard of each row."""
    rows = np.flatnonzero((places >= shards.start) & (places < shards.stop))
    within = (places[rows] - shards.start).astype(np.min_scalar_type(len(shards)))
    ends = np.cumsum(np.bincount(within, minlength=len(shards)))
    return np.split(rows[np.argsort(within, kind="stable")], ends[:-1])


def union(vocabularies: Sequence[Vocabulary]) -> tuple[Vocabulary, list[Array]]:
    """The joint vocabulary, and where each given one's labels lie in it."""
    used = [labels for labels in vocabularies if len(labels)] or [vocabularies[0]]
    if any(map(is_text, used)):
        used = [reserved.beside_text(labels) for labels in used]
    if len({is_text(labels) for labels in used}) > 1:
        raise InputError(
            "Some labels are text and others are numbers, so it is unclear whether 1 and '1' are "
            "one cluster. Convert them all to one type."
        )
    joint: Vocabulary
    if any(isinstance(labels, Texts) for labels in used):
        joint, codes = Texts.concatenate([*map(Texts.of, used)]).encode()
    else:
        if len({labels.dtype for labels in used}) > 1:  # NumPy would pass integers through floats
            used = [labels.astype(object) for labels in used]
        joint, codes = encode(np.concatenate(used), in_runs=True)
    return joint, np.split(codes, np.cumsum([len(labels) for labels in vocabularies[:-1]]))


def locate(labels: Vocabulary, known: Vocabulary) -> Array:
    """Where each of `labels` lies in the vocabulary `known`, or -1."""
    if not len(known) or not len(labels):
        return np.full(len(labels), -1, np.int32)
    labels = reserved.beside_text(labels) if is_text(known) else labels
    if is_text(labels) != is_text(known):
        return np.full(len(labels), -1, np.int32)
    if isinstance(labels, Texts) or isinstance(known, Texts):
        return _locate_texts(Texts.of(labels), known)
    if labels.dtype != known.dtype:
        labels, known = labels.astype(object), known.astype(object)
    places = np.minimum(np.searchsorted(known, labels), len(known) - 1)
    return np.where(known[places] == labels, places, -1).astype(np.int32)


def _locate_texts(labels: Texts, known: Vocabulary) -> Array:
    places = np.arange(len(known), dtype=np.int32)
    if isinstance(known, Texts) and 2 * len(labels) < len(known):  # only these can be equal
        first, end = (np.searchsorted(known.hashes, labels.hashes, s) for s in ("left", "right"))
        steps = np.arange((end - first).max())
        places = encode((first[:, None] + steps)[steps < (end - first)[:, None]], in_runs=True)[0]
        known = known[places]
    joint, (wanted, offered) = union([labels, known])
    found = np.full(len(joint), -1, np.int32)
    found[offered] = places
    return found[wanted]
