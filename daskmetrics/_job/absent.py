"""What becomes of chunks that a store lacks."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from daskmetrics._core.schema import BY, FEATURES, GRAPH, role_of
from daskmetrics._engine.run import Runner
from daskmetrics._engine.settings import switch
from daskmetrics._groups.sources import stack_axis
from daskmetrics._internals import has_opaque_blocks
from daskmetrics._io.absent.chunk_map import ChunkMap
from daskmetrics._io.absent.lazy import Loaded, count_absent_read, sources_behind
from daskmetrics._io.absent.verdict import StoredArray, stored_arrays
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Derived, Source
from daskmetrics._io.values import as_labels
from daskmetrics.errors import DamagedDataError, InputError

_CURE = (
    "Write or copy it again. If those chunks are meant to be empty, name the input in "
    "allow_absent (--allow-absent) or, for any function, use "
    "dask.config.set({'daskmetrics.allow-absent': True})."
)


class AbsentChunks:
    """Passes only count them. An array that lacks some is then judged once, by its stored ones."""

    def __init__(self, runner: Runner, strict: bool, allow_absent: Collection[str]) -> None:
        self._runner, self._strict, self._sources = runner, strict, runner.inputs.stored
        self._judged: set[str] = set()
        self._read_by_others: dict[str, int] = {}
        self._allowed_keys = {
            key
            for key in self._sources
            if switch("allow-absent")
            or (key in runner.inputs.sources and role_of(key).name in allow_absent)
            or (key.startswith(GRAPH) and GRAPH in allow_absent)
        }
        # One array may be given as two arguments.
        self._allowed_names = {
            array.source.name
            for key in self._allowed_keys
            for array in self._arrays(key, self._sources[key])
        }

    def before(self) -> None:
        """Stores that other libraries read are listed, since no pass sees their chunks."""
        for key, source in self._sources.items():
            while isinstance(source, Derived) and not isinstance(source, Loaded):
                source = source.inner
            if isinstance(source, Loaded):
                self._check_listed(key, source.behind, None)
            elif isinstance(source, LazyArray):
                self._check_visible(key, source.array)
                self._check_listed(key, sources_behind(source.array.__dask_graph__()), source.array)

    def after_pass(self) -> None:
        for name in sorted(self._runner.absent.keys() - self._judged - self._allowed_names):
            self._judged.add(name)
            for key, source in self._sources.items():
                for array in self._arrays(key, source):
                    if array.source.name == name:
                        self._judge(array, array.chunk_map(), self._runner.absent[name])

    def counts(self) -> dict[str, int]:
        """Counts the absent chunks of each array that lacks some."""
        return self._read_by_others | dict(self._runner.absent)

    def _arrays(self, key: str, source: Source) -> Iterator[StoredArray]:
        is_matrix = key in (FEATURES, GRAPH)
        return stored_arrays(source, self._sources[key].shape[0] if is_matrix else None)

    def _check_visible(self, key: str, lazy: Any) -> None:
        if self._strict and key not in self._allowed_keys and has_opaque_blocks(lazy):
            raise InputError(
                f"{key} is a Dask array made from delayed calls, so strict cannot see whether "
                "they read absent chunks. Pass the store's path, or name the input in allow_absent."
            )

    def _check_listed(self, key: str, sources: Collection[Source], lazy: Any) -> None:
        for array in (array for source in sources for array in self._arrays(key, source)):
            if not math.prod(array.source.shape):
                continue
            chunks = array.chunk_map()
            count = 1 if chunks is None else int(chunks.absent.sum())
            if count and chunks is not None and lazy is not None:
                count = count_absent_read(chunks, lazy)
            if count:
                self._read_by_others[array.source.name] = count
                if key not in self._allowed_keys:
                    self._judge(array, chunks, count)

    def _judge(self, array: StoredArray, chunks: ChunkMap | None, count: int) -> None:
        lacks = (
            f"{array.source.name} lacks {count:,} of its stored chunks, which would read as its "
            "fill value"
        )
        # AnnData writes no chunk of a mask when no value is missing.
        is_unused_mask = array.is_mask and chunks is not None and chunks.absent.all()
        if self._strict and not is_unused_mask:
            raise DamagedDataError(f"{lacks}, and strict refuses that. {_CURE}")
        if (reason := array.judge(chunks)) and not (chunks and self._are_empty_images(chunks)):
            raise DamagedDataError(f"{lacks}. It looks unfinished or damaged: {reason}. {_CURE}")

    def _are_empty_images(self, chunks: ChunkMap) -> bool:
        """Whether they are a few whole images of a stack, which every labeling has empty."""
        groups = self._sources.get(BY)
        axis = stack_axis(groups) if groups else None
        if not groups or axis is None or chunks.source.shape != groups.shape:
            return False
        by_image = np.moveaxis(chunks.absent, axis, 0).reshape(chunks.absent.shape[axis], -1)
        if chunks.absent.mean() >= 0.5 or (by_image.any(axis=1) != by_image.all(axis=1)).any():
            return False
        regions = [chunks.region(place) for place in chunks.sample(chunks.absent)]
        labelings = [source for key, source in self._sources.items() if key != BY]
        return all(
            as_labels(source.read(region, Counter()), source.name).isin([0]).all()
            for source in labelings
            for region in regions
        )
