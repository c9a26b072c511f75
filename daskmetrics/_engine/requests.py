"""The kinds of work that the engine runs. Their functions are pickled and sent to workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from daskmetrics._stats.block import Block

Merge = Callable[[Sequence[Any]], Any]


@dataclass(frozen=True)
class Fold:
    """Make a value from each block, and merge the values in a fixed tree."""

    stage: str
    leaf: Callable[[Block], Any]
    merge: Merge
    finish: Callable[[Any], Any] | None = None
    features: bool = True
    """Whether it needs X. Otherwise it needs the truth."""
    lane: int = 0
    """Folds of one lane share a read. Those too large to be in memory together take several."""


@dataclass(frozen=True)
class Sweep:
    """Take each block of query rows past every block, and merge what it found."""

    stage: str
    query_rows: int
    begin: Callable[[Block], Any]
    step: Callable[[Any, Block], Any]
    end: Callable[[Any], Any]
    merge: Merge


@dataclass(frozen=True)
class Shuffle:
    """Split each block of labels into shards, merge each shard, and merge their summaries."""

    stage: str
    n_shards: int
    n_cells: int
    split: Callable[[Block, range], list[Any]]
    merge_pieces: Merge
    summarise: Callable[[Any], Any]
    merge: Merge


@dataclass(frozen=True)
class Map:
    """Apply a function to each item. Reads no data."""

    stage: str
    function: Callable[[Any], Any]
    items: Sequence[Any]


Request = Fold | Sweep | Shuffle | Map
