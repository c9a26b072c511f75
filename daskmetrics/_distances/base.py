"""Distances by name, and the tiles for those that have no kernel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import Features
from daskmetrics._core.features import dense
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError

_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "matching": "hamming"}
_OWN = ("euclidean", "sqeuclidean", "cosine", "manhattan", "haversine", "precomputed")
_OF_EVALUATE = {
    "by",
    "singletons_pred",
    "missing",
    "ignore_true",
    "ignore_pred",
    "strict",
    "checkpoint",
    "storage_options",
}
_ON_BOOLEANS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_OTHERS = (
    "braycurtis",
    "canberra",
    "chebyshev",
    "correlation",
    "hamming",
    "jensenshannon",
    "mahalanobis",
    "minkowski",
    "seuclidean",
)


@dataclass(frozen=True)
class Distance:
    metric: str | Callable[..., float] = "euclidean"
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, metric: str | Callable[..., float], options: Mapping[str, Any]) -> Self:
        # scikit-learn's tuning arguments, which change no value.
        options = {k: v for k, v in options.items() if k not in ("n_jobs", "working_memory")}
        if callable(metric):
            return cls(metric, options)
        name = _ALIASES.get(metric, metric)
        if name not in (known := (*_OWN, *_OTHERS, *_ON_BOOLEANS)):
            raise InputError(
                f"Unknown distance {metric!r}. Pass a callable or one of: {', '.join(known)}."
            )
        if misplaced := sorted(options.keys() & _OF_EVALUATE):
            raise InputError(
                f"{misplaced[0]} is no option of a distance. Pass it to "
                "evaluate(X=..., labels_pred=..., metrics='silhouette_score')."
            )
        if name == "minkowski" and options.keys() <= {"p"} and options.get("p", 2) in (1, 2):
            return cls("manhattan" if options.get("p") == 1 else "euclidean")
        if name == "euclidean" and options.keys() == {"squared"}:
            return cls("sqeuclidean" if options["squared"] else name)
        if name in ("haversine", "precomputed") and options:
            raise InputError(f"The {name} distance has no options. Remove {', '.join(options)}.")
        return cls(name, options)

    @property
    def name(self) -> str:
        if isinstance(self.metric, str):
            return self.metric
        return getattr(self.metric, "__name__", type(self.metric).__name__)

    @property
    def is_matrix(self) -> bool:
        """Whether X holds the distances themselves."""
        return self.metric == "precomputed"

    def is_plain(self, *names: str) -> bool:
        """Whether this is one of `names`, without options such as weights."""
        return self.metric in names and not self.options

    @property
    def estimated_option(self) -> str | None:
        """The option that SciPy would estimate from each tile, unless it is given."""
        option = {"seuclidean": "V", "mahalanobis": "VI"}.get(self.name)
        return option if isinstance(self.metric, str) and option not in self.options else None

    def effort(self, n_features: int, sparse: bool) -> float:
        """Roughly what one distance costs, where a Euclidean one of many features costs 1."""
        if callable(self.metric):
            return 1000.0
        compiled = self.is_plain("euclidean", "manhattan") and not sparse
        return min(1.0, (n_features + 16) / 64) if compiled else 16.0

    def tile(self, queries: Features, members: Features) -> Array:
        from scipy.spatial.distance import cdist

        if self.is_plain("haversine"):
            return _haversine(dense(queries), dense(members))
        dtype = bool if self.metric in _ON_BOOLEANS else np.float64
        sides = (dense(side).astype(dtype, copy=False) for side in (queries, members))
        metric = "cityblock" if self.metric == "manhattan" else self.metric
        try:
            distances: Array = cdist(*sides, metric, **self.options)
        except (TypeError, ValueError) as error:
            if callable(metric) or not self.options:
                raise
            raise InputError(
                f"The {metric} distance does not take the options {', '.join(self.options)} as "
                "given. Check their names and shapes against scipy.spatial.distance.cdist."
            ) from error
        return distances


def _haversine(queries: Array, members: Array) -> Array:
    if queries.shape[1] != 2:
        raise InputError("The haversine distance needs two features: latitude and longitude.")
    first, second = queries.astype(np.float64)[:, None], members.astype(np.float64)
    if max(abs(first[..., 0]).max(), abs(second[:, 0]).max()) > np.pi / 2 + 1e-6:
        raise InputError("The haversine distance needs latitude, then longitude, in radians.")
    halves = np.sin((first - second) / 2) ** 2
    squares = halves[..., 0] + np.cos(first[..., 0]) * np.cos(second[:, 0]) * halves[..., 1]
    angles: Array = 2 * np.arcsin(np.sqrt(np.clip(squares, 0, 1)))
    return angles
