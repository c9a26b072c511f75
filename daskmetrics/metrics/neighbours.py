"""What a row's nearest neighbours tell of its label and its batch, as in single-cell integration.

Neighbours are exact. A row counts as the first of its own, and of equally near rows the earlier
comes first. Rows of noise, and other singletons, are neither scored nor anyone's neighbours.
"""

from dataclasses import replace
from typing import Any

from daskmetrics._core.schema import BATCH, FEATURES, PRED
from daskmetrics._distances.base import Distance
from daskmetrics._distances.catalogue import parse_distance
from daskmetrics._engine.statistic import Options
from daskmetrics._geometry.graphs.components import CONNECTED, Connected
from daskmetrics._geometry.graphs.connectivity import CONNECTIVITY
from daskmetrics._geometry.neighbours.kbet import ACCEPTANCE, KBET, Acceptance
from daskmetrics._geometry.neighbours.lisi import BATCH_LISIS, CLISI, ILISI, LABEL_LISIS, Lisis
from daskmetrics._geometry.neighbours.searching import DISTANCES
from daskmetrics._job.opening import open_inputs
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.making import View
from daskmetrics.errors import InputError
from daskmetrics.metrics._declare import internal_behind, score
from daskmetrics.metrics._definition import Definition
from daskmetrics.metrics._offers import Ends, Offers

__all__ = ["clisi_score", "graph_connectivity_score", "ilisi_score", "kbet_score"]

_QUICK_ROWS, _QUICK_VALUES = 1000, 10**5  # a few hundredths of a second


def _is_quick(inputs: Inputs, distance: Distance) -> bool:
    n, d = inputs.sources[FEATURES].shape
    return n <= _QUICK_ROWS and n * d <= _QUICK_VALUES


def _offers(**own: Any) -> Offers:
    return Offers(
        takes_distance=True,
        distances=DISTANCES,
        in_all=_is_quick,
        estimated_by=("sample_size",),
        **own,
    )


def _choices(
    definition: Definition, metric: str, sample_size: int | None = None, random_state: Any = None
) -> Options:
    if reason := definition.obstacle_in(distance := parse_distance(metric, {})):
        raise InputError(f"{definition.name} {reason}.")
    return Options.parse(distance, sample_size, random_state, None)


def _ilisi_front(
    definition: Definition,
    X: Any,
    batch: Any,
    n_neighbors: int = 90,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
) -> float:
    choices = _choices(definition, metric, sample_size, random_state)
    inputs = replace(open_inputs({BATCH: batch, "X": X}), views={PRED: View(BATCH)})
    return score(definition, inputs, choices, n_neighbors=n_neighbors)


def _mixed(lisis: Lisis, lisi: float) -> float:
    return min(1.0, max(0.0, (lisi - 1) / (lisis.count - 1)))


def _ilisi_ends(lisis: Lisis, *_: Any, **options: Any) -> Ends | None:
    return lisis.ends and (_mixed(lisis, lisis.ends[0]), _mixed(lisis, lisis.ends[1]))


@internal_behind(
    _ilisi_front,
    BATCH_LISIS,
    code="ILISI",
    better="higher",
    bounds=(0, 1),
    offers=_offers(
        needs=(BATCH,), columns=(ILISI,), estimate=_ilisi_ends, votes="batches", of_each_row=True
    ),
)
def ilisi_score(lisis: Lisis) -> float:
    """How many batches are among a row's neighbours: the median, from one (0) to all (1).

    The integration LISI of Korsunsky et al. (2019). A row's local inverse Simpson index (LISI) is
    1 / Σp², where p is each batch's share of its neighbours. Nearer ones weigh more, so that in
    effect a third of `n_neighbors` count. Batches of unequal size never reach 1.

    Parameters
    ----------
    metric : {"euclidean", "cosine"}
        The distance.

    >>> X = [[0], [1], [2], [4], [7], [11], [16], [22], [29]]
    >>> round(ilisi_score(X, [0, 1, 0, 1, 0, 1, 0, 1, 0]), 4)
    0.3036
    """
    return _mixed(lisis, lisis.median)


def _clisi_front(
    definition: Definition,
    X: Any,
    labels: Any,
    n_neighbors: int = 90,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
) -> float:
    choices = _choices(definition, metric, sample_size, random_state)
    inputs = open_inputs({"labels": labels, "X": X})
    return score(definition, inputs, choices, n_neighbors=n_neighbors)


