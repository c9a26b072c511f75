"""How well clusters follow a graph, such as the one that Leiden or Louvain clustered."""

from typing import Any

from daskmetrics._geometry.graphs.cuts import CONDUCTANCE, CUTS, Cuts
from daskmetrics._job.opening import open_inputs
from daskmetrics.errors import InputError
from daskmetrics.metrics._declare import internal_behind, score
from daskmetrics.metrics._definition import Definition, ratio
from daskmetrics.metrics._offers import Offers

__all__ = ["modularity_score"]


def _front(definition: Definition, graph: Any, labels: Any, resolution: float = 1) -> float:
    if graph is None:
        raise InputError("graph is None. Pass a square sparse matrix, or a table of edges.")
    return score(definition, open_inputs({"labels": labels}, graph=graph), resolution=resolution)


@internal_behind(
    _front,
    CUTS,
    code="MOD",
    better="higher",
    bounds=(-0.5, 1),
    chance_proof=True,
    offers=Offers(graph="needed", counts_noise=True, columns=(CONDUCTANCE,)),
)
def modularity_score(cuts: Cuts, resolution: float = 1) -> float:
    """The share of the edges' weight that lies within clusters, less what chance would put there.

    After Newman and Girvan (2004). Chance keeps each row's total weight, to which a loop adds
    twice. In `evaluate`, each row of noise is a cluster of its own.

    Parameters
    ----------
    labels
        The cluster of each row of the graph, as whole numbers or text.
    resolution : float
        What the share by chance is multiplied by. Above 1 it favours smaller clusters, and the
        score can fall below -0.5.

    >>> two_triangles = [0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5]
    >>> round(modularity_score(two_triangles, [0, 0, 0, 1, 1, 1]), 4)
    0.3571
    """
    inside = ratio(cuts.inside, cuts.total, "no edge joins rows that are scored")
    return inside - float(resolution) * cuts.by_chance
