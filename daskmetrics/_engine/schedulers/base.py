"""What the engine needs of a Dask scheduler."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from daskmetrics._engine.graph import Graph
from daskmetrics._engine.memory import Resources

Fetch = Callable[[int], Any]
"""Gives a task's result, or None if it would have to send more than so many bytes."""
Watchers = Mapping[Any, Callable[[Fetch], None]]
"""What to do on the client as each of some tasks ends. Their results are not kept for this."""


class Scheduler(Protocol):
    resources: Resources
    """Its threads and total memory follow a cluster that grows or shrinks."""

    def run(self, graph: Graph, keys: Sequence[Any], watchers: Watchers) -> list[Any]: ...

    def drop_kept(self) -> None:
        """Frees what passes have kept. After a failure its traceback would hold on to that."""
