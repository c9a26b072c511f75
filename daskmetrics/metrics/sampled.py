"""The metrics that a sample of the truth can estimate. Each is a ratio of sums over its rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from daskmetrics._core.degenerate import Unavailable
from daskmetrics._engine.statistic import Options
from daskmetrics._kernels import Array
from daskmetrics._tables.sampled_truth import SampledTruth, Sums
from daskmetrics._tables.sampled_truth_recipe import SAMPLED_TRUTH
from daskmetrics.metrics._definition import Definition, ratio
from daskmetrics.metrics._offers import Ends, Offers


def _pair_f(sums: Sums, beta: float = 1.0) -> tuple[Array, Array]:
    weight = float(beta) ** 2
    return (1 + weight) * sums.shared_pairs, weight * sums.true_pairs + sums.pred_pairs


def _bcubed_f(sums: Sums, beta: float = 1.0) -> tuple[Array, Array]:
    weight, (rows, *_, precision, recall) = float(beta) ** 2, sums
    blend = weight * precision + recall
    return (1 + weight) * precision * recall / (blend + (blend == 0)), rows


ESTIMATORS: dict[str, Callable[..., tuple[Array, Array]]] = {
    "pair_precision_score": lambda sums: (sums.shared_pairs, sums.pred_pairs),
    "pair_recall_score": lambda sums: (sums.shared_pairs, sums.true_pairs),
    "pair_f_measure_score": _pair_f,
    "bcubed_precision_score": lambda sums: (sums.precision, sums.rows),
    "bcubed_recall_score": lambda sums: (sums.recall, sums.rows),
    "bcubed_f_score": _bcubed_f,
}


def from_sample(metric: Definition) -> Definition:
    """An external metric as it is estimated, or as one without a value if it cannot be."""

    def formula(sample: SampledTruth, **options: Any) -> float:
        if metric.name not in ESTIMATORS:
            raise Unavailable(
                "a sampled truth estimates only pair and B-cubed precision, recall and F"
            )
        estimator = partial(ESTIMATORS[metric.name], **options)
        return ratio(*sample.ratio(estimator), "the labelled rows have no such pairs")

    offers = Offers(
        jackknife=None,
        estimate=partial(_interval, metric.name),
        shown_in_all=metric.offers.shown_in_all,
    )
    return replace(metric, statistic=SAMPLED_TRUTH, formula=formula, offers=offers)


def _interval(name: str, sample: SampledTruth, run_options: Options, **options: Any) -> Ends:
    own = {k: v for k, v in options.items() if k not in ("force_finite", "finite_value")}
    return sample.interval(partial(ESTIMATORS[name], **own))
