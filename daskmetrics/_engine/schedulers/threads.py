"""Running graphs on Dask's schedulers for one machine."""

from collections.abc import Callable, Sequence
from typing import Any

from dask.callbacks import Callback

from daskmetrics._engine.graph import Graph
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.schedulers.base import Watchers
from daskmetrics._engine.worker import unseal


class LocalScheduler:
    def __init__(self, get: Callable[..., Any], resources: Resources) -> None:
        self._get, self.resources = get, resources

    def run(self, graph: Graph, keys: Sequence[Any], watchers: Watchers) -> list[Any]:
        def on_done(key: Any, result: Any, *_: Any) -> None:
            if key in watchers:
                watchers[key](lambda _: unseal(result))

        # Passed in, since registering a callback would show it other threads' graphs too.
        callbacks = [(None, None, None, on_done, None), *Callback.active]
        try:
            results = self._get(graph.tasks, list(keys), callbacks=callbacks)
        finally:
            graph.local_tasks.cancel()
        return [unseal(result) for result in results]
