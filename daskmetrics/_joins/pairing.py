"""From inputs with ids to inputs whose rows pair by position."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import BY, FEATURES, IDS, TRUE
from daskmetrics._engine import memory
from daskmetrics._engine.checkpoints.folder import digest
from daskmetrics._engine.grid import spans
from daskmetrics._engine.passes.base import Request
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.passes.regroup import Regroup, enough_shards
from daskmetrics._engine.statistic import Scope
from daskmetrics._io.held import PLANNED, Held, Kept
from daskmetrics._io.source import Source, titled
from daskmetrics._io.values import as_labels
from daskmetrics._joins import shards
from daskmetrics._joins.id_rows import IdInputs, IdRows
from daskmetrics._joins.shards import N_EXAMPLES, Summary, Tally
from daskmetrics._rows.inputs import Inputs, Join
from daskmetrics.errors import InputError

_HEAD = 256
_FEWEST_SHARD_ROWS = 2**17

Serve = Callable[[Inputs, Request], Any]
"""Gives a request's value, or None if it only plans it."""


@dataclass(frozen=True)
class Paired:
    inputs: Inputs
    n_unmatched: Mapping[str, int] = field(default_factory=dict)
    n_removed: int = 0
    """Unmatched ids that are no rows of `inputs`."""
    n_removed_without_truth: int = 0
    removed_by_group: Mapping[Any, int] = field(default_factory=dict)
    n_ungrouped: int = 0
    """Ids that were left out only because the groups lack them."""


def pair_rows(scope: Scope, serve_on: Serve) -> Paired:
    inputs = scope.inputs
    if (join := inputs.join) is None:
        return Paired(inputs)
    columns = {**inputs.sources, **({IDS: next(iter(join.ids.values()))} if join.keeps_ids else {})}
    if not join.reads_features:
        columns.pop(FEATURES, None)
    if scope.notes is not None:
        scope.note("Ids are taken to be in different orders. If they are not, nothing is moved.")
    elif _begin_alike(inputs, join.ids) and (order := _common_order(join.ids, serve_on)):
        if not order.ascending:
            key, ids = next(iter(join.ids.items()))
            _regroup(
                scope, serve_on, "repeated ids", {key: IdInputs.of(ids, {})}, shards.check_shard
            )
        return Paired(replace(inputs, sources=columns, join=None), dict.fromkeys(join.ids, 0))
    return _moved(scope, serve_on, join, columns)


def _moved(scope: Scope, serve_on: Serve, join: Join, columns: Mapping[str, Source]) -> Paired:
    inputs, rules = scope.inputs, scope.inputs.row_filter
    work = partial(shards.join_shard, join.unmatched, join.keeps_ids, rules)
    sides = {
        key: IdInputs.of(ids, {} if key == FEATURES else {key: inputs.sources[key]})
        for key, ids in join.ids.items()
    }
    summary, parts = _regroup(scope, serve_on, "join", sides, work)
    if summary.tallies.get(("everywhere", "")) == Tally():
        raise InputError(
            "No id is in all the inputs. Check that on names the same kind of id in each."
        )
    edges = np.cumsum([0, *summary.sizes])
    if FEATURES in join.ids:
        if join.reads_features:  # they stay where they are, and the labels come to them
            edges, parts = _to_features(inputs, serve_on, summary, parts)
        rules = replace(rules, missing="drop") if join.unmatched == "drop" else rules
    prints = [source.fingerprint() for source in inputs.stored.values()]
    names = [source.name for source in join.ids.values()]
    identity = None if None in prints else digest(prints, names, join.unmatched)
    sources = {
        key: like if key == FEATURES else _held(like, parts, edges, partial(_column, key), identity)
        for key, like in columns.items()
    }
    counts = Counter({name: tally.count for name, tally in summary.tallies.items()})
    return Paired(
        replace(inputs, sources=sources, row_filter=rules, join=None),
        n_unmatched={key: counts["unmatched", key] for key in join.ids},
        n_removed=counts["removed", ""],
        n_removed_without_truth=counts["removed", TRUE],
        removed_by_group=summary.removed,
        n_ungrouped=counts["lacking alone", BY],
    )


