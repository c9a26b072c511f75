"""The connected parts of each label, in a given graph or else among the nearest neighbours."""

from functools import partial
from typing import Any

import numpy as np

from daskmetrics._engine.statistic import Recipe, Scope, quadratic, statistic, with_groups
from daskmetrics._geometry.graphs.components import Connected, Parts
from daskmetrics._geometry.graphs.edges import Links, over_edges
from daskmetrics._geometry.graphs.nodes import NODES, NODES_IN_GROUPS, Nodes
from daskmetrics._geometry.neighbours.nearest import Nearest
from daskmetrics._geometry.neighbours.population import POPULATION, ROSTER, Roster
from daskmetrics._geometry.neighbours.searching import Sought, check_all_pairs, pair_seconds, search

_BYTES_PER_ROW = 64  # as four sets of parts merge
_CURE = "Pass a graph of neighbours as graph (--graph), or leave out the connectivity"


def _parts_of_links(n_rows: int, links: Links) -> Parts:
    (first, second), inside = links.rows, links.clusters[0] == links.clusters[1]
    return Parts.of(n_rows, (first[inside], second[inside]), directed=False)


def _in_graph(scope: Scope, nodes: Nodes) -> Recipe[dict[Any, Connected]]:
    n, sizes = len(nodes.clusters), nodes.sizes()
    memory = _BYTES_PER_ROW * scope.inputs.shape[0]
    parts: Parts = yield from over_edges(
        scope, nodes, partial(_parts_of_links, n), partial(Parts.merge, n), memory
    )
    largest = parts.largest(nodes.clusters, len(sizes))
    return {
        group: Connected(nodes.labels[named], sizes[named], largest[named])
        for group, _, named in nodes.by_group(len(sizes))
    }


def _parts_of_neighbours(roster: Roster, found: Nearest) -> Parts:
    targets = roster.places(found.positions)
    sources = np.broadcast_to(roster.places(found.queries)[:, None], targets.shape)
    inside = roster.labels[sources] == roster.labels[targets]
    return Parts.of(len(roster.labels), (sources[inside], targets[inside]), directed=True)


def _of_groups(scope: Scope) -> Recipe[dict[Any, Connected]]:
    return (yield from _in_graph(scope, (yield from NODES_IN_GROUPS)))


@with_groups(_of_groups)
@quadratic("neighbours", pair_seconds)
@statistic
def CONNECTIVITY(scope: Scope, n_neighbors: int = 15) -> Recipe[Connected]:
    if scope.inputs.graph is not None:
        return (yield from _in_graph(scope, (yield from NODES)))[None]
    yield from check_all_pairs(scope, _CURE)
    population, roster = (yield from POPULATION), (yield from ROSTER)
    parts: Parts = yield from search(
        scope,
        Sought.of(scope, population, n_neighbors, within=False),
        partial(_parts_of_neighbours, roster),
        partial(Parts.merge, population.n),
    )
    sizes = population.sizes
    return Connected(population.labels, sizes, parts.largest(roster.labels, len(sizes)))
