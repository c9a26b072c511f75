"""Metrics on the objects of a segmentation.

An object is a label other than `background`, with all its rows. Objects are matched one to one,
among the pairs whose intersection over union is at least `iou`. TP pairs are matched, FP predicted
objects are invented, and FN true ones are missed. This is `matching` in StarDist, the software
of Schmidt et al. (2018).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from statistics import fmean
from typing import Any, Protocol, overload

import numpy as np

from daskmetrics._distances.base import Distance
from daskmetrics._job.job import compute_one
from daskmetrics._kernels import Array
from daskmetrics._objects.matching import IOU, MATCH, Objects, Outcomes
from daskmetrics._objects.statistics import OBJECTS
from daskmetrics._rows.inputs import Inputs
from daskmetrics.metrics._declare import labelings
from daskmetrics.metrics._definition import Definition, ratio
from daskmetrics.metrics._explaining import how_to_read, notation
from daskmetrics.metrics._offers import Facts, Offers
from daskmetrics.metrics._publishing import define, publish

__all__ = [
    "object_accuracy",
    "object_f1_score",
    "object_precision_score",
    "object_recall_score",
    "panoptic_quality",
]

Formula = Callable[[Outcomes], float]

_NONE = "there are no objects"
_FORMULAS: dict[str, Formula] = {}
_RETURNS = """float or list of float
    {} Without a match it is 0, even with nothing to match.
    A list of thresholds gives a list of scores, of which a report holds the mean."""


class ObjectMetric(Protocol):
    @overload
    def __call__(
        self,
        labels_true: Any,
        labels_pred: Any,
        iou: float = 0.5,
        background: Any = None,
        *,
        sample_weight: Any = None,
    ) -> float: ...

    @overload
    def __call__(
        self,
        labels_true: Any,
        labels_pred: Any,
        iou: Sequence[float] | Array,
        background: Any = None,
        *,
        sample_weight: Any = None,
    ) -> list[float]: ...


def _scores(formula: Formula, counted: Iterable[Outcomes]) -> list[float]:
    """Without a match each is 0, even with nothing to match."""
    return [float(formula(counts)) if counts.matched else 0.0 for counts in counted]


def _front(
    definition: Definition,
    labels_true: Any,
    labels_pred: Any,
    iou: float | Sequence[float] = 0.5,
    background: Any = None,
    *,
    sample_weight: Any = None,
) -> float | list[float]:
    definition.check(options := {"iou": iou, "background": background})
    found = compute_one(
        labelings(labels_true, labels_pred, sample_weight), OBJECTS.given(**options)
    )
    scores = _scores(_FORMULAS[definition.name], found.counts)
    return scores if np.ndim(iou) else scores[0]


def by_threshold(found: Sequence[Objects]) -> dict[str, list[float]]:
    """The counts and all the scores, at each threshold that some metric was given."""
    counted: dict[float, Outcomes] = {}
    for objects in found:
        for iou, counts in zip(objects.thresholds, objects.counts, strict=True):
            counted.setdefault(iou, counts)
    columns: dict[str, list[float]] = {"iou": list(counted)}
    for name in ("matched", "invented", "missed"):
        columns[name] = [getattr(counts, name) for counts in counted.values()]
    return columns | {n: _scores(_FORMULAS[n], counted.values()) for n in sorted(_FORMULAS)}


def _suits_images(inputs: Inputs, distance: Distance) -> bool:
    rules = inputs.row_filter
    ignores_zero = 0 in (*rules.ignore_true, *rules.ignore_pred)
    return inputs.are_images and not ignores_zero and not any(rules.singletons)


def _redefinition(options: Mapping[str, Any]) -> str | None:
    void = set(options["ignore_true"] or ()) - set(map(str, np.ravel(options["background"] or 0)))
    return (
        "a prediction on void counted as invented" if void or options["missing"] == "drop" else None
    )


# An object's pixels are no sample of rows, so there is no jackknife.
_OFFERS = Offers(
    of_objects=True,
    columns=(MATCH, IOU),
    in_all=_suits_images,
    jackknife=None,
    redefinition=_redefinition,
)


def _of_objects(code: str, *, symmetric: bool) -> Callable[[Formula], ObjectMetric]:
    """In a report, the score for several thresholds is their mean."""
    facts = Facts(
        code=code,
        better="higher",
        bounds=(0, 1),
        symmetric=symmetric,
        chance_proof=symmetric,
        offers=_OFFERS,
    )

    def decorate(formula: Formula) -> ObjectMetric:
        @wraps(formula)
        def mean(found: Objects) -> float:
            return fmean(map(formula, found.counts))

        metric = define(mean, OBJECTS, True, "convention", facts)
        _FORMULAS[metric.name] = formula
        sections = {"Returns": _RETURNS.format(how_to_read(metric)), "Notes": notation(metric)}
        function: ObjectMetric = publish(_front, metric, sections)
        return function

    return decorate


@_of_objects("OP", symmetric=False)
def object_precision_score(counts: Outcomes) -> float:
    """The share of predicted objects that match a true one: TP / (TP + FP).

    >>> object_precision_score([1, 1, 2, 2, 0, 0], [5, 5, 0, 0, 6, 0])
    0.5
    """
    return ratio(counts.matched, counts.matched + counts.invented, "no object is predicted", 0.0)


@_of_objects("OR", symmetric=False)
def object_recall_score(counts: Outcomes) -> float:
    """The share of true objects that were found: TP / (TP + FN).

    >>> object_recall_score([1, 1, 2, 2, 0, 0], [5, 5, 6, 0, 0, 0], iou=[0.5, 0.75])
    [1.0, 0.5]
    """
    return ratio(counts.matched, counts.matched + counts.missed, "the truth has no objects", 0.0)


@_of_objects("OF1", symmetric=True)
def object_f1_score(counts: Outcomes) -> float:
    """The harmonic mean of object precision and recall: 2TP / (2TP + FP + FN).

    >>> object_f1_score([1, 1, 2, 2, 0, 0], [5, 5, 0, 0, 6, 0])
    0.5
    """
    matched, invented, missed, _ = counts
    return ratio(2 * matched, 2 * matched + invented + missed, _NONE, 0.0)


@_of_objects("OA", symmetric=True)
def object_accuracy(counts: Outcomes) -> float:
    """The share of matches among matched, missed and invented objects: TP / (TP + FP + FN).

    Contests of cell segmentation call it average precision. That of Caicedo et al. (2019) averaged
    it over thresholds.

    >>> round(object_accuracy([1, 1, 2, 2, 0, 0], [5, 5, 0, 0, 6, 0]), 4)
    0.3333
    """
    return ratio(counts.matched, counts.matched + counts.invented + counts.missed, _NONE, 0.0)


@_of_objects("PQ", symmetric=True)
def panoptic_quality(counts: Outcomes) -> float:
    """Object F1 times the mean IoU of the matches: Σ IoU / (TP + (FP + FN) / 2).

    After Kirillov et al. (2019).

    >>> panoptic_quality([1, 1, 2, 2, 0, 0], [5, 5, 6, 0, 0, 0])
    0.75
    """
    matched, invented, missed, iou_sum = counts
    return ratio(iou_sum, matched + (invented + missed) / 2, _NONE, 0.0)
