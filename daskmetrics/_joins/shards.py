"""Pairing rows by id. Each shard of the ids is joined by itself."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from typing import Any, Self

import numpy as np

from daskmetrics._core.labels import Labels, homes, rows_by_shard
from daskmetrics._core.schema import BY, EXTRA, FEATURES, IDS, TRUE, role_of
from daskmetrics._joins.id_rows import IdRows
from daskmetrics._kernels import Array
from daskmetrics._rows.filtering import RowFilter

N_EXAMPLES = 3


@dataclass(frozen=True)
class Tally:
    count: int = 0
    examples: tuple[Any, ...] = ()

    @classmethod
    def of(cls, chosen: Array, ids: Labels) -> Self:
        rows = np.flatnonzero(chosen)
        return cls(len(rows), tuple(ids.take(rows[:N_EXAMPLES]).in_order()))

    @classmethod
    def merge(cls, parts: Iterable[Self]) -> Self:
        counts, examples = zip(*((part.count, part.examples) for part in parts), strict=True)
        return cls(sum(counts), tuple(sorted(chain(*examples))[:N_EXAMPLES]))


@dataclass(frozen=True)
class Keyed:
    """Rows of one input. Those of X are known by their positions."""

    ids: Labels
    labels: Labels
    without_id: Tally

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        ids, labels = (
            Labels.concatenate([getattr(p, c) for p in parts]) for c in ("ids", "labels")
        )
        return cls(ids, labels, Tally.merge(part.without_id for part in parts))


Shard = dict[str, Keyed]


def split_by_id(n_shards: int, key: str, read: IdRows, shards: range) -> list[Shard]:
    ids, positions = read.ids, Labels(read.start + np.arange(len(read.ids.keys)))
    places, known = homes(ids.hashes(), n_shards), Labels(ids.keys, ids.names)
    places[ids.gaps] = -1
    tallies = [Tally() if shard else Tally.of(ids.gaps, positions) for shard in shards]
    return [
        {key: Keyed(known.take(rows), (read.values or positions).take(rows), tally)}
        for rows, tally in zip(rows_by_shard(places, shards), tallies, strict=True)
    ]


def merge_shards(parts: Sequence[Shard]) -> Shard:
    keys = dict.fromkeys(chain(*parts))
    return {key: Keyed.merge([part[key] for part in parts if key in part]) for key in keys}


Joined = dict[str, Labels]
"""A shard's rows, by input. A label is missing where its input lacks the row."""


@dataclass(frozen=True)
class Summary:
    tallies: dict[tuple[str, str], Tally]
    """Each is under what it counts, and the key of its input."""
    sizes: list[int] = field(default_factory=list)
    removed: Counter[Any] = field(default_factory=Counter)
    """How many ids of each group are no rows of the join."""

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(
            {name: Tally.merge(part.tallies[name] for part in parts) for name in parts[0].tallies},
            [size for part in parts for size in part.sizes],
            reduce(operator.iadd, (part.removed for part in parts), Counter()),
        )


def _match(shard: Shard) -> tuple[Labels, dict[str, Array], dict[tuple[str, str], Tally]]:
    """All the shard's ids, the row of each in each input or -1, and the faults of single inputs."""
    names, codes = Labels.concatenate([keyed.ids for keyed in shard.values()]).encode()
    ids, places, tallies = Labels(np.arange(len(names)), names), {}, {}
    for key, keyed in shard.items():
        own, codes = np.split(codes, [len(keyed.ids.keys)])
        places[key] = np.full(len(names), -1, np.int32)
        places[key][own] = np.arange(len(own), dtype=np.int32)
        tallies["repeated", key] = Tally.of(np.bincount(own) > 1, ids)
        tallies["without id", key] = keyed.without_id
    return ids, places, tallies


def check_shard(shard: Shard) -> tuple[Summary, None]:
    return Summary(_match(shard)[2]), None


