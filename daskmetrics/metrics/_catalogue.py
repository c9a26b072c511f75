"""Every metric, found by name or code."""

import difflib
import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from daskmetrics._core.columns import CLASS, CLUSTER, SIZE, Column
from daskmetrics._display import Displayed, Section
from daskmetrics._geometry.means.moments import SPREAD
from daskmetrics._objects.matching import OUTCOME
from daskmetrics._objects.places import POSITION
from daskmetrics._tables.examples_recipe import EXAMPLES
from daskmetrics._tables.matches import ABSORBED_BY, OF_CLASSES, OF_CLUSTERS
from daskmetrics._tables.sampled_truth import LABELLED
from daskmetrics.errors import InputError
from daskmetrics.metrics import (
    batch,
    binary,
    centroid,
    density,
    distance,
    graphs,
    information,
    neighbours,
    objects,
    pair_counting,
    scatter,
    segmentation,
    set_matching,
)
from daskmetrics.metrics._definition import Definition, Metric

_FAMILIES = (
    pair_counting,
    information,
    set_matching,
    segmentation,
    objects,
    binary,
    distance,
    density,
    batch,
    neighbours,
    graphs,
    centroid,
    scatter,
)
_COMMON_CODES = {"ARI": "ARS", "NMI": "NMIS", "AMI": "AMIS", "DBCV": "DBCVI"}

DEFINITIONS: dict[str, Definition] = {
    name: function._definition
    for family in _FAMILIES
    for name, function in vars(family).items()
    if hasattr(function, "_definition")
}
DEFAULTS = (
    "phi_score",
    "adjusted_rand_score",
    "normalized_mutual_info_score",
    "fowlkes_mallows_score",
    "homogeneity_score",
    "completeness_score",
    "v_measure_score",
    "silhouette_score",
    "davies_bouldin_score",
    "calinski_harabasz_score",
    "batch_silhouette_score",
    "bras_score",
    "modularity_score",
)
"""The metrics that `evaluate` computes unless it is told others, if the inputs allow."""
_OF_NO_METRIC = (
    CLUSTER,
    CLASS,
    SIZE,
    *OF_CLUSTERS,
    *OF_CLASSES,
    LABELLED,
    EXAMPLES,
    SPREAD,
    OUTCOME,
    POSITION,
    ABSORBED_BY,
)
COLUMNS: dict[str, Column] = {
    column.name: column
    for own in (_OF_NO_METRIC, *(metric.offers.columns for metric in DEFINITIONS.values()))
    for column in own
}
"""Every column that a listing may have, which is how a saved one is understood."""
_BY_CODE = {definition.code: definition for definition in DEFINITIONS.values()}
_SPELLINGS = DEFINITIONS | _BY_CODE | {new: _BY_CODE[code] for new, code in _COMMON_CODES.items()}
_LOWER_CASE = {spelling.lower(): definition for spelling, definition in _SPELLINGS.items()}


def spelt(name: str) -> Definition | None:
    return _LOWER_CASE.get(str(name).strip().lower())


def find(name: str) -> Definition:
    if found := spelt(name):
        return found
    wanted = str(name).strip().lower()
    starting = [known for known in DEFINITIONS if len(wanted) > 2 and known.startswith(wanted)]
    starting += [known for known in DEFINITIONS if len(wanted) > 3 and wanted in known]
    starting += [
        own.name for code, own in _BY_CODE.items() if wanted.startswith(f"{code.lower()}_")
    ]
    close = [_LOWER_CASE[known].name for known in difflib.get_close_matches(wanted, _LOWER_CASE)]
    guesses = " or ".join(list(dict.fromkeys([*starting, *close]))[:3])
    raise InputError(
        f"There is no metric {name!r}. "
        + (f"Did you mean {guesses}? " if guesses else "")
        + "`daskmetrics metrics` and list_metrics() list them all."
    )


def describe_bounds(metric: Metric) -> str:
    low, high = (f"{bound:g}".replace("inf", "∞") for bound in metric.bounds)
    return "any" if metric.bounds == (-math.inf, math.inf) else f"{low} to {high}"


def by_family(metrics: Iterable[Metric]) -> Iterator[tuple[str, list[Metric]]]:
    """The families and their metrics come in the catalogue's order."""
    ordered = sorted(metrics, key=lambda metric: list(DEFINITIONS).index(metric.name))
    for family, members in groupby(ordered, lambda metric: metric.family):
        yield family.capitalize(), list(members)


def needs_of(metric: Metric) -> str:
    if DEFINITIONS[metric.name].offers.graph == "needed":
        return "a graph"
    return "true labels" if metric.external else "features"


class Catalogue(Displayed, Mapping[str, Metric]):
    def __getitem__(self, name: str) -> Metric:
        return DEFINITIONS[name].describe()

    def __iter__(self) -> Iterator[str]:
        return iter(DEFINITIONS)

    def __len__(self) -> int:
        return len(DEFINITIONS)

    def _describe(self) -> tuple[str, list[Section]]:
        return f"{len(self)} metrics", [
            Section(
                f"{family} (needs {needs_of(members[0])})",
                ["name", "code", "range", "better"],
                [[m.name, m.code, describe_bounds(m), m.better] for m in members],
            )
            for family, members in by_family(self.values())
        ]


def list_metrics() -> Mapping[str, Metric]:
    """Every metric by name, with its code, family, direction and range.

    Returns
    -------
    mapping of str to Metric
        In the order of the families. It prints as a table.

    Examples
    --------
    >>> list_metrics()["phi_score"].code
    'PhS'
    """
    return Catalogue()
