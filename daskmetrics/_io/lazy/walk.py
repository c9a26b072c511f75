"""A walk over a Dask graph, down to the readers and paths that its tasks were given."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from types import BuiltinMethodType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

# Their objects are data, stores or clients, which lead to much that the graph does not read.
_NOT_ENTERED = ("distributed", "fsspec", "h5py", "pandas", "zarr")
_SKIPPED = frozenset({int, float, bool, slice, type(None)})  # most of a large graph


def library(item: Any) -> str:
    """The name of the package that defines the item's type."""
    return str(type(item).__module__).partition(".")[0]


def walk(graph: Any) -> Iterator[Any]:
    """Yield the graph's layers, their tasks, and all that those hold but numbers, each once."""
    seen: dict[int, Any] = {}  # holds the items, so that no id is reused
    pending = [graph]
    while pending:
        item = pending.pop()
        if type(item) not in _SKIPPED and id(item) not in seen:
            seen[id(item)] = item
            yield item
            pending += _parts(item)


def _parts(item: Any) -> list[Any]:
    if isinstance(item, (str, ModuleType, type, FunctionType)):
        return []
    if isinstance(item, (list, tuple, set, frozenset, deque)):
        return list(item)
    if isinstance(item, (dict, MappingProxyType)):
        return list(item.values())
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, (MethodType, BuiltinMethodType)):
        return [item.__self__]
    if library(item) in _NOT_ENTERED:
        return []
    # A layer, a task, or a wrapper around a reader. Taking all its attributes and slots, as
    # pickle does, needs none of their names, which change with Dask's versions.
    state: Any = object.__getstate__(item)
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    return [*(attributes or {}).values(), *slots.values()]