def join_shard(
    unmatched: str, keeps_ids: bool, row_filter: RowFilter, shard: Shard
) -> tuple[Summary, Joined]:
    ids, places, tallies = _match(shard)
    roles = {key: role_of(key) for key in places}
    wanted = np.any([places[key] >= 0 for key in places if roles[key].kind != "extra"], axis=0)
    if not wanted.all():
        ids, places = ids.take(wanted), {key: rows[wanted] for key, rows in places.items()}
    has = {key: rows >= 0 for key, rows in places.items()}
    # A row is scored without the optional inputs. Labelings among them make it a singleton.
    optional = {key for key in has if unmatched == "singleton" and roles[key].may_be_missing}
    filled = {key for key in optional if roles[key].kind == "labeling"}
    if row_filter.truth_sample:
        optional, filled = optional | {TRUE}, filled - {TRUE}
    everything = np.ones(len(ids.keys), bool)

    def in_all(keys: Iterable[str]) -> Array:
        return reduce(operator.and_, (has[key] for key in keys), everything)

    scored, everywhere = in_all(has.keys() - optional), in_all(has)
    chosen = has.get(FEATURES, scored)  # no row of X can be taken out of it
    tallies["everywhere", ""], tallies["removed", ""] = _counted(everywhere), _counted(~chosen)
    for key in has:
        tallies["unmatched", key] = Tally.of(has[key] & ~everywhere, ids)
        tallies["lost", key] = Tally.of(has[key] & ~scored, ids)
        tallies["removed", key] = _counted(~chosen & ~has[key])
        tallies["lacking alone", key] = _counted(in_all(has.keys() - optional - {key}) & ~scored)
    ids = Labels(np.flatnonzero(chosen), ids.names)
    labels = {}
    for key, keyed in shard.items():
        own, rows = keyed.labels, places[key]
        if roles[key].kind == "labeling":
            own, rows = row_filter.filled(own, key == TRUE), np.where(scored, rows, -1)
        labels[key] = _pick(own, rows[chosen])
    given = {key: has[key][chosen] & scored[chosen] for key in has if key != FEATURES}
    tallies |= _missing_labels(row_filter, labels, given, ids)
    labels |= {key: labels[key].filled(~has[key][chosen]) for key in filled}
    if keeps_ids:
        labels[IDS] = ids.coded()
    groups = shard[BY].labels.take(places[BY][has[BY] & ~chosen]).in_order() if BY in has else ()
    return Summary(tallies, [len(ids.keys)], Counter(groups)), labels


def _counted(rows: Array) -> Tally:
    return Tally(int(np.count_nonzero(rows)))


def _pick(labels: Labels, rows: Array) -> Labels:
    if not len(labels.keys):
        return Labels(np.zeros(len(rows), labels.keys.dtype), None, rows < 0)
    missing = labels.gaps[rows] | (rows < 0)
    return Labels(labels.keys[rows], labels.names, missing if missing.any() else None)


def _missing_labels(
    row_filter: RowFilter, labels: Mapping[str, Labels], given: Mapping[str, Array], ids: Labels
) -> dict[tuple[str, str], Tally]:
    """They are counted here, where they can be told from rows that an input lacks."""
    ignored = np.zeros(len(ids.keys), bool)
    for key in given.keys() - EXTRA:
        ignored |= labels[key].isin(
            row_filter.ignore_true if key == TRUE else row_filter.ignore_pred
        )
    excused = {name for name in EXTRA if role_of(name).may_be_missing and row_filter.fills_gaps}
    if row_filter.truth_sample:
        excused.add(TRUE)
    counted = (key for key in given if key not in excused and row_filter.missing != "drop")
    return {
        ("without label", k): Tally.of(labels[k].gaps & given[k] & ~ignored, ids) for k in counted
    }


def split_by_position(
    step: int, number: int, labels: Joined, shards: range
) -> list[dict[str, Labels]]:
    """Back to runs of `step` rows of X."""
    groups = rows_by_shard(labels[FEATURES].keys // step, shards)
    return [{key: each.take(rows) for key, each in labels.items()} for rows in groups]


def merge_columns(parts: Sequence[dict[str, Labels]]) -> dict[str, Labels]:
    return {key: Labels.concatenate([part[key] for part in parts]) for key in parts[0]}


def in_order_of_features(labels: dict[str, Labels]) -> tuple[None, dict[str, Labels]]:
    order = np.argsort(labels[FEATURES].keys)
    return None, {key: each.take(order) for key, each in labels.items() if key != FEATURES}
