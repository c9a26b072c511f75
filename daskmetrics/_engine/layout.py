"""How each kind of pass is cut into blocks and tasks. Running and planning share this."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from daskmetrics._engine.graph import FAN_IN, MAX_LEAVES
from daskmetrics._engine.grid import Grid, choose_grid, row_bytes, spans
from daskmetrics._engine.jobs import Reader
from daskmetrics._engine.requests import Shuffle
from daskmetrics._engine.settings import Resources
from daskmetrics._sources.base import Source
from daskmetrics._sources.inputs import FEATURES, TRUE, Inputs
from daskmetrics._sources.lazy import LazyArray

MAX_PARTS = 256
"""A part is the unit of progress and of checkpoints."""
_PIECES = 8
_CELL_BYTES = 32
_FEATURE_BYTES = 2**25  # larger blocks take more memory and make a linear pass no quicker


@dataclass(frozen=True)
class Layout:
    inputs: Inputs
    resources: Resources
    remote: bool

    def sources(self, clusterings: Iterable[str], truth: bool, features: bool) -> dict[str, Source]:
        truth = truth or self.inputs.row_filter.needs_truth
        wanted = {*clusterings, *([TRUE] if truth else []), *([FEATURES] if features else [])}
        return {key: source for key, source in self.inputs.sources.items() if key in wanted}

    def row_bytes(self, features: bool) -> int:
        sources = self.sources(self.inputs.clusterings, True, features)
        return row_bytes(sources, self.inputs.keeps_sparse)

    def _grid(self, features: bool, pieces: int, budget: int) -> Grid:
        sources = self.sources(self.inputs.clusterings, True, features)
        return choose_grid(sources, self.row_bytes(features), self.resources, pieces, budget)

    def grid(self, features: bool) -> Grid:
        """The same for every pass with, or without, features: later ones rely on that."""
        budget = self.resources.block_bytes
        return self._grid(features, _PIECES, min(budget, _FEATURE_BYTES) if features else budget)

    def member_grid(self) -> Grid:
        """Larger blocks give fuller tiles, and those of an array in memory are only views."""
        pieces = 1 if self.inputs.sources[FEATURES].in_process else 4
        return self._grid(True, pieces, self.resources.block_bytes)

    def query_grid(self, rows: int) -> Grid:
        return Grid(self.inputs.shape, (rows,))

    def query_rows(self, share: float) -> int:
        """Rows per query block, for work that computes about `share` of all distances."""
        (n,) = self.inputs.shape
        # Each query block reads everything, so it needs enough distances to be worth that.
        worthwhile = int(4096 / share)
        even = max(-(-n // _PIECES), 10**7 // n)
        most = max(1, self.resources.block_bytes // self.row_bytes(True))
        return max(1, min(n, even, worthwhile, most))

    def reader(self, sources: dict[str, Source], grid: Grid) -> Reader:
        fed = tuple(
            key
            for key, source in sources.items()
            if isinstance(source, LazyArray) or (source.in_process and self.remote)
        )
        own = {key: source for key, source in sources.items() if key not in fed}
        return Reader(own, fed, self.inputs.block_maker(), grid)

    def shuffle_rounds(self, shuffle: Shuffle) -> tuple[list[range], list[range]]:
        """The blocks of each splitting task, and the shards of each read of the labels.

        A round takes as many shards as fit in a quarter of the cluster, so nothing spills.
        """
        resources, n = self.resources, math.prod(self.inputs.shape)
        leaves = spans(len(self.grid(False)), min(160, max(16, 2 * resources.threads)))
        per_leaf = min(n / len(leaves), shuffle.n_cells)
        rounds = max(
            per_leaf * len(leaves) * _CELL_BYTES / (resources.total_memory / 4),
            per_leaf / resources.max_cells,
            shuffle.n_shards / 160,
        )
        return leaves, spans(shuffle.n_shards, math.ceil(rounds))


def parts_of(n_blocks: int, lanes: int = 1) -> list[list[range]]:
    """The blocks of each leaf task, grouped into parts."""
    leaves = spans(n_blocks, MAX_LEAVES // lanes)
    return [leaves[part.start : part.stop] for part in spans(len(leaves), MAX_PARTS // lanes)]


def count_tasks(parts: list[list[range]]) -> int:
    """Leaves, merges, the job itself and its finish."""

    def merges(n: int) -> int:
        return 0 if n == 1 else n // FAN_IN + (n % FAN_IN > 1) + merges(-(-n // FAN_IN))

    return sum(len(part) + merges(len(part)) for part in parts) + merges(len(parts)) + 2
