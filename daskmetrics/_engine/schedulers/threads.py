"""Running graphs on Dask's schedulers for one machine."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dask.callbacks import Callback

from daskmetrics._engine.graph import Graph
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.schedulers.base import Watchers
from daskmetrics._engine.sealing import unseal
from daskmetrics._engine.spilling import Spilled, SpillFolder, unspill


class LocalScheduler:
    def __init__(self, get: Callable[..., Any], resources: Resources) -> None:
        self._get, self.resources = get, resources
        self._kept_folders = weakref.WeakSet[SpillFolder]()

    def run(self, graph: Graph, keys: Sequence[Any], watchers: Watchers) -> list[Any]:
        def on_done(key: Any, result: Any, *_: Any) -> None:
            graph.steps.reach(key, 1.0)
            if key in watchers:
                watchers[key](lambda _: unseal(result))

        self._kept_folders.add(graph.kept_folder)
        # Passed in, since registering a callback would show it other threads' graphs too.
        callbacks = [(None, None, None, on_done, None), *Callback.active]
        try:
            results = self._get(graph.tasks, [*keys, *graph.keeping], callbacks=callbacks)
        finally:
            graph.local_tasks.cancel()
            graph.piece_folder.remove()
        for _, *values in results[len(keys) :]:
            graph.kept += [_OnThisMachine(unseal(value), graph.kept_folder) for value in values]
        return [unseal(result) for result in results[: len(keys)]]

    def drop_kept(self) -> None:
        for folder in self._kept_folders:
            folder.remove()


@dataclass(frozen=True)
class _OnThisMachine:
    value: Any
    folder: SpillFolder
    """It lasts as long as any of its values is wanted."""
    address = None

    def get(self) -> Any:
        return unspill(self.value, 0) if isinstance(self.value, Spilled) else self.value
