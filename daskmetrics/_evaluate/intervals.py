"""`intervals=True`: how far the scores might move with another sample of rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import N_FOLDS
from daskmetrics._core.table import Table
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Statistic
from daskmetrics._evaluate.selection import Selection
from daskmetrics._tables.deriving import derive
from daskmetrics._tables.layers import Layers
from daskmetrics._tables.statistics import BY_FOLD, CHANCE, COUNTS, OVERLAP
from daskmetrics._uncertainty.jackknife import (
    Jackknife,
    unseen_entropy,
    with_one_misplaced,
    with_unseen,
)
from daskmetrics.metrics._definition import Definition

_FEWEST_ROWS, _FEWEST_PER_CLUSTER = 200, 10
_OF_ENTROPIES: tuple[Statistic[Any], ...] = OVERLAP, CHANCE


@dataclass(frozen=True)
class Uncertainty:
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    shifts: dict[str, list[float]] = field(default_factory=dict)
    """What leaving out each fold of rows adds to a score."""
    note: str | None = None

    @classmethod
    def of(cls, findings: Findings, selection: Selection, scores: Mapping[str, float]) -> Self:
        """`scores` are those that are defined."""
        defined = [metric for metric in selection.metrics if metric.name in scores]
        shifts, intervals = {}, {}
        for metric in defined:
            if metric.offers.shifts and (found := metric.offers.shifts(findings[metric.statistic])):
                shifts[metric.name] = found
        metrics = [metric for metric in defined if metric.external and metric.offers.jackknife]
        if not metrics or (counts := findings.get(COUNTS)) is None:
            return cls({}, shifts)
        table, folds = counts.table, findings.get(BY_FOLD)
        if reason := _obstacle(table, folds):
            return cls({}, shifts, f"not given: {reason}")
        assert table is not None
        are_shared, folds = folds is not None, folds or Layers.dealt(table)
        for metric, (own, unseen, one) in _shifts(
            findings, folds, metrics, selection.options
        ).items():
            if trusted := _trusted(metric, table, own, unseen):
                if are_shared:  # folds that were dealt afterwards pair with no other clustering's
                    shifts[metric.name] = trusted
                ideal = metric.bounds[metric.better == "higher"]
                jackknife = Jackknife.of(trusted)
                intervals[metric.name] = jackknife.within(
                    scores[metric.name], metric.bounds, ideal, one
                )
        lacking = ", ".join(metric.name for metric in metrics if metric.name not in intervals)
        reason = "the clusters or their overlaps are so small that it depends on the number of rows"
        return cls(intervals, shifts, f"not given for {lacking}: {reason}" if lacking else None)


def _shifts(
    findings: Findings,
    folds: Layers,
    metrics: Sequence[Definition],
    options: Mapping[str, Mapping[str, Any]],
) -> dict[Definition, tuple[list[float], float, float]]:
    """Gives the shifts of each metric that stays defined, and what two changes would add to it.

    The changes are the entropy of the cells that are empty by chance, and one more misplaced row.
    """
    table = folds.counts.whole()
    statistics = list(dict.fromkeys(metric.statistic for metric in metrics))
    entropies = {s: found for s in _OF_ENTROPIES if (found := findings.get(s))}
    nats = unseen_entropy(table) if entropies else 0
    filled = {s.name: with_unseen(nats, found) for s, found in entropies.items()}

    def score(found: Findings) -> list[float]:
        scored = (metric.score(found, **options.get(metric.name, {})) for metric in metrics)
        return [math.nan if value is None or note else value for value, note in scored]

    whole = np.array(score(findings))
    unseen = score(replace(findings, statistics={**findings.statistics, **filled})) - whole
    errors = np.nan_to_num(score(derive(with_one_misplaced(table), statistics)) - whole)
    rests = [score(derive(rest, statistics)) for rest in folds.without_each()]
    shifts = rests - whole - unseen / (N_FOLDS - 1)
    return {
        metric: (own.tolist(), float(more), float(one))
        for metric, own, more, one in zip(metrics, shifts.T, unseen, errors, strict=True)
        if len(own) == N_FOLDS and np.isfinite(own).all()
    }


def _trusted(
    metric: Definition, table: Table, shifts: list[float], unseen: float
) -> list[float] | None:
    """Corrections are uncertain too, so they spread the shifts, and large ones are not trusted.
    Only for entropies is the whole bias understood, unless singletons add to those without end."""
    jackknife, has_singletons = Jackknife.of(shifts), any(map(np.any, table.singles()))
    understood = metric.offers.jackknife == "entropies" and not has_singletons
    correction, most = (unseen, 2) if understood else (jackknife.bias, 1.25)
    if abs(correction) > most * jackknife.reach + 1e-12:
        return None
    mean, spread = np.mean(shifts), math.sqrt(1 + 1.2 * abs(unseen) / (jackknife.reach or 1))
    return [float(mean + spread * (shift - mean)) for shift in shifts]


def _obstacle(table: Table | None, folds: Layers | None) -> str | None:
    if table is not None and table.n_rows < _FEWEST_ROWS:
        return f"there are under {_FEWEST_ROWS} rows"
    if table is not None and table.n_rows < _FEWEST_PER_CLUSTER * max(table.shape):
        return (
            f"classes or clusters have under {_FEWEST_PER_CLUSTER} rows on average, so another "
            "sample of rows would hold other ones"
        )
    if table is None or (folds and folds.split is None):
        return "the contingency table has too many cells. Raise daskmetrics.max-cells"
    if table.is_fractional and folds is None:
        return "a table does not tell the weights of single rows. Pass the labels"
    return None
