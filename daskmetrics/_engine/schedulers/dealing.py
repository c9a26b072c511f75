"""Spreading the tasks that Dask would pile on a few workers.

Dask queues a kind of task for all workers only if there are many of them and they share a few
inputs. Any other goes to a worker that has its inputs, and waits there for a second to be stolen.
The queue gives each worker one task more than it has threads, which costs dearly if they are long.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from dask.base import get_annotations
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

from daskmetrics._engine.graph import Graph


def dealt(graph: Graph, threads: Mapping[str, int]) -> HighLevelGraph:
    """`threads` are by worker. A task that is dealt to one is still free to run on another."""
    hands: dict[str, dict[Any, Any]] = defaultdict(dict)
    rest, seats = dict(graph.tasks), [worker for worker, n in threads.items() for _ in range(n)]
    if not {"workers", "resources"} & get_annotations().keys():  # or the user has chosen
        for keys in _piling(graph, len(threads), len(seats)):
            for key, own in zip(keys, _shares(len(keys), len(seats)), strict=True):
                hands[seats[own]][key] = rest.pop(key)
    layers = {
        worker: MaterializedLayer(tasks, {"workers": [worker], "allow_other_workers": True})
        for worker, tasks in hands.items()
    }
    layers["daskmetrics"] = MaterializedLayer(rest)
    return HighLevelGraph(layers, {name: set() for name in layers})


def _shares(n_tasks: int, n_seats: int) -> list[int]:
    """Neighbours stay together, since they tend to have the same inputs."""
    return [task * n_seats // n_tasks for task in range(n_tasks)]


def _piling(graph: Graph, n_workers: int, n_threads: int) -> Iterator[list[Any]]:
    kinds = defaultdict(list)
    for key in graph.calls:
        kinds[key[0]].append(key)
    for keys in kinds.values():
        inputs = {need for key in keys for need in graph.tasks[key].dependencies}
        is_queued = len(keys) > 2 * n_threads and len(inputs) < 5
        piles = len(inputs) < min(n_workers, len(keys)) and not (is_queued or inputs & graph.bound)
        if piles or keys[0] in graph.long:
            yield keys
