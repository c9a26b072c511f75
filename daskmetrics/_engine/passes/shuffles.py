"""The ways for each leaf's piece of each shard to reach that shard.

A shuffle is part of its pass, so tasks have it too. Consecutive leaves form a *band*, and one task
receives a band's pieces of a shard. A run of shards travels as one.
"""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from daskmetrics._engine.graph import Graph, Ref
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.sealing import Separately, unseal
from daskmetrics._engine.spilling import spill, unspill
from daskmetrics._internals import p2p_barrier, p2p_receive, p2p_send

# Up to so many pieces, a task for each costs less than a detour over disks.
_MOST_DIRECT_ON_CLUSTER, _MOST_DIRECT_HERE = 2048, 50_000

Inbox = Callable[[int, int], Sequence[Ref]]
"""Gives the arguments of `Shuffle.receive` for a band and a shard."""


@dataclass(frozen=True)
class Shuffle(ABC):
    bands: Sequence[range]
    n_shards: int

    @staticmethod
    def choose(bands: list[range], n_shards: int, fits: bool, resources: Resources) -> "Shuffle":
        """`fits` says whether the workers' memory holds all the pieces at once."""
        most = _MOST_DIRECT_ON_CLUSTER if resources.is_cluster else _MOST_DIRECT_HERE
        if fits and bands[-1].stop * n_shards <= most:
            return Direct(bands, n_shards)
        return (PeerToPeer if resources.is_cluster else ThroughFiles)(bands, n_shards)

    def address(self, graph: Graph) -> str:
        """Where the pieces of one graph go."""
        return graph.token

    @abstractmethod
    def connect(self, graph: Graph, sent: Sequence[Ref]) -> Inbox:
        """Adds the tasks that follow those which `send`."""

    @abstractmethod
    def send(self, address: str, leaf: int, pieces: list[Any]) -> Any:
        """Gives the result of a leaf's task. It may empty the list."""

    @abstractmethod
    def receive(self, address: str, band: int, shard: int, *arrived: Any) -> Iterator[Any]:
        """Gives the pieces in the order of their leaves."""


class Direct(Shuffle):
    """Each piece is the result of a task."""

    def connect(self, graph: Graph, sent: Sequence[Ref]) -> Inbox:
        return lambda band, shard: [graph.item(sent[leaf], shard) for leaf in self.bands[band]]

    def send(self, address: str, leaf: int, pieces: list[Any]) -> Any:
        return Separately(pieces)

    def receive(self, address: str, band: int, shard: int, *arrived: Any) -> Iterator[Any]:
        return iter(arrived)


class ThroughFiles(Shuffle):
    """Each leaf writes a file. Dask's P2P shuffle needs a cluster, so this serves one machine."""

    def address(self, graph: Graph) -> str:
        return "" if graph.dry else graph.piece_folder.path

    def connect(self, graph: Graph, sent: Sequence[Ref]) -> Inbox:
        paths = graph.collect(sent)
        return lambda band, shard: [paths]

    def send(self, address: str, leaf: int, pieces: list[Any]) -> Any:
        return spill(address, pieces)

    def receive(self, address: str, band: int, shard: int, *arrived: Any) -> Iterator[Any]:
        return (unspill(unseal(arrived[0][leaf]), shard) for leaf in self.bands[band])


class PeerToPeer(Shuffle):
    """Dask's P2P shuffle transposes an array that has a pickled piece in each element."""

    def connect(self, graph: Graph, sent: Sequence[Ref]) -> Inbox:
        by_leaf = (1,) * len(sent), (self.n_shards,)
        by_shard = tuple(map(len, self.bands)), (1,) * self.n_shards
        barrier = graph.add(p2p_barrier(graph.token, sent, by_leaf, by_shard))
        graph.bound.add(barrier.key)
        return lambda band, shard: [barrier]

    def send(self, address: str, leaf: int, pieces: list[Any]) -> Any:
        row = np.empty((1, len(pieces)), object).view(_Pickles)
        while pieces:  # so that only one piece at a time is in memory twice
            row[0, len(pieces)] = pickle.dumps(pieces.pop(), pickle.HIGHEST_PROTOCOL)
        return p2p_send(address, (leaf, 0), row)

    def receive(self, address: str, band: int, shard: int, *arrived: Any) -> Iterator[Any]:
        pickles = p2p_receive(address, (band, shard), *arrived)[::-1, 0].tolist()
        while pickles:
            yield pickle.loads(pickles.pop())


class _Pickles(np.ndarray[Any, Any]):
    """Dask would count 8 bytes an element, and so never slow a leaf that fills its buffers."""


@sizeof.register(_Pickles)  # type: ignore[untyped-decorator]
def _size_of_pickles(pickles: _Pickles) -> int:
    return sum(map(len, pickles.flat))
