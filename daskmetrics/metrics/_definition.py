"""What a metric is: a formula on a statistic, with the facts that describe it."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from daskmetrics._core.degenerate import Degenerate, Unavailable
from daskmetrics._distances.base import Distance
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Statistic
from daskmetrics.errors import InputError, UndefinedMetricError
from daskmetrics.metrics._offers import Offers

Fallback = Literal["convention", "finite_value", "none"]

NO_ROWS = "there are no rows"
MOST_NEIGHBOURS = 10_000

_CHOICES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "alpha": (lambda value: isinstance(value, Real) and 0 <= float(value) <= 1, "from 0 to 1"),
    "beta": (lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf, "0 or more"),
    "resolution": (
        lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf,
        "0 or more",
    ),
    "n_neighbors": (
        lambda value: isinstance(value, Integral) and 2 <= int(value) <= MOST_NEIGHBOURS,
        f"a whole number from 2 to {MOST_NEIGHBOURS:,}, which counts the row itself",
    ),
    "positive": (
        lambda value: value is None or (isinstance(value, tuple | list) and len(value) == 2),
        "a value of each variable, such as ('female', 'left')",
    ),
    "ties": (
        lambda value: value in ("density", "order"),
        "'density', the default, or 'order' for hdbscan's value",
    ),
    "dimension": (
        lambda value: value is None or (isinstance(value, Integral) and int(value) > 0),
        "a positive whole number, such as the number of features",
    ),
    "iou": (
        lambda value: (
            np.size(value) > 0
            and all(isinstance(x, Real) and 0 < float(x) <= 1 for x in np.ravel(value).tolist())
        ),
        "above 0 and at most 1, or a list of such thresholds",
    ),
    "average_method": (
        lambda value: value in ("arithmetic", "geometric", "min", "max"),
        "'arithmetic', 'geometric', 'min' or 'max'",
    ),
}


@dataclass(frozen=True)
class Metric:
    """An entry of `list_metrics`.

    Attributes
    ----------
    name : str
        The name of its function, and its key in a report.
    code : str
        A short name, which `evaluate` and the command also take.
    family : str
        The group that it is listed in, such as "pair counting".
    external : bool
        Whether it compares two labelings. The others judge one labeling by the features.
    better : {"higher", "lower"}
        The direction in which scores improve.
    bounds : tuple of float
        The least and the greatest score, which may be infinite.
    symmetric : bool
        Whether swapping the two labelings leaves it unchanged, with the default options.
    summary : str
        What it measures, in a line.

    Examples
    --------
    >>> from daskmetrics import list_metrics
    >>> metric = list_metrics()["phi_score"]
    >>> metric.better, metric.bounds
    ('higher', (-1, 1))
    """

    name: str
    code: str
    family: str
    external: bool
    better: Literal["higher", "lower"]
    bounds: tuple[float, float]
    symmetric: bool
    summary: str


@dataclass(frozen=True, repr=False)
class Definition(Metric):
    statistic: Statistic[Any]
    formula: Callable[..., float]
    fallback: Fallback
    """What stands for an undefined score: scikit-learn's value, the caller's, or nothing."""
    options: tuple[str, ...]
    offers: Offers
    chance_proof: bool = False
    """Whether random labels score badly, with any number of clusters."""
    bound: tuple[str, ...] = ()
    """The options that the statistic has taken."""

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """Its own options: those of its statistic, and then those of its formula."""
        return [*self.statistic.parameters, *keyword_options(self.formula)]

    @property
    def meaning(self) -> str:
        """Its summary without the formula, whose symbols only the manual and the help explain."""
        words, colon, rest = self.summary.partition(": ")
        return f"{words}." if colon and set(rest) & set("/|√Σ·") else self.summary

    @property
    def leaves_noise_out(self) -> bool:
        return not self.external and not self.offers.counts_noise

    @property
    def takes_weights(self) -> bool:
        return self.external or self.statistic.takes_weights

    def reads_features(self, has_graph: bool) -> bool:
        return not (self.external or (has_graph and self.offers.graph))

    def obstacle_in(self, distance: Distance) -> str | None:
        """Why it cannot read the features under that distance, if it cannot."""
        if (known := self.offers.distances) and (distance.name not in known or distance.options):
            return f"takes only the {' or '.join(known)} distance, without options. Choose one"
        if distance.is_matrix and not self.offers.takes_distance:
            return "needs features, but X holds precomputed distances. Leave it out"
        return None

    def check_weights(self) -> None:
        if not self.takes_weights:
            raise InputError(f"{self.name} takes no weights. Score it without sample_weight.")

    @property
    def estimated_by(self) -> tuple[str, ...]:
        """The arguments that make it an estimate."""
        return () if self.external or self.offers.estimate is None else self.offers.estimated_by

    def given(self, options: Mapping[str, Any]) -> "Definition":
        """It checks the options, and takes the statistic that they ask for."""
        self.check(options)
        if not (own := tuple(parameter.name for parameter in self.statistic.parameters)):
            return self
        return replace(self, statistic=self.statistic.given(**options), bound=own)

    def describe(self) -> Metric:
        return Metric(**{name: getattr(self, name) for name in Metric.__dataclass_fields__})

    def check(self, options: Mapping[str, Any]) -> None:
        """Refuse bad options before the work, not after."""
        finite = ("force_finite", "finite_value") if self.fallback == "finite_value" else ()
        for name, value in options.items():
            if name == "ignore_labels":
                raise InputError(
                    "Metrics that share a pass score the same rows. Pass ignore_true "
                    "(--ignore-true) in place of the option ignore_labels."
                )
            if name not in (known := (*self.options, *finite)):
                raise InputError(
                    f"{self.name} has no option {name!r}. It takes: {', '.join(known) or 'none'}."
                )
            if name in _CHOICES and not _CHOICES[name][0](value):
                raise InputError(f"{name} is {value!r}, but must be {_CHOICES[name][1]}.")

    def score(
        self,
        findings: Findings,
        force_finite: bool = True,
        finite_value: float = 0.0,
        **options: Any,
    ) -> tuple[float | None, str | None]:
        """The value, or None where there is none, and why it is degenerate if it is."""
        if self.bound:
            options = {name: value for name, value in options.items() if name not in self.bound}
        try:
            return float(self.formula(findings[self.statistic], **options)), None
        except Unavailable as error:
            return None, f"not computed: {error}"
        except Degenerate as error:
            chosen = float(finite_value) if force_finite else None
            stand_ins = {"convention": error.convention, "finite_value": chosen, "none": None}
            return stand_ins[self.fallback], f"undefined: {error}"

    def value(self, findings: Findings, **options: Any) -> float:
        value, note = self.score(findings, **options)
        if value is None:
            raise UndefinedMetricError(f"{self.name} is {note}.")
        return value


def keyword_options(formula: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(formula).parameters.values())[1:]


def ratio(top: float, bottom: float, reason: str, convention: float | None = None) -> float:
    """Python divides integers of any size with one rounding."""
    if not bottom:
        raise Degenerate(reason, convention)
    return top / bottom


def over_root(top: float, square: float, reason: str, convention: float | None = None) -> float:
    """top / √square, which is exactly 1 where it should be."""
    root = math.isqrt(square) if isinstance(square, int) else math.sqrt(square)
    return ratio(top, root if root * root == square else math.sqrt(square), reason, convention)
