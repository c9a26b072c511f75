"""What a comparison comes to. Its ranks, marks, opening lines and JSON all read this."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, median
from typing import Any, Literal, NamedTuple

from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data import ranking
from daskmetrics.report.data.sweeps import Sweep, sweeps_in

Obstacle = Literal[
    "different rows", "different noise", "no score of batches", "no score", "no truth"
]
_MOST_NAMED = 4
_FLAT_OF_RANGE, _FLAT_OF_SCORE = 0.025, 0.1


class Doubt(NamedTuple):
    """A reason not to take a leader for the best."""

    kind: Literal["disagreement", "least of sweep", "greatest of sweep", "singletons", "flat"]
    clustering: Any = None
    metric: str | None = None
    figure: float | None = None
    """The share of singletons, or the lead over the sweep's median."""


@dataclass(frozen=True)
class Verdict:
    reports: ranking.Reports
    metrics: Sequence[str]
    full_names: Mapping[Any, Any] = field(default_factory=dict)
    """By their short forms, if those are shown. Only they tell a sweep's setting from a seed."""

    @cached_property
    def rivals(self) -> ranking.Reports:
        """Those that were scored on the most rows. No other gets a rank of any kind."""
        return ranking.on_same_rows(self.reports)

    @cached_property
    def _ranks(self) -> dict[str, dict[Any, int]]:
        return {}

    def ranks(self, metric: str) -> dict[Any, int]:
        """The best comes first."""
        if metric not in self._ranks:
            self._ranks[metric] = ranking.ranks(self.rivals, metric)
        return self._ranks[metric]

    def leaders(self, metric: str) -> list[Any]:
        return [key for key, rank in self.ranks(metric).items() if rank == 1]

    @cached_property
    def ordered_by(self) -> list[str]:
        return ranking.deciding(self.rivals or self.reports, self.metrics)

    @cached_property
    def weighs_batches(self) -> bool:
        """Whether the order is by `overall`, and not by mean rank."""
        return any(map(ranking.judges_batches, self.ordered_by))

    def mean_rank(self, key: Any) -> float:
        """An undefined score counts as the last."""
        if key not in self.rivals:
            return math.nan
        return fmean(self.ranks(name).get(key, len(self.rivals)) for name in self.ordered_by)

    def overall(self, key: Any) -> float:
        return (
            ranking.overall(self.reports[key], self.ordered_by) if key in self.rivals else math.nan
        )

    def _place(self, key: Any) -> float:
        if key not in self.rivals:
            return math.inf
        return -self.overall(key) if self.weighs_batches else self.mean_rank(key)

    @cached_property
    def order(self) -> list[Any]:
        return sorted(self.reports, key=self._place)

    @property
    def basis(self) -> str:
        if len(self.ordered_by) == 1:
            return self.ordered_by[0]
        return "overall score" if self.weighs_batches else "mean rank"

    @cached_property
    def obstacle(self) -> Obstacle | None:
        """Why none is called the best."""
        voters = [DEFINITIONS[name] for name in self.ordered_by]
        has_batches = ranking.has_batches(self.reports)
        if not self.rivals and self.reports:
            return "different rows"
        if ranking.differ_in_noise(self.rivals) and (
            has_batches or all(metric.leaves_noise_out for metric in voters)
        ):
            return "different noise"
        if has_batches and not self.weighs_batches and len(self.reports) > 1:
            return "no score of batches"
        if not any(map(self.ranks, self.ordered_by)):
            return "no score"
        return None if has_batches or any(metric.external for metric in voters) else "no truth"

    @cached_property
    def winners(self) -> list[Any]:
        if self.obstacle:
            return []
        scored = [k for k in self.order if any(k in self.ranks(name) for name in self.ordered_by)]
        return [key for key in scored if self._place(key) == self._place(scored[0])]

    @cached_property
    def leads(self) -> dict[tuple[Any, ...], list[str]]:
        """Who leads by which metrics: by all that were computed, if those are few."""
        named = self.ordered_by + [*self.metrics] * (len(self.metrics) <= _MOST_NAMED)
        found: dict[tuple[Any, ...], list[str]] = {}
        for name in filter(self.ranks, dict.fromkeys(named)):
            found.setdefault(tuple(self.leaders(name)), []).append(name)
        return found

    @cached_property
    def sweeps(self) -> list[Sweep]:
        keys = {self.full_names.get(key, key): key for key in self.reports}
        return [
            sweep._replace(values={keys[name]: value for name, value in sweep.values.items()})
            for sweep in sweeps_in({name: self.reports[keys[name]].n_clusters for name in keys})
        ]

    @cached_property
    def doubts(self) -> list[Doubt]:
        """They are those about the leaders where there is no truth."""
        if self.obstacle != "no truth" or len(self.rivals) < 2:
            return []
        return list(dict.fromkeys(self._doubts()))

    def _doubts(self) -> Iterator[Doubt]:
        if not set.intersection(*map(set, self.leads)):
            yield Doubt("disagreement")
        for (key, *tied), metrics in self.leads.items():
            for sweep in () if tied else self.sweeps:
                swept = [own for own in sweep.values if own in self.ranks(metrics[0])]
                if len(swept) > 2 and key in (swept[0], swept[-1]):
                    yield Doubt("least of sweep" if key == swept[0] else "greatest of sweep", key)
            if (share := self.reports[key]._alone_share) > 0.5:
                yield Doubt("singletons", key, figure=share)
        yield from self._flatness(next(filter(self.ranks, self.ordered_by)))

    def _flatness(self, metric: str) -> Iterator[Doubt]:
        ranks, (low, high) = self.ranks(metric), DEFINITIONS[metric].bounds
        key = next(iter(ranks))
        for sweep in (sweep for sweep in self.sweeps if key in sweep.values):
            # Settings that give the same clustering count once, since such a plateau is no fault.
            scores = {self.reports[own][metric] for own in sweep.values if own in ranks}
            lead, span = abs(self.reports[key][metric] - (usual := median(scores))), high - low
            slight = _FLAT_OF_RANGE * span if math.isfinite(span) else _FLAT_OF_SCORE * abs(usual)
            if len(scores) > 2 and lead < slight:
                yield Doubt("flat", key, metric, lead)

    def to_dict(self) -> dict[str, Any]:
        def named(key: Any) -> str | None:
            return None if key is None else str(key)

        return {
            "best": list(map(named, self.winners)),
            "basis": self.basis if self.winners else None,
            "obstacle": self.obstacle,
            "leaders": {name: list(map(named, self.leaders(name))) for name in self.metrics},
            "unranked": [named(key) for key in self.reports if key not in self.rivals],
            "doubts": [
                own._replace(clustering=named(own.clustering))._asdict() for own in self.doubts
            ],
        }