def _to_features(
    inputs: Inputs, serve_on: Serve, summary: Summary, parts: list[Kept]
) -> tuple[Any, list[Kept]]:
    """The labels in runs of the rows of X, and where those begin."""
    n = inputs.sources[FEATURES].shape[0]
    edges = np.append(np.arange(0, n, step := -(-n // len(summary.sizes))), n)
    request = Regroup(
        stage="join",
        n_shards=len(edges) - 1,
        n_items=2 * n,
        split=partial(shards.split_by_position, step),
        merge_pieces=shards.merge_columns,
        summarise=shards.in_order_of_features,
        merge=len,
        keeps=True,
        kept=parts,
    )
    served = serve_on(inputs, request)
    return edges, served[1] if served else [PLANNED] * request.n_shards


def _column(key: str, number: int, columns: dict[str, Labels]) -> Labels:
    return columns[key]


def _held(
    like: Source, parts: Sequence[Kept], edges: Any, extract: Any, identity: str | None
) -> Held:
    return Held(
        name=like.name,
        shape=(int(edges[-1]),),
        dtype=like.dtype,
        text_bytes=like.text_bytes,
        in_process=True,
        parts=parts,
        edges=edges,
        extract=extract,
        identity=identity,
    )


def _begin_alike(inputs: Inputs, ids: Mapping[str, Source]) -> bool:
    """Whether the first ids are the same. They also tell whether ids can be compared at all."""
    heads = {
        key: as_labels(
            source.read((slice(0, min(_HEAD, source.shape[0])),), Counter()), source.name
        ).in_order()
        for key, source in ids.items()
    }
    kinds = {isinstance(head[0], str): key for key, head in heads.items() if head}
    if len(kinds) > 1:
        text, numbers = (
            f"{titled(kinds[kind], inputs.sources[kinds[kind]])} has "
            + _described(
                Tally(ids[kinds[kind]].shape[0], tuple(heads[kinds[kind]][:N_EXAMPLES])), words
            )
            for kind, words in ((True, "ids that are text"), (False, "ids that are numbers"))
        )
        raise InputError(f"{numbers}, but {text}. Cast them to one type, and mind leading zeros.")
    return len({(source.shape, tuple(heads[key])) for key, source in ids.items()}) == 1


@dataclass(frozen=True)
class _Order:
    """How some rows are ordered, if their ids are the same in all inputs."""

    ascending: bool
    first: Any
    last: Any


def _common_order(ids: Mapping[str, Source], serve_on: Serve) -> _Order | None:
    first, *others = ids
    for other in others or [first]:  # beside a graph, one input alone may have ids
        pair = IdInputs.of(ids[first], {"ids": ids[other]})
        order: _Order | None = serve_on(
            pair, Reduction(stage="ids", leaf=_order_of, merge=_merge_orders, features=False)
        )
        if order is None:
            break
    return order


def _order_of(rows: IdRows) -> _Order | None:
    assert rows.values
    both = Labels.concatenate([rows.ids, rows.values])
    keys, others = both.keys.reshape(2, -1)
    if both.gaps.any() or (keys != others).any():
        return None
    ascending = isinstance(both.names, np.ndarray | None) and bool((keys[1:] > keys[:-1]).all())
    first, last = Labels(keys[[0, -1]], both.names).in_order()
    return _Order(ascending=ascending, first=first, last=last)


def _merge_orders(parts: Sequence[_Order | None]) -> _Order | None:
    orders = [part for part in parts if part]
    if len(orders) < len(parts):
        return None
    ascending = all(order.ascending for order in orders)
    ascending &= all(a.last < b.first for a, b in pairwise(orders))
    return _Order(ascending, orders[0].first, orders[-1].last)


def _regroup(
    scope: Scope,
    serve_on: Serve,
    stage: str,
    sides: Mapping[str, Inputs],
    summarise: Callable[[Any], Any],
) -> tuple[Summary, list[Kept]]:
    inputs, resources = scope.inputs, scope.resources
    lengths = [side.shape[0] for side in sides.values()]
    n, n_bytes = max(lengths), sum(memory.held_bytes(side, side.sources) for side in sides.values())
    n_items = max(n_bytes // memory.ITEM_BYTES, sum(lengths))
    needed = math.ceil(n_items / min(resources.max_cells, 2**22))
    n_shards = enough_shards(n, max(needed, min(8, n // _FEWEST_SHARD_ROWS)))
    request = Regroup(
        stage=stage,
        n_shards=n_shards,
        n_items=n_items,
        split=partial(shards.split_by_id, n_shards),
        merge_pieces=shards.merge_shards,
        summarise=summarise,
        merge=Summary.merge,
        merges_early=True,
        keeps=True,
        sides=sides,
        rows=True,
    )
    guess = Summary({}, [len(span) for span in spans(n, n_shards)]), [PLANNED] * n_shards
    found: tuple[Summary, list[Kept]] = serve_on(inputs, request) or guess
    _check(inputs, found[0].tallies)
    return found


def _described(tally: Tally, things: str) -> str:
    return f"{tally.count:,} {things}, such as {', '.join(map(repr, tally.examples))}"


def _check(inputs: Inputs, tallies: Mapping[tuple[str, str], Tally]) -> None:
    assert inputs.join
    lost = "Leave them out with unmatched='drop' (--unmatched drop)"
    if inputs.join.unmatched == "raise":
        lost += (
            ", or give each a cluster of its own with 'singleton'. If the truth is only a sample, "
            "pass truth_sample"
        )
    faults = {
        "without id": ("rows without an id", "Fill in the ids of these rows, or remove them"),
        "repeated": ("ids that occur more than once", "Keep one row for each id"),
        "lost": ("ids that another input lacks", lost),
        "without label": (
            "ids whose label is missing",
            "Fill them in, or leave them out with missing='drop' (--missing drop)",
        ),
    }
    for fault, (things, cure) in faults.items():
        found = [
            f"{titled(key, source)} has {_described(tally, things)}"
            for key, source in inputs.sources.items()
            if (tally := tallies.get((fault, key), Tally())).count
        ]
        if found and (fault, inputs.join.unmatched) != ("lost", "drop"):
            raise InputError(f"{'; '.join(found)}. {cure}.")
