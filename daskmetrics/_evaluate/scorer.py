"""`scorer`, for scikit-learn's searches."""

import copy
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from daskmetrics._core.schema import GRAPH, ROLES
from daskmetrics._distances.catalogue import parse_distance
from daskmetrics._evaluate.api import evaluate
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.evaluation import NoRows
from daskmetrics._evaluate.parsing import parse_filter
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import find

_OF_THE_DATA = {*ROLES, GRAPH, "metrics", "contingency", "on"}


def scorer(metric: str, /, **arguments: Any) -> Callable[..., float]:
    """A `scoring` for scikit-learn's searches, for internal metrics as well as external ones.

    The scorer takes the estimator's `predict(X)`, or clusters X anew if there is none. A pipeline
    is judged by the features that reach its last step. A metric for which lower is better changes
    its sign, and an undefined score is NaN.

    Parameters
    ----------
    metric : str
        A metric's name or short code.
    **arguments
        The metric's own options, or those of `evaluate` that are no data, as `noise`.

    Returns
    -------
    callable
        A function of an estimator, `X` and, for an external metric, the true labels `y`.

    Examples
    --------
    >>> class Sign:
    ...     def predict(self, X):
    ...         return [x > 0 for (x,) in X]
    >>> round(scorer("silhouette_score")(Sign(), [[-5], [-4], [4], [5]]), 4)
    0.8885
    """
    name = (definition := find(metric if isinstance(metric, str) else metric.__name__)).name
    if "metric" in arguments:  # as the silhouette's function calls it
        arguments["distance"] = arguments.pop("metric")
    general = inspect.signature(Arguments).parameters.keys() - _OF_THE_DATA
    definition.check(own := {key: v for key, v in arguments.items() if key not in general})
    shared = {key: value for key, value in arguments.items() if key in general}
    parse_filter(given := Arguments(**shared))  # now, since a search would turn errors into NaN
    parse_distance(given.distance, given.distance_options or {})
    return partial(_score, name, {"options": {name: own}} | shared)


def _score(name: str, arguments: dict[str, Any], estimator: Any, X: Any, y: Any = None) -> float:
    if (metric := find(name)).external and y is None:
        raise InputError(f"{name} needs true labels. Pass them to the search's fit, as y.")
    if not (predict := getattr(estimator, "predict", None)):
        predict = (estimator := copy.deepcopy(estimator)).fit_predict
    labels = predict(X)
    if not metric.external and len(getattr(estimator, "steps", ())) > 1:
        X = estimator[:-1].transform(X)
    data = {"labels_true": y} if metric.external else {"X": X}
    try:
        report = evaluate(labels_pred=labels, metrics=[name], **data, **arguments)
    except NoRows:
        return math.nan
    if report.n_noise["labels_pred"] and metric.leaves_noise_out:
        raise InputError(
            f"{name} leaves out the {report.n_noise['labels_pred']:,} rows of noise, so a search "
            "would favour settings that make more. Use silhouette_score or dbcv_score."
        )
    if report.scored_share < 0.5:
        warn(
            f"{name} is of only {report.scored_share:.1%} of the rows, so the search may favour "
            "settings that leave rows out. List such labels in noise, not in ignore_pred."
        )
    sign = 1 if metric.better == "higher" else -1
    return math.nan if name in report.notes else sign * report[name]
