"""Whether the ids of two tables show that their rows line up, or that they do not."""

from collections.abc import Callable, Sequence

from daskmetrics._io.row_ids import Ids
from daskmetrics._io.source import Source
from daskmetrics._joins.id_keys import (
    Column,
    Key,
    Pair,
    Trust,
    find_keys,
    key_parts,
    pair_columns,
    pair_levels,
)
from daskmetrics._joins.id_tally import IdTally
from daskmetrics.errors import InputError, LimitError, StorageError

CURE = (
    "Rows pair by position. Put both in the same order first, or call evaluate with on= (--on) to "
    "join them on their ids. If the rows do line up, call evaluate with on=False (--by-position), "
    "or pass plain arrays."
)
_MOST_KEYS = 12
_MANY_SHARED, _FEW_REPEATED = 0.25, 0.1


class IdCheck:
    def __init__(
        self, tables: dict[str, list[Ids]], n_rows: int, tally: Callable[[Source, Source], IdTally]
    ) -> None:
        self._columns = {name: list(map(Column, ids)) for name, ids in tables.items()}
        self._n_rows, self._tally = n_rows, tally
        self._row_counts = {
            ids for table in tables.values() for ids in table if _is_default_range(ids)
        }
        self._tallies: dict[tuple[Pair, ...], IdTally | None] = {}

    def shows_same_records(self, left: str, right: str) -> bool:
        """Gives False if the ids tell nothing. Ids that disagree are an error."""
        names, lefts, rights = (left, right), self._columns[left], self._columns[right]
        pairs = [p for p in pair_columns(lefts, rights) if not self._tells_nothing(p)]
        for axis in pairs:
            if axis.left.ids.length != self._n_rows and axis.is_named_alike:
                self._refuse_if_other(Key((axis,), Trust.ANY), names, ids_agree=False)
        pairs = [pair for pair in pairs if pair.left.ids.length == self._n_rows]
        keys = find_keys(pairs, pair_levels(lefts, rights))
        suspects = [key for key in keys if key.first_difference is not None]
        waiting, ids_agree = [key for key in keys if key.first_difference is None], False
        for _ in range(_MOST_KEYS):
            if not waiting:
                break
            if (tally := self._tally_of(key := waiting.pop(0), names)) is None:
                continue
            if tally.first_difference is not None:
                suspects.insert(0, key)
            elif tally.left.offset is not None:  # each writer may have numbered its own rows
                ids_agree |= key.pairs[0].is_named_id
            elif not tally.repeated_share:
                # It may be made of the rows' places, so it cannot overrule a declared id.
                ids_agree, suspects = True, [s for s in suspects if s.is_declared > key.is_declared]
                break
            elif key.pairs[0].is_distinct:  # so it may be a part of the key, as in a sorted table
                ids_agree |= tally.repeated_share < _FEW_REPEATED
                waiting += _widened(key, tally, pairs)
        for key in suspects[:_MOST_KEYS]:
            self._refuse_if_other(key, names, ids_agree)
        return ids_agree

    def _tells_nothing(self, pair: Pair) -> bool:
        """A default row count is the same as any other, and unlike the rows of a split."""
        counts = [side for side in pair.sides if side.ids in self._row_counts]
        if pair.is_named_alike or not counts:
            return False
        n = pair.left.ids.length
        return len(counts) == 2 or any(s.codes.min() < 0 or s.codes.max() > n for s in pair.sides)

    def _tally_of(self, key: Key, names: tuple[str, str]) -> IdTally | None:
        """Tally a key. Gives None if a column cannot be read as ids, as when its types differ."""
        if key.pairs not in self._tallies:
            sources = (key.source(side, f"the ids of {name}") for side, name in enumerate(names))
            try:
                tally = self._tally(*sources)
            except (StorageError, LimitError):
                raise
            except InputError:
                return None
            self._tallies[key.pairs] = tally
            if key.may_be_row_numbers:
                sides = zip(key.pairs[0].sides, (tally.left, tally.right), strict=True)
                self._row_counts |= {column.ids for column, found in sides if found.is_row_count}
        return self._tallies[key.pairs]

    def _refuse_if_other(self, key: Key, names: tuple[str, str], ids_agree: bool) -> None:
        row = key.first_difference
        if row is None or ids_agree or key.trust > Trust.ANY or key.may_be_row_numbers:
            tally = self._tally_of(key, names)
            if tally is None or (row := tally.first_difference) is None:
                return
            if not _shows_other_records(key, tally, ids_agree):
                return
        raise InputError(
            f"{names[0]} and {names[1]} have different ids: at place {row:,}, "
            f"{key.describe(0, row)} and {key.describe(1, row)}. {CURE}"
        )


def _is_default_range(ids: Ids) -> bool:
    return isinstance(ids.whole, range) and ids.whole.start in (0, 1) and ids.whole.step == 1


def _widened(key: Key, tally: IdTally, pairs: Sequence[Pair]) -> list[Key]:
    """The key with one more column, for each that may tell its repeated values apart."""
    trust = Trust.REORDERED if tally.repeated_share < _FEW_REPEATED else Trust.SHARED_IF_DISTINCT
    parts = key_parts(pairs)
    later = parts[parts.index(key.pairs[-1]) + 1 :] if key.pairs[-1] in parts else parts
    return [Key((*key.pairs, part), trust) for part in later]


def _shows_other_records(key: Key, tally: IdTally, ids_agree: bool) -> bool:
    """The key differs in some row. `ids_agree` says that another id agrees, but proves little."""
    numbered = tally.left.holds_row_numbers and tally.right.holds_row_numbers
    if ids_agree and numbered:
        return False  # a rank, or the rows' places before they were sorted by that id
    if tally.same_ids:
        return True
    if key.may_be_row_numbers:
        if tally.left.is_row_count or tally.right.is_row_count:
            # Beside a shuffled frame, a count may number its rows now or as they once were.
            return numbered and not (tally.left.is_row_count and tally.right.is_row_count)
        if tally.repeated_share:
            return False  # the count restarts in each part, as after concat and in Dask
    if key.trust == Trust.ANY and not ids_agree:
        return True
    if key.trust == Trust.REORDERED or (
        key.trust == Trust.SHARED_IF_DISTINCT and tally.repeated_share
    ):
        return False
    return tally.shared >= _MANY_SHARED
