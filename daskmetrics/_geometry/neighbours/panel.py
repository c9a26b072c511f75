"""A panel of queries, which narrows down its nearest rows as it meets each block of members."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.features import (
    LARGEST,
    SMALLEST,
    are_zero,
    dense,
    not_finite,
    out_of_range,
    slabs,
    unit_rows,
)
from daskmetrics._core.labels import locate
from daskmetrics._engine.worker import tracked
from daskmetrics._geometry.neighbours.nearest import NO_ROW, Nearest
from daskmetrics._geometry.neighbours.pivots import Pivots
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array
from daskmetrics._kernels import neighbours as kernels
from daskmetrics._kernels.banks import HEIGHT, aligned
from daskmetrics._kernels.compiler import prefers_numpy
from daskmetrics._kernels.lanes import MOST_LANES
from daskmetrics._kernels.moments import group_rows
from daskmetrics._kernels.neighbours import LENGTH, SQUAD, Cells, Room, Rows, Screen, Waiting

_MOST_PIVOTS, _QUERIES_PER_PIVOT, _MOST_CELLS = 32, 64, 2**14
_SLAB_ROWS, _SLAB_VALUES = 2**16, 2**22  # of members, whose banks then stay in the last cache


def _rows(rows: Queries, by_angle: bool) -> Rows:
    X = dense(rows.X)
    greatest = max(float(X.max(initial=0)), -float(X.min(initial=0)))
    if not math.isfinite(greatest):
        raise not_finite(X, rows.positions)
    if by_angle:
        return Rows(unit_rows(X), rows.positions, are_zero(X))
    if greatest and not SMALLEST < greatest < LARGEST:
        raise out_of_range()
    return Rows(X, rows.positions, np.zeros(len(X), bool))


@dataclass(frozen=True)
class Panel:
    """A query finds only members with the same `own`. Queries are in order of their cell."""

    rows: Rows
    by_angle: bool
    size: int
    """How many members each query keeps."""
    labels: Array
    """The values of `own` among the queries."""
    starts: Array
    """Where the queries of each begin."""
    pivots: Pivots

    @classmethod
    def of(cls, queries: Queries, size: int, by_angle: bool) -> Self:
        rows = _rows(queries, by_angle)
        labels, places = np.unique(queries.own, return_inverse=True)
        n_pivots = min(len(queries) // _QUERIES_PER_PIVOT, _MOST_CELLS // max(1, len(labels)))
        pivots = Pivots.amid(rows.X, max(1, min(_MOST_PIVOTS, n_pivots)))
        order = np.lexsort((pivots.bearings(rows.X)[0].argmin(axis=1), places))
        starts = places[order].searchsorted(np.arange(len(labels) + 1))
        return cls(Rows(*(each[order] for each in rows)), by_angle, size, labels, starts, pivots)

    def narrowed(self, found: Nearest | None, members: Queries) -> Nearest:
        """What is found once these members are seen too. Its lines are in no order."""
        found = found or Nearest.none(self.rows.positions, self.size)
        found = Nearest(found.queries, found.positions.copy(), found.squares.copy())
        places = locate(members.own, self.labels)
        members = Queries(members.X, places, members.positions)
        if places.min(initial=0) < 0:
            members = members.select(places >= 0)
        d = self.rows.X.shape[1]
        for slab in tracked(list(slabs(len(members), d, min(_SLAB_VALUES, _SLAB_ROWS * d)))):
            some = members.select(slab)
            narrow = self._narrow_in_numpy if prefers_numpy() else self._narrow
            narrow(found, _rows(some, self.by_angle), some.own)
        return found

    def _narrow(self, found: Nearest, members: Rows, places: Array) -> None:
        pivots, d = self.pivots, members.X.shape[1]
        p, room = len(pivots.points), _room(d)
        bearings = pivots.bearings(members.X)
        codes = (places * p + bearings[0].argmin(axis=1)).astype(np.int32)
        n_places = len(codes) + -len(codes) % MOST_LANES
        banks = aligned(n_places * len(room.pairs), room.pairs)
        margins, squares = np.full((len(self.labels) * p, p), np.inf), np.zeros(n_places)
        cells = Cells(*group_rows(codes, len(margins)), banks, margins)
        kernels.lay_out(members.X, pivots.points, bearings, cells, squares, room)

        # In this unit no square overflows in float32.
        unit = max(squares.max(), pivots.greatest_square, SMALLEST**2)
        doubt = 1.01 * math.sqrt(d) / LENGTH + d / LENGTH**2 + 2e-6
        squares /= unit
        slacks = 2 * doubt * squares
        slacks[np.flatnonzero(members.are_zero[cells.order])] = np.inf
        terms = np.array([(1 - doubt) * squares, np.sqrt(squares), slacks], np.float32)
        squads, own = self._squads(), pivots.bearings(self.rows.X)
        routes = own[0][(squads[:, 1] + squads[:, 2]) // 2].argsort(axis=1)
        kernels.narrow(
            self.rows,
            own,
            (squads, routes),
            (pivots.points, pivots.gaps),
            members,
            cells,
            Screen(terms[0], terms[1], terms[2], unit, doubt),
            (found.squares, found.positions),
            room,
            _waiting(self.size),
        )

    def _squads(self) -> Array:
        """Each has a label, and the first and the end of its queries."""
        labels = np.repeat(np.arange(len(self.labels)), np.diff(self.starts))
        firsts = np.flatnonzero((np.arange(len(labels)) - self.starts[labels]) % SQUAD == 0)
        return np.stack([labels[firsts], firsts, np.append(firsts[1:], len(labels))], axis=1)

    def _narrow_in_numpy(self, found: Nearest, members: Rows, places: Array) -> None:
        from scipy.spatial.distance import cdist

        for place, first, end in self._squads():
            X, positions, zero = (each[places == place] for each in members)
            earlier = found.select(lines := slice(first, end))
            squares = cdist(self.rows.X[lines], X, "sqeuclidean")
            squares[self.rows.are_zero[lines]] = squares[:, zero] = kernels.ZERO_ROW_SQUARE
            is_other = earlier.queries[:, None] != positions
            offered = np.where(is_other, positions, NO_ROW), np.where(is_other, squares, np.inf)
            both = Nearest.among([earlier, Nearest(earlier.queries, *offered)])
            found.positions[lines], found.squares[lines] = both.positions, both.squares


def _room(d: int) -> Room:
    short, n = np.zeros(d + d % 2, np.int16), SQUAD + HEIGHT
    bases, slacks, factors, limits = np.zeros((4, n), np.float32)
    return Room(
        offset=np.empty(d),
        short=short,
        pairs=short.view(np.int32),
        tiles=np.zeros((SQUAD // HEIGHT, HEIGHT * len(short) // 2), np.int32),
        slots=np.empty(n, np.int64),
        bases=bases,
        slacks=slacks,
        factors=factors,
        limits=limits,
        hits=np.empty((n, 2), np.int64),
        floors=aligned(n * MOST_LANES, bases),
        zeros=np.zeros(MOST_LANES, np.int32),
    )


def _waiting(size: int) -> Waiting:
    shape = SQUAD, 5 * size // 2 + MOST_LANES
    floors, ceilings = np.empty((2, *shape), np.float32)
    counts, places = np.zeros(SQUAD, np.int64), np.empty(shape, np.int32)
    return Waiting(counts, places, floors, ceilings, bounds=np.empty(SQUAD))
