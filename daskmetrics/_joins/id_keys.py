"""Which columns of two tables may be their common key, as far as names and first rows tell."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import combinations, islice
from typing import Any, Literal

import numpy as np

from daskmetrics._io.row_ids import HEAD, Ids, is_id_name
from daskmetrics._io.source import Source
from daskmetrics._joins.id_codes import DATE, IdCodes, as_arrow, combined, id_codes, spelt
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError, StorageError

_MOST_COLUMNS, _MOST_COMBINED, _WIDEST_KEY = 24, 12, 4
_ID_BYTES = 40
# What pandas, Dask, xarray, polars and R call an index that has no name.
_NO_NAME = re.compile(r"|_?index|level_0|Unnamed: 0|__\w*index\w*__|dim_0|row_nr|\.\.\.1")
_OF_A_RUN = re.compile(
    r"(^|[\W_])(rank|score|count|size|total)s?$|^(n|num|rank)_|^(run|job)_", re.I
)


class Trust(IntEnum):
    """Which differences in a key show that two inputs hold other records in a row."""

    ANY = 0
    """The key is an id beyond doubt."""
    SHARED = 1
    """The keys share many values, which each run's own counts and times would not."""
    SHARED_IF_DISTINCT = 2
    REORDERED = 3
    """The keys hold the very same values, in another order."""


@dataclass(frozen=True, eq=False)
class Column:
    """An index or a column, with what its first rows show."""

    ids: Ids

    @cached_property
    def name(self) -> str:
        return "" if _NO_NAME.fullmatch(self.ids.name) else self.ids.name.casefold()

    @cached_property
    def head(self) -> Any:
        """The first rows, or None if they cannot be read: an unscored column must not end a run."""
        try:
            return as_arrow(self.ids.read(slice(0, min(HEAD, self.ids.length))))
        except (InputError, StorageError):
            return None

    @cached_property
    def codes(self) -> Array:
        return id_codes(self.head, self.ids.length)

    @cached_property
    def kind(self) -> Literal["whole", "fraction", "time", "phrase", "text"]:
        if str(self.head.type).startswith(("timestamp", "date")):
            return "time"
        texts = list(filter(None, spelt(self.head[:50])))
        if all(re.fullmatch(r"-?\d+(\.0+)?", text) for text in texts):
            return "whole"
        if all(re.fullmatch(r"-?\d+([.,]\d+)?(e[+-]?\d+)?", text, re.I) for text in texts):
            return "fraction"
        if all(re.match(DATE, text) for text in texts):
            return "time"
        return "phrase" if any(re.search(r"[\s/]|\d:\d\d", text) for text in texts) else "text"

    @cached_property
    def is_single_precision(self) -> bool:
        if self.kind != "fraction":
            return False
        return np.array_equal(
            self.codes, id_codes(self.head, self.ids.length, single_precision=True)
        )

    @cached_property
    def is_distinct(self) -> bool:
        """Whether nearly all of the first rows differ. A few records may be listed twice."""
        return len(np.unique(self.codes)) > max(1, 0.9 * len(self.codes))

    @cached_property
    def chance_of_equal_rows(self) -> float:
        counts, n = np.unique(self.codes, return_counts=True)[1], len(self.codes)
        return float((counts * (counts - 1)).sum() / max(1, n * (n - 1)))

    @property
    def begins_as_count(self) -> bool:
        return self.codes[0] in (0, 1) and bool((np.diff(self.codes) == 1).all())


@dataclass(frozen=True)
class Pair:
    """A column of each table that may hold the same thing."""

    left: Column
    right: Column

    @property
    def sides(self) -> tuple[Column, Column]:
        return self.left, self.right

    @property
    def are_indexes(self) -> bool:
        return self.left.ids.is_index and self.right.ids.is_index

    @property
    def is_named_alike(self) -> bool:
        return self.left.name == self.right.name != ""

    @property
    def is_named_id(self) -> bool:
        """Whether both tables call it an id, or have it as an index of one name."""
        declared = any(is_id_name(side.ids.name) or side.ids.is_index for side in self.sides)
        return self.is_named_alike and declared

    @property
    def is_distinct(self) -> bool:
        return self.left.is_distinct and self.right.is_distinct

    @property
    def in_single_precision(self) -> bool:
        """Coordinates may be single precision in one file."""
        return self.left.is_single_precision or self.right.is_single_precision


@dataclass(frozen=True)
class Key:
    pairs: tuple[Pair, ...]
    trust: Trust

    @property
    def is_declared(self) -> bool:
        """Whether the tables say that it is their id, by its name or as their index."""
        return all(p.is_named_id or p.are_indexes or p.left.ids.is_level for p in self.pairs)

    @property
    def may_be_row_numbers(self) -> bool:
        first, *others = self.pairs
        are_whole = first.left.kind == first.right.kind == "whole"
        return are_whole and not others and not first.is_named_alike

    @cached_property
    def first_difference(self) -> int | None:
        """The first row in which the tables differ, as far as their first rows show."""
        differs = self._head(0) != self._head(1)
        return int(differs.argmax()) if differs.any() else None

    def _head(self, side: int) -> Array:
        columns = [(pair.sides[side], pair.in_single_precision) for pair in self.pairs]
        return combined(
            [
                id_codes(c.head, c.ids.length, single_precision=True) if single else c.codes
                for c, single in columns
            ]
        )

    def source(self, side: int, name: str) -> Source:
        """The codes of all rows of one table."""
        columns = [pair.sides[side].ids for pair in self.pairs]
        return IdCodes(
            name=name,
            shape=(columns[0].length,),
            dtype=np.dtype(np.int64),
            chunks=(max(ids.chunk_rows for ids in columns),),
            text_bytes=_ID_BYTES * len(columns),
            in_process=any(ids.in_process for ids in columns),
            readers=[(p.sides[side].ids.read, p.in_single_precision) for p in self.pairs],
        )

    def describe(self, side: int, row: int) -> str:
        columns = [pair.sides[side].ids for pair in self.pairs]
        values = [spelt(as_arrow(ids.read(slice(row, row + 1))))[0] for ids in columns]
        kind = "index" if columns[0].is_index or columns[0].is_level else "column"
        names = " with ".join(repr(ids.name) for ids in columns if ids.name)
        return f"the {kind} {names}".rstrip() + f" has {', '.join(map(repr, values))}"


