"""Running graphs on Dask's schedulers for one machine."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
from dask.callbacks import Callback

from daskmetrics._engine.graph import Graph
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.schedulers.base import Watchers
from daskmetrics._engine.worker import unseal
from daskmetrics._io.files import Location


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
            results = self._get(graph.tasks, [*keys, *graph.kept], callbacks=callbacks)
        finally:
            graph.local_tasks.cancel()
        values = [unseal(result) for result in results]
        keep = _OnDisk if graph.spills else _InMemory
        graph.kept.update(zip(graph.kept, map(keep, values[len(keys) :]), strict=True))
        return values[: len(keys)]


@dataclass(frozen=True)
class _InMemory:
    value: Any
    key = None

    def get(self) -> Any:
        return self.value


class _OnDisk:
    key = None

    def __init__(self, value: Any) -> None:
        folder = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        with Location.parse(folder).failures(f"keep joined rows in {folder}"):
            descriptor, name = tempfile.mkstemp(prefix="daskmetrics-", dir=folder)
            self._path = Path(name)
            weakref.finalize(self, self._path.unlink, missing_ok=True)
            with os.fdopen(descriptor, "wb") as file:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)

    def get(self) -> Any:
        with self._path.open("rb") as file:
            return pickle.load(file)
