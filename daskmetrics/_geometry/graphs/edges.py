"""A pass over the edges of a given graph, which finds the rows at their ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._engine.outcome import Merge
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, run
from daskmetrics._geometry.graphs.nodes import ROW_IDS, Ids, Nodes
from daskmetrics._kernels import Array
from daskmetrics._rows.edges import EdgeInputs, Edges
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError

_N_EXAMPLES = 3
_NO_ROW, _NO_END, _BAD_WEIGHT, _DROPPED = "no row", "no end", "bad weight", "dropped"
_HEAVIEST = 1e200  # so that no sum overflows


class Links(NamedTuple):
    """Edges that weigh something, and whose ends are both scored, in the same group if any."""

    rows: tuple[Array, Array]
    clusters: tuple[Array, Array]
    weights: Array | None


@dataclass(frozen=True)
class _Checked:
    value: Any
    faults: dict[str, tuple[int, list[str]]]
    """How many edges have each, with the first few."""

    @classmethod
    def merge(cls, merge: Merge, parts: Sequence["_Checked"]) -> "_Checked":
        faults: dict[str, tuple[int, list[str]]] = {}
        for fault, (count, examples) in (item for part in parts for item in part.faults.items()):
            before, earlier = faults.get(fault, (0, []))
            faults[fault] = before + count, [*earlier, *examples][:_N_EXAMPLES]
        return cls(merge([part.value for part in parts]), faults)


def _rows_at(ends: Labels, n_rows: int, ids: Ids | None) -> Array:
    """-1 for an end that is no row."""
    if ids is not None:
        return ids.rows_of(ends)
    if ends.names is not None:  # categories, or text
        names = ends.names
        numbers = Labels(names) if names.dtype.kind in "iu" else Labels(np.full(len(names), -1))
        rows = np.append(_rows_at(numbers, n_rows, None), -1)[np.where(ends.gaps, -1, ends.keys)]
        return np.asarray(rows)
    if ends.missing is None and 0 <= ends.keys.min(initial=0) <= ends.keys.max(initial=0) < n_rows:
        return ends.keys
    return np.where(ends.gaps | (ends.keys >= n_rows) | (ends.keys < 0), -1, ends.keys.astype(int))


def _faults(edges: Edges, rows: Sequence[Array], may_lack_rows: bool) -> dict[str, Any]:
    no_end, weights = edges.ends[0].gaps | edges.ends[1].gaps, edges.weights
    no_row = ((rows[0] < 0) | (rows[1] < 0)) & ~no_end
    found = {_NO_END: no_end, _DROPPED if may_lack_rows else _NO_ROW: no_row}
    if weights is not None:
        found[_BAD_WEIGHT] = ~((weights >= 0) & (weights < _HEAVIEST))
    places = {fault: np.flatnonzero(chosen) for fault, chosen in found.items()}
    return {
        fault: (len(own), list(map(edges.described, own[:_N_EXAMPLES].tolist())))
        for fault, own in places.items()
        if len(own)
    }


def _leaf(
    nodes: Nodes, ids: Ids | None, may_lack_rows: bool, use: Callable[[Links], Any], edges: Edges
) -> _Checked:
    if not edges.rows:  # which the other requests of the pass need too
        edges.rows.extend(_rows_at(ends, len(nodes.clusters), ids) for ends in edges.ends)
    first, second = edges.rows
    one, other, weights = nodes.clusters[first], nodes.clusters[second], edges.shares
    kept = (first >= 0) & (second >= 0) & (one >= 0) & (other >= 0)
    if weights is not None:
        kept &= (weights > 0) & (weights < _HEAVIEST)
    if nodes.groups is not None and len(nodes.groups):
        kept &= nodes.groups[one] == nodes.groups[other]
    if kept.all():
        return _Checked(use(Links((first, second), (one, other), weights)), {})
    weights = None if weights is None else weights[kept]
    links = Links((first[kept], second[kept]), (one[kept], other[kept]), weights)
    is_excused = may_lack_rows and not (ids and any(map(ids.may_have_lost_zeros, edges.ends)))
    return _Checked(use(links), _faults(edges, edges.rows, is_excused))


def over_edges(
    scope: Scope, nodes: Nodes, use: Callable[[Links], Any], merge: Merge, memory: int = 0
) -> Recipe[Any]:
    """The merge of what `use` makes of each block of edges."""
    graph, ids = scope.inputs.graph, (yield from ROW_IDS)
    assert isinstance(graph, EdgeInputs)
    reduction = Reduction(
        stage="edges",
        over=graph,
        leaf=partial(_leaf, nodes, ids, graph.may_lack_rows, use),
        merge=partial(_Checked.merge, merge),
        features=graph.is_matrix,
        memory=memory,
    )
    checked: _Checked = yield from run(reduction)
    n = len(nodes.clusters)
    explained = {
        _BAD_WEIGHT: (
            "a weight that is negative, missing or above 1e200",
            "A weight says how close two rows are, from 0 on. Correct those, or remove them",
        ),
        _NO_END: ("a missing end", "Fill them in, or remove those edges"),
        _NO_ROW: (
            "an end that is no row",
            f"Ends are row numbers from 0 to {n - 1:,}. Subtract 1 if they count from 1, and "
            "pass on (--on) if they are ids"
            if ids is None
            else "Check that they are the ids in the one column that on names, and of the same "
            "type where those have leading zeros. Or leave such edges out with "
            "unmatched='drop' (--unmatched drop)",
        ),
    }
    for fault, (what, cure) in explained.items():
        if fault in checked.faults:
            count, examples = checked.faults[fault]
            raise InputError(
                f"{graph.title} has {count:,} edge{'s' * (count > 1)} with {what}, such as "
                f"{', '.join(examples)}. {cure}."
            )
    n_dropped, examples = checked.faults.get(_DROPPED, (0, []))
    said = f"an end that is no row, such as {', '.join(examples)}"
    if n_dropped == graph.shape[0]:
        raise InputError(f"Every edge of {graph.title} has {said}. Check that on names those ids.")
    if n_dropped:
        warn(f"Edges that are left out for {said}: {n_dropped:,} of {graph.shape[0]:,}.")
    return checked.value
