"""Cutting all pairs of query and member rows into tiles. docs/design.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from daskmetrics._engine import memory
from daskmetrics._engine.blocks import aligned_grid, evened
from daskmetrics._engine.grid import Grid, spans
from daskmetrics._engine.memory import Resources
from daskmetrics._rows.inputs import Inputs

_ENOUGH_TILES, _MOST_TILES = 256, 16_384
_SHORTEST_TILE = 2e8  # in pairs, skipped or not
_LONG_SWEEP = 2.5e11  # in pairs. Below it, more tiles cost a few workers more than many gain
_LONGEST_TILE = 2.0**29  # in distances that are computed, about a second's worth
USUAL_CANDIDATES = 3  # the clusters that bounds usually leave a row
_SORTED_COPIES = 6  # each side as it was read, by columns, and their orders
_SORTING_BYTES = 256  # a row's sums for the sets of members that are taken at a time
SEARCHING_QUERIES = 16_384  # the most in a panel
_LEAST_SHARE = 1 / 32
_FEWEST_MEMBERS = 128  # of a cluster in a stripe, below which many lanes of a vector idle


@dataclass(frozen=True)
class Demand:
    """How much work a sweep is."""

    effort: float
    """The cost of one distance, where a Euclidean one of many features costs 1."""
    skips: bool
    """Whether bounds leave out most pairs."""
    n_clusters: int
    entries: float
    """How many sums it keeps for each query."""
    n_queries: int | None = None
    """The number of queries, or None if the queries are the rows of the inputs."""
    density: float = 1.0
    """The share of the pairs whose rows are both scored, which for one group is small."""
    sorts: bool = False
    """Whether a tile costs in proportion to its sides, so that the largest tiles are best."""
    narrows: bool = False
    """Whether what a panel has found spares it work, so that it should meet all members in turn."""

    @classmethod
    def together(cls, demands: Sequence[Self]) -> Self:
        return cls(
            effort=(effort := sum(demand.effort for demand in demands)),
            density=sum(demand.effort * demand.density for demand in demands) / effort,
            skips=all(demand.skips for demand in demands),
            n_clusters=max(demand.n_clusters for demand in demands),
            entries=sum(demand.entries for demand in demands),
            n_queries=demands[0].n_queries,
            sorts=all(demand.sorts for demand in demands),
            narrows=all(demand.narrows for demand in demands),
        )

    def held_bytes(self, inputs: Inputs, copies: int) -> int:
        """The memory that all panels take at once, with their running sums."""
        per_row = (
            copies * memory.row_bytes(inputs, features=True)
            + self.entries * memory.HELD_ENTRY_BYTES
        )
        return math.ceil(inputs.shape[0] * per_row)


@dataclass(frozen=True)
class Tiling:
    """A tile is one panel of queries against one stripe of member blocks."""

    panels: Grid
    members: Grid
    n_stripes: int

    @property
    def stripes(self) -> list[range]:
        return spans(len(self.members), self.n_stripes)

    @classmethod
    def of(cls, inputs: Inputs, resources: Resources, demand: Demand) -> Self:
        (n,), per_row = inputs.shape, memory.row_bytes(inputs, features=True)
        if demand.sorts:
            most = sorted_rows(inputs, resources, demand.entries)
            members, panels = (
                Grid((m,), (-(-m // -(-m // most)),)) for m in (n, demand.n_queries or n)
            )
            return cls(panels, members, min(len(members), -(-_ENOUGH_TILES // 8 // len(panels))))
        if demand.narrows and demand.n_queries is None:
            members = aligned_grid(
                inputs, resources, features=True, pieces=1, budget=resources.block_bytes
            )
            return cls(_searching_panels(inputs, resources, demand), members, n_stripes=1)
        n_queries, block_rows = demand.n_queries or n, max(1, resources.block_bytes // per_row)
        n_tiles = _count_tiles(float(n) * n_queries, demand)
        most_entries = resources.result_bytes / memory.ENTRY_BYTES
        fewest = n_queries / max(1, min(block_rows, int(most_entries / demand.entries)))
        wanted = math.sqrt(n_tiles * n_queries / n)  # square tiles read least
        if demand.n_queries is None:
            # A query is laid out again for each cluster that it meets, and a member only once.
            if not demand.skips:
                wanted *= math.sqrt(max(1, demand.n_clusters / USUAL_CANDIDATES))
            wanted = max(wanted, n_tiles / max(1, n / demand.n_clusters / _FEWEST_MEMBERS))
        n_panels = max(math.ceil(fewest), min(n_tiles, _power_of_two(max(wanted, fewest))))
        n_stripes = max(1, n_tiles // n_panels)
        panels = Grid((n_queries,), (-(-n_queries // n_panels),))
        members = aligned_grid(
            inputs, resources, features=True, pieces=n_stripes, budget=resources.block_bytes
        )
        read_once = n_panels == 1 and len(members) >= n_stripes
        if n * per_row <= resources.small_bytes and not read_once:  # equal blocks make equal tiles
            n_blocks = n_stripes * math.ceil(n / n_stripes / block_rows)
            members = evened(Grid((n,), (-(-n // n_blocks),)), inputs)
        if len(members) % n_stripes and len(members) < 4 * n_stripes:
            n_stripes = len(members)
        return cls(panels if demand.n_queries else evened(panels, inputs), members, n_stripes)


def _searching_panels(inputs: Inputs, resources: Resources, demand: Demand) -> Grid:
    """Each reads and lays out all members, which only some thousands of queries repay."""
    (n,), per_row = inputs.shape, memory.row_bytes(inputs, features=True)
    fewest = min(SEARCHING_QUERIES // 2, max(SEARCHING_QUERIES // 16, n / 12))
    rows = min(SEARCHING_QUERIES, max(fewest, n / 128)) / math.sqrt(demand.density)
    fitting = resources.result_bytes / (per_row + demand.entries * memory.ENTRY_BYTES)
    n_panels = math.ceil(n / max(1, min(rows, fitting, resources.block_bytes // per_row)))
    return evened(Grid((n,), (-(-n // n_panels),)), inputs)


def sorted_rows(inputs: Inputs, resources: Resources, entries: float) -> int:
    """The longest side of a tile that is sorted."""
    per_row = _SORTED_COPIES * memory.row_bytes(inputs, features=True) + _SORTING_BYTES
    return max(1, int(resources.sorting_bytes / (per_row + 3 * memory.ENTRY_BYTES * entries)))


def mirrored_panels(
    inputs: Inputs, resources: Resources, demand: Demand, copies: int
) -> Grid | None:
    """Panels of which each two make a tile, if they fit in memory and keep the vectors full."""
    (n,), room = inputs.shape, min(resources.small_bytes // 2, resources.replica_bytes)
    n_tiles, held = _count_tiles(float(n) * n, demand), demand.held_bytes(inputs, copies)
    n_panels = max(math.ceil(math.sqrt(2 * n_tiles + 0.25) - 0.5), held // resources.block_bytes)
    full = demand.effort > copies or n / demand.n_clusters / n_panels >= _FEWEST_MEMBERS / 2
    if n_tiles < 4 or held > room or not full:
        return None
    return evened(Grid((n,), (-(-n // n_panels),)), inputs)


def _count_tiles(n_pairs: float, demand: Demand) -> int:
    work = n_pairs * demand.effort * demand.density
    for_a_laptop = min(8, n_pairs / 1e7)
    enough = _ENOUGH_TILES if demand.n_queries or work > _LONG_SWEEP else _ENOUGH_TILES // 2
    for_a_cluster = min(enough, work / _SHORTEST_TILE)
    share = min(1, max(_LEAST_SHARE, USUAL_CANDIDATES / demand.n_clusters)) if demand.skips else 1
    for_short_tasks = work * share / _LONGEST_TILE
    return min(_MOST_TILES, _power_of_two(max(for_a_laptop, for_a_cluster, for_short_tasks)))


def _power_of_two(least: float) -> int:
    return 1 << (max(1, math.ceil(least)) - 1).bit_length()
