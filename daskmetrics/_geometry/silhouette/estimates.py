"""Every row's silhouette to a tolerance: estimate all, audit some, and try harder if need be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.schema import FEATURES
from daskmetrics._engine.memory import value_bytes
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, StartEarly, Work, run
from daskmetrics._geometry import guesses
from daskmetrics._geometry.means.centroids import add
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs import distance_sums
from daskmetrics._geometry.pairs.pairwise import Pairwise
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._geometry.silhouette.audit import Audit, AuditRows, Verdict
from daskmetrics._geometry.silhouette.routes import ROUTE, Collector, moments_for, score_some
from daskmetrics._geometry.silhouette.stand_ins import Anchors, Members, StandIns, Zones, estimate
from daskmetrics._io.values import feature_type

# Neither limit follows the workers' memory, so that a seed gives one result on any cluster.
_STAND_IN_BYTES, _AUDIT_BYTES = 2**26, 2**25
_FIRST_ZONES, _FIRST_MEMBERS, _FEWEST_MEMBERS = 64, 256, 32
_ROWS_PER_ZONE = 16
_COARSEST_ROWS = 0.02  # beyond it, a report's listings and plots are worth another attempt
_FIRST_AUDIT, _FEWEST_AUDITED = 2000, 300
_DEAREST_ATTEMPT = 0.6  # of the exact work
_READING = 150  # what an attempt's passes cost a row, as distances to one cluster


@dataclass(frozen=True)
class _Effort:
    """How many stand-ins and audited rows one attempt takes."""

    moments: Moments
    row_bytes: int
    by_zones: bool
    points: int
    """The most stand-ins that a cluster gets."""
    audited: int

    @classmethod
    def first(cls, scope: Scope, moments: Moments) -> Self:
        sparse, distance = scope.inputs.keeps_sparse, scope.options.distance
        by_zones = distance.has_zones and not sparse
        row_bytes = 16 + value_bytes(FEATURES, scope.inputs.sources[FEATURES], sparse)
        usual = np.average(moments.sizes, weights=moments.sizes.astype(np.float64))
        points = min(_FIRST_ZONES, int(usual / _ROWS_PER_ZONE)) if by_zones else _FIRST_MEMBERS
        audited = min(_FIRST_AUDIT, _AUDIT_BYTES // row_bytes)
        return cls(moments, row_bytes, by_zones, points, audited)._fitted()

    @property
    def n_points(self) -> int:
        return int(np.minimum(self.moments.sizes, self.points).sum())

    @property
    def n_exact(self) -> float:
        """The fewest distances of the exact silhouette."""
        sizes = self.moments.sizes.astype(np.float64)
        return float(sizes @ sizes if self.by_zones else sizes.sum() ** 2)

    @property
    def cost(self) -> float:
        """The cost is a share of the exact work, or infinite if the attempt cannot be made."""
        n, sizes, d = self.moments.n, self.moments.sizes, self.moments.d
        if not _FEWEST_AUDITED <= self.audited <= _AUDIT_BYTES // self.row_bytes:
            return math.inf
        if not self.by_zones:
            return (self.n_points + self.audited) / n
        for_covariance = np.where(sizes >= 4 * d, d, 0)
        per_row = 2.0 * np.minimum(sizes, self.points) + for_covariance + _READING
        return float(sizes @ per_row) / self.n_exact + self.audited / n

    def _fitted(self) -> Self:
        fewest = 0 if self.by_zones else _FEWEST_MEMBERS
        while self.points > fewest and self.n_points * self.row_bytes > _STAND_IN_BYTES:
            self = replace(self, points=max(fewest, self.points * 3 // 4))
        return self

    def _finer(self, factor: int) -> Self:
        return replace(self, points=self.points * factor)._fitted()

    def for_rows(self, excess: float) -> Self | None:
        """Errors fall about as the root of the points."""
        finer = self._finer(min(16, max(2, math.ceil(excess**2))))
        return finer if finer.n_points > 1.3 * self.n_points else None

    def for_scores(self, excess: float) -> Self:
        """The cheapest mix of more points and a larger audit that should be enough."""
        choices = []
        for finer in map(self._finer, (1, 4, 16)):
            gain = max(1, finer.points / max(1, self.points)) ** (0.7 if self.by_zones else 1)
            audited = math.ceil(self.audited * max(1, 1.3 * excess**2 / gain))
            choices.append(replace(finer, audited=audited))
        return min(choices, key=lambda effort: effort.cost)


def estimate_all(
    scope: Scope, tolerance: float, collector: Collector
) -> Recipe[tuple[Any, Verdict] | None]:
    """Returns None if the tolerance cannot be met for less than the exact work."""
    moments = yield from moments_for(scope.options.distance)
    if distance_sums.sorts_at_once(scope, moments):
        return None
    narrow = feature_type(scope.inputs.sources[FEATURES].dtype) == np.float32
    rounding, spent = 5e-7 if narrow else 1e-12, 0.0
    effort: _Effort | None = _Effort.first(scope, moments)
    made: dict[int, StandIns] = {}
    enough, room = None, max(_STAND_IN_BYTES, scope.resources.task_memory // 4)
    for attempt in count(1):
        if not effort or tolerance < 2 * rounding or effort.cost > min(_DEAREST_ATTEMPT, 1 - spent):
            break
        if effort.n_points * effort.row_bytes > room:
            break
        spent += effort.cost
        distance_sums.check_distances(scope, spent * effort.n_exact)
        if effort.points not in made:
            made = {effort.points: (yield from _stand_ins(scope, effort))}
        if not made[effort.points].counts.all():  # as good as never
            break
        audit = Audit.of(moments, effort.audited, scope.options.seed, attempt)
        pairwise = yield from _pairwise()
        scoring = _Scoring(pairwise, made[effort.points], audit, collector)
        reduction = Reduction(
            stage="silhouette",
            leaf=scoring.take,
            merge=scoring.merge,
            writes=collector.writes,
            memory=4 * audit.size * effort.row_bytes,
        )
        collected, picked = yield from run(reduction, partial(guesses.estimates, scope, audit.size))
        scope.note("If the audit finds the tolerance missed, the estimate's passes are repeated.")
        exact = yield from score_some(scope, "audit", picked.rows, nominal_size=audit.size)
        verdict = audit.judge(picked, exact.values, rounding, exact.n_distances)
        if collector.keeps_rows:
            excess = math.sqrt(verdict.squares.shift + verdict.squares.half_width) / tolerance
        else:
            excess = max(verdict.by_row.half_width, verdict.by_cluster.half_width) / tolerance
        if excess > 1:
            effort = effort.for_rows(excess) if collector.keeps_rows else effort.for_scores(excess)
            continue
        enough, excess = (collected, verdict), verdict.row_error / max(tolerance, _COARSEST_ROWS)
        effort = effort.for_rows(excess) if excess > 1 else None
    return enough


def _pairwise() -> Recipe[Pairwise]:
    route = yield from ROUTE
    assert isinstance(route, Pairwise)
    return route


def _stand_ins(scope: Scope, effort: _Effort) -> Recipe[StandIns]:
    moments, size = effort.moments, effort.points
    yield StartEarly(ROUTE)
    pick = partial(Members.pick, moments, size, scope.options.seed)
    reduction = Reduction(
        stage="members",
        leaf=pick,
        merge=Members.join,
        memory=2 * effort.n_points * effort.row_bytes,
    )
    members: Members = yield from run(reduction, partial(guesses.members, scope, moments, size))
    if not effort.by_zones:
        return members
    pairwise, reductions = (yield from _pairwise()), []
    bundles = distance_sums.cluster_bundles(scope, 8 * (moments.d + 2) * (members.counts + 1))
    for bundle, (clusters, n_bytes) in enumerate(bundles):
        anchors = Anchors.of(pairwise, members, clusters)
        leaf = partial(anchors.sum, moments.labels)
        reductions.append(
            Reduction(
                stage="cells",
                leaf=leaf,
                merge=add,
                finish=anchors.finish,
                bundle=bundle,
                memory=4 * n_bytes,
            )
        )
    return Zones.join((yield Work(reductions, guesses.zones)))


@dataclass(frozen=True)
class _Scoring:
    """Gives the collector each block's estimates, and picks the rows to audit."""

    pairwise: Pairwise
    stand_ins: StandIns
    audit: Audit
    collector: Collector

    def take(self, block: Block) -> tuple[Any, AuditRows]:
        rows = Queries.of(self.pairwise.moments.labels, block)
        scores, risks = estimate(self.pairwise, self.stand_ins, rows)
        collected = self.collector.take(self.collector.noted(block), scores)
        return collected, self.audit.pick(rows, scores.values, risks)

    def merge(self, parts: Sequence[tuple[Any, AuditRows]]) -> tuple[Any, AuditRows]:
        collected, picked = zip(*parts, strict=True)
        return self.collector.merge(collected), self.audit.merge(picked)
