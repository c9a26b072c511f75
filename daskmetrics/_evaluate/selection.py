"""Which metrics a call asks for, and with which options."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from daskmetrics._distances.base import Distance
from daskmetrics._engine.statistic import Statistic
from daskmetrics._geometry.batches.batch_silhouette import MIXING
from daskmetrics._geometry.dbcv.statistics import DENSITIES, largest_cluster
from daskmetrics._geometry.silhouette.statistics import SILHOUETTES
from daskmetrics._rows.inputs import FEATURES, Inputs
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFINITIONS, find
from daskmetrics.metrics._definition import Definition
from daskmetrics.metrics.sampled import ESTIMATORS, from_sample

Names = str | Iterable[str] | None
MetricOptions = Mapping[str, Mapping[str, Any]] | None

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
)
_ON_A_MATRIX = (SILHOUETTES, MIXING, DENSITIES)
_DBCV_STEPS, _DBCV_VALUES = 2 * 10**9, 5 * 10**5  # for "all": a second, and little memory


@dataclass(frozen=True)
class Selection:
    metrics: list[Definition]
    options: dict[str, dict[str, Any]]
    optional: frozenset[str]
    """Those that only "all" asked for."""

    @classmethod
    def parse(
        cls,
        names: Names,
        options: MetricOptions,
        truth: bool,
        features: bool,
        distance: Distance,
        sampled: bool = False,
        required: Sequence[str] = (),
        batches: bool = False,
    ) -> Self:
        def obstacle(metric: Definition) -> str | None:
            if metric.external:
                return None if truth else "needs true labels. Pass labels_true (--true)"
            if not features:
                return "needs features. Pass X (--features)"
            if metric.family == "batch" and not batches:
                return "needs each row's batch. Pass batch (--batch)"
            if distance.metric == "precomputed" and metric.statistic not in _ON_A_MATRIX:
                return "needs features, but X holds precomputed distances. Leave it out"
            return None

        if not truth and not features:
            raise InputError("Pass labels_true (--true), X (--features) or both to score against.")
        listed = names.split(",") if isinstance(names, str) else names
        listed = None if listed is None else [str(name).strip() for name in listed]
        if listed is None or "all" in listed:
            offered = list(DEFAULTS if listed is None else DEFINITIONS)
            if sampled:
                offered = [
                    *ESTIMATORS,
                    *(name for name in offered if not DEFINITIONS[name].external),
                ]
            allowed = [name for name in offered if not obstacle(DEFINITIONS[name])]
        else:
            allowed = []
        named = [find(name).name for name in listed or () if name not in ("all", "")]
        metrics = [DEFINITIONS[name] for name in dict.fromkeys([*allowed, *named, *required])]
        if not metrics:
            raise InputError("metrics is empty. Name a metric, or pass None for the usual ones.")
        for metric in metrics:
            if reason := obstacle(metric):
                raise InputError(f"{metric.name} {reason}.")
        if batches and not any(metric.family == "batch" for metric in metrics):
            raise InputError(
                "batch is for batch_silhouette_score and bras_score. Pass X, and ask for either."
            )
        checked = _options(options or {}, metrics)
        metrics = [metric.given(checked.get(metric.name, {})) for metric in metrics]
        metrics = [from_sample(m) if sampled and m.external else m for m in metrics]
        optional = set(allowed if listed else ()) - {*named, *required, *checked}
        return cls(metrics, checked, frozenset(optional))

    def suited_to(self, inputs: Inputs, distance: Distance) -> Self:
        """Without what "all" offers only for images, or only where it takes little time."""
        rules, X = inputs.row_filter, inputs.sources.get(FEATURES)
        ignores_zero = 0 in (*rules.ignore_true, *rules.ignore_pred)
        suits = {
            "objects": inputs.are_images and not ignores_zero and not any(rules.singletons),
            "density": X is not None and _is_quick(*X.shape) and distance.is_plain("euclidean"),
        }
        kept = (m for m in self.metrics if m.name not in self.optional or suits.get(m.family, True))
        return replace(self, metrics=list(kept))

    @property
    def statistics(self) -> list[Statistic[Any]]:
        return list(dict.fromkeys(metric.statistic for metric in self.metrics))


def _is_quick(n: int, d: int) -> bool:
    """Whether DBCV is, and within its limits, whatever the clusters."""
    return n**2 * (d + 16) <= _DBCV_STEPS and n * d <= _DBCV_VALUES and n <= largest_cluster()


def _options(
    given: Mapping[str, Mapping[str, Any]], metrics: list[Definition]
) -> dict[str, dict[str, Any]]:
    options = {}
    for name, values in given.items():
        if not isinstance(values, Mapping):
            raise InputError("Pass options by metric, as options={'v_measure_score': {'beta': 2}}.")
        if (metric := find(name)) not in metrics:
            raise InputError(
                f"options names {metric.name}, which is not computed. Add it to metrics."
            )
        metric.check(values)
        options[metric.name] = dict(values)
    return options