def _clisi_ends(lisis: Lisis, *_: Any, **options: Any) -> Ends | None:
    return lisis.ends and (1 - _mixed(lisis, lisis.ends[1]), 1 - _mixed(lisis, lisis.ends[0]))


@internal_behind(
    _clisi_front,
    LABEL_LISIS,
    code="CLISI",
    better="higher",
    bounds=(0, 1),
    offers=_offers(columns=(CLISI,), estimate=_clisi_ends, votes="labels", of_each_row=True),
)
def clisi_score(lisis: Lisis) -> float:
    """How few labels are among a row's neighbours: the median, from all (0) to one (1).

    The cell-type LISI of Korsunsky et al. (2019), which is `ilisi_score` for the labels, turned
    round. A label with fewer rows than a third of `n_neighbors` always has others among them.

    Parameters
    ----------
    metric : {"euclidean", "cosine"}
        The distance.

    >>> X = [[0], [1], [2], [4], [7], [11], [16], [22], [29]]
    >>> round(clisi_score(X, [0, 0, 0, 0, 1, 1, 1, 1, 1]), 4)
    0.9275
    """
    return 1 - _mixed(lisis, lisis.median)


def _kbet_front(
    definition: Definition,
    X: Any,
    labels: Any,
    batch: Any,
    n_neighbors: int = 50,
    alpha: float = 0.05,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
) -> float:
    choices = _choices(definition, metric, sample_size, random_state)
    inputs = open_inputs({"labels": labels, "batch": batch, "X": X})
    return score(definition, inputs, choices, n_neighbors=n_neighbors, alpha=alpha)


def _kbet_ends(acceptance: Acceptance, *_: Any, **options: Any) -> Ends | None:
    return acceptance.interval()


@internal_behind(
    _kbet_front,
    ACCEPTANCE,
    code="KBET",
    better="higher",
    bounds=(0, 1),
    offers=_offers(needs=(BATCH,), columns=(KBET,), estimate=_kbet_ends, votes="batches"),
)
def kbet_score(acceptance: Acceptance) -> float:
    """The share of rows whose neighbours have the label's mix of batches, averaged over labels.

    The k-nearest-neighbour batch-effect test of Büttner et al. (2019), within each label and among
    that label's rows. Labels are left out that have one batch, or so few rows beyond
    `n_neighbors` that they could not fail. Batches that mix fully score about 1 − `alpha`.

    Parameters
    ----------
    labels
        The label of each row of `X`, such as its cell type, within which batches should mix.
    alpha : float
        A row fails if Pearson's χ² test gives its neighbours a lower chance than this.
    metric : {"euclidean", "cosine"}
        The distance.

    >>> X = [[row] for row in range(20)]
    >>> kbet_score(X, [0] * 20, [0] * 10 + [1] * 10, n_neighbors=5)
    0.2
    """
    return acceptance.mean


def _connectivity_front(
    definition: Definition,
    X: Any,
    labels: Any,
    n_neighbors: int = 15,
    *,
    metric: str = "euclidean",
    graph: Any = None,
) -> float:
    if (X is None) == (graph is None):
        raise InputError("Pass either X, to search for neighbours, or None and a graph.")
    inputs = open_inputs({"labels": labels} | ({} if X is None else {"X": X}), graph=graph)
    return score(definition, inputs, _choices(definition, metric), n_neighbors=n_neighbors)


@internal_behind(
    _connectivity_front,
    CONNECTIVITY,
    code="GCS",
    better="higher",
    bounds=(0, 1),
    offers=_offers(columns=(CONNECTED,), graph="preferred", votes="batches"),
)
def graph_connectivity_score(connected: Connected) -> float:
    """The share of a label's rows that lie in its largest connected part, averaged over labels.

    After Luecken et al. (2022). Each row leads to those of its neighbours that have its label, and
    a part is rows that can all reach each other. With a `graph`, its edges lead both ways, and
    there is no search.

    Parameters
    ----------
    metric : {"euclidean", "cosine"}
        The distance.

    >>> X = [[0], [1], [2], [10], [11], [12], [20], [21], [22]]
    >>> graph_connectivity_score(X, [0, 0, 0, 1, 1, 1, 0, 0, 0], n_neighbors=3)
    0.75
    """
    return connected.mean