def pair_columns(lefts: Sequence[Column], rights: Sequence[Column]) -> list[Pair]:
    """Indexes, columns of one name, and text ids that the tables name differently."""
    lefts, rights = (
        [c for c in columns if c.ids.is_index or not _OF_A_RUN.search(c.name)]
        for columns in (lefts, rights)
    )
    pairs = [Pair(a, b) for a in lefts if a.ids.is_index for b in rights if b.ids.is_index]
    named = [Pair(a, b) for a in lefts for b in rights if a.name == b.name]
    named = [p for p in named if p.left.name or not any(c.ids.is_level for c in p.sides)]
    pairs += sorted((p for p in named if not p.are_indexes), key=lambda p: not p.is_named_id)
    pairs = list(islice(filter(_can_compare, pairs), _MOST_COLUMNS))
    taken = {column for pair in named if pair.left.name for column in pair.sides}
    lefts, rights = (
        [c for c in columns if c.ids.is_index or c not in taken][:_MOST_COLUMNS]
        for columns in (lefts, rights)
    )
    renamed = (Pair(a, b) for a in lefts for b in rights if a.name != b.name)
    return pairs + [p for p in renamed if not p.are_indexes and _are_text_ids(p)]


def _are_readable(pair: Pair) -> bool:
    same_length = pair.left.ids.length == pair.right.ids.length
    return same_length and all(side.head is not None and len(side.head) for side in pair.sides)


def _can_compare(pair: Pair) -> bool:
    if not _are_readable(pair):
        return False
    kinds = {pair.left.kind, pair.right.kind}
    if "fraction" in kinds and not (pair.are_indexes or pair.is_named_id):
        return False  # a score
    if len(kinds) == 1 or kinds <= {"whole", "fraction"}:
        return True
    # Row numbers tell nothing beside names, and times may be written in any way.
    numbers = [side for side in pair.sides if side.kind == "whole"]
    return "time" not in kinds and not any(not c.name or c.begins_as_count for c in numbers)


def _are_text_ids(pair: Pair) -> bool:
    if any(isinstance(side.ids.whole, range) for side in pair.sides) or not _are_readable(pair):
        return False
    return {pair.left.kind, pair.right.kind} <= {"text", "phrase"} and pair.is_distinct


def find_keys(pairs: Sequence[Pair], levels: Sequence[Pair]) -> list[Key]:
    """List the possible keys. Those that agree so far come first, for one may settle it."""
    keys = [Key(tuple(levels), Trust.ANY)] if levels else []
    for pair in pairs:
        if pair.are_indexes or pair.is_distinct:
            keys.append(Key((pair,), _trust(pair)))
        elif pair.is_named_id:
            keys.append(Key((pair,), Trust.REORDERED))
    keys += _composite_keys(key_parts(pairs))
    return sorted(keys, key=lambda key: (key.first_difference is not None, key.trust))


def pair_levels(lefts: Sequence[Column], rights: Sequence[Column]) -> list[Pair]:
    """The levels of two indexes, by their places."""
    lefts, rights = ([c for c in columns if c.ids.is_level] for columns in (lefts, rights))
    pairs = list(map(Pair, lefts, rights))
    return pairs if len(lefts) == len(rights) and all(map(_are_readable, pairs)) else []


def key_parts(pairs: Sequence[Pair]) -> list[Pair]:
    """The columns that could be part of a key, but are none alone."""
    return [p for p in pairs if p.is_named_alike and not p.is_distinct][:_MOST_COMBINED]


def _trust(pair: Pair) -> Trust:
    is_code = pair.is_named_alike and pair.left.kind == pair.right.kind == "text"
    return Trust.ANY if pair.are_indexes or pair.is_named_id or is_code else Trust.SHARED


def _composite_keys(parts: Sequence[Pair]) -> Iterator[Key]:
    found: list[set[Pair]] = []
    for width in range(2, _WIDEST_KEY + 1):
        for pairs in combinations(parts, width):
            sides = [pair.left for pair in pairs], [pair.right for pair in pairs]
            if not any(key <= set(pairs) for key in found) and all(map(_are_distinct, sides)):
                found.append(set(pairs))
                # Columns are a key by design if chance alone would have given equal rows.
                designed = max(map(_expected_repeats, sides)) >= 3
                designed |= all(pair.is_named_id for pair in pairs)
                yield Key(pairs, Trust.ANY if designed else Trust.REORDERED)


def _are_distinct(columns: Sequence[Column]) -> bool:
    codes = np.sort(combined([column.codes for column in columns]))
    return bool((codes[1:] != codes[:-1]).all())


def _expected_repeats(columns: Sequence[Column]) -> float:
    n_pairs = math.comb(len(columns[0].codes), 2)
    return n_pairs * math.prod(column.chance_of_equal_rows for column in columns)
