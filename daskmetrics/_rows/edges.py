"""A graph as an input. Its rows are edges, or those of a matrix, so they form no `Block`."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from daskmetrics._core.block import Features
from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import FEATURES, GRAPH, WEIGHTS
from daskmetrics._io.source import Piece, Region, Source, titled
from daskmetrics._kernels import Array
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.making import BlockMaker

SOURCES, TARGETS = "source", "target"


@dataclass(frozen=True)
class Edges:
    ends: tuple[Labels, Labels]
    weights: Array | None
    are_halves: bool = False
    """Whether they are a matrix's, which has an edge between two rows in two places."""
    rows: list[Array] = field(default_factory=list)
    """The rows at the ends, once they are looked up."""

    @classmethod
    def of_matrix(cls, start: int, rows: Features) -> "Edges":
        from scipy.sparse import coo_array

        cells = coo_array(rows)
        ends = Labels(np.add(cells.row, start, dtype=np.int64)), Labels(cells.col)
        return cls(ends, cells.data.astype(np.float64, copy=False), are_halves=True)

    @property
    def shares(self) -> Array | None:
        """What each adds to the weight of its edge."""
        if self.weights is None or not self.are_halves:
            return self.weights
        return np.where(self.ends[0].keys == self.ends[1].keys, self.weights, self.weights / 2)

    def described(self, place: int) -> str:
        ends = (own.take(slice(place, place + 1)).in_order() or [None] for own in self.ends)
        weights = () if self.weights is None else [[self.weights[place].item()]]
        return repr(tuple(value for (value,) in (*ends, *weights)))


class _EdgeMaker(BlockMaker):
    def blocks(
        self, region: Region, read: Callable[[str], Piece], keys: Collection[str]
    ) -> Callable[[str], tuple[Edges, None]]:
        own = {key: self.checked(key, read(key), region) for key in keys}
        if FEATURES in own:
            edges = Edges.of_matrix(region[0].start, own[FEATURES])
        else:
            edges = Edges(
                (own[SOURCES], own[TARGETS]), own[WEIGHTS].keys if WEIGHTS in own else None
            )
        return lambda key: (edges, None)


@dataclass(frozen=True)
class EdgeInputs(Inputs):
    """A matrix is read as features are. A table has `SOURCES`, `TARGETS` and perhaps weights."""

    title: str = GRAPH
    may_lack_rows: bool = False
    """Whether an edge is left out if no row has the id at one of its ends."""

    @property
    def is_matrix(self) -> bool:
        return FEATURES in self.sources

    @property
    def stored(self) -> dict[str, Source]:
        return {GRAPH if self.is_matrix else f"{GRAPH}[{k!r}]": s for k, s in self.sources.items()}

    @property
    def clusterings(self) -> list[str]:
        return [GRAPH]

    @property
    def shape(self) -> tuple[int, ...]:
        return super().shape[:1]

    @property
    def keeps_sparse(self) -> bool:
        return self.is_matrix and self.sources[FEATURES].n_stored is not None

    def needed(self, clusterings: Iterable[str], truth: bool, features: bool) -> dict[str, Source]:
        return dict(self.sources)

    def block_maker(self) -> BlockMaker:
        names = {key: titled(GRAPH, source) for key, source in self.sources.items()}
        return _EdgeMaker(**vars(replace(super().block_maker(), names=names)))
