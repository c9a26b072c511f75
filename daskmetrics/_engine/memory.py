"""The one model of what a task may hold, given the workers' memory."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from daskmetrics._core.schema import FEATURES, SHARED, role_of
from daskmetrics._engine.settings import size
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Source
from daskmetrics._io.values import feature_type
from daskmetrics._rows.inputs import Inputs

INTERPRETER_BYTES = 450 * 2**20
"""The most that Python takes with Dask, Zarr and numba loaded."""
COPIES_OF_BLOCK = 5
"""A task's working arrays take several times the block that it reads."""
COPIES_OF_CHUNK = 3
"""Decoding holds the stored and the decoded chunk at once."""
CELL_BYTES = 400
"""Four tables meet in a merge, each with its copies in transit."""
MEAN_VALUE_BYTES = 120
"""Four sets of means meet in a merge. Pairwise work holds as much beside the means."""
HELD_MEAN_VALUE_BYTES = 56
"""A worker holds a mean as it arrived and as it is used, and rounded for the screens."""
SCATTER_VALUE_BYTES = 80
SPARSE_VALUE_BYTES = 32
ENTRY_BYTES = 12
"""The size of one sum that a sweep keeps for a pair of query and cluster."""
HELD_ENTRY_BYTES = 16
ITEM_BYTES = 32
"""The size of a table's cell, or of a row, on its way to a shard."""

_BLOCKS_PER_THREAD = 16
_CROWD = 32
_LARGEST_BLOCK = 2**26
_USUAL_INTERPRETER_BYTES = 350 * 10**6
_WORKING_BYTES = 16
_TEXT_BYTES = 100


def usable(memory_limit: int) -> int:
    """Dask restarts a worker that takes more."""
    return int(0.95 * memory_limit)


def _power_of_two_below(n: int) -> int:
    """Round down, so that workers of about the same size cut the same blocks."""
    return 1 << (max(1, n).bit_length() - 1)


@dataclass(frozen=True)
class Resources:
    """What the work is sized for. Only `threads` and `total_memory` may vary between runs that
    give the same bits, so neither decides where blocks begin or how they merge."""

    remote: bool
    """Whether tasks run in other processes."""
    is_cluster: bool
    """Whether those are the workers of a `distributed` scheduler."""
    threads: int
    total_memory: int
    process_threads: int
    process_memory: int
    thread_memory: int
    task_memory: int
    """What one large task may take. Threads share memory, and few are at their peak at once."""

    @classmethod
    def of(cls, processes: list[tuple[int, int]], remote: bool, is_cluster: bool = False) -> Self:
        """`processes` holds the memory and the number of threads of each worker."""
        if fixed := size("memory-per-thread", "2GB"):
            processes = [(fixed * threads, threads) for _, threads in processes]
        memories, counts = zip(*processes, strict=True)
        return cls(
            remote=remote,
            is_cluster=is_cluster,
            threads=sum(counts),
            total_memory=sum(memories),
            process_threads=max(counts),
            process_memory=min(memories),
            thread_memory=min(memory // threads for memory, threads in processes),
            task_memory=min(int(memory / math.sqrt(threads)) for memory, threads in processes),
        )

    @property
    def is_crowd(self) -> bool:
        """Whether so many threads would wait for the scheduler, if their tasks were short."""
        return self.is_cluster and self.threads >= _CROWD

    @property
    def _fitting_block(self) -> int:
        return _power_of_two_below(self.thread_memory // _BLOCKS_PER_THREAD)

    @property
    def block_bytes(self) -> int:
        return size("block-size") or min(_LARGEST_BLOCK, self._fitting_block)

    @property
    def result_bytes(self) -> int:
        """The room for the sums that a task keeps. Small blocks are no reason to keep few."""
        return max(self.block_bytes, min(2**22, self._fitting_block))

    @property
    def sorting_bytes(self) -> int:
        """What a task takes that sorts columns. The longer they are, the fewer tasks there are."""
        if fixed := size("block-size"):
            return _BLOCKS_PER_THREAD * fixed
        free = self.thread_memory - _USUAL_INTERPRETER_BYTES // self.process_threads
        room = max(free * 3 // 5, self.thread_memory // 8)
        return room - room % max(1, _power_of_two_below(room) // 4)  # alike on similar workers

    @property
    def leaf_bytes(self) -> int:
        """What one task of a regroup splits before it sends the pieces."""
        return self.thread_memory // _BLOCKS_PER_THREAD

    @property
    def run_bytes(self) -> int:
        """What one task of a regroup receives, if it takes several shards."""
        return self.thread_memory // 8

    @property
    def _fitting_cells(self) -> int:
        return _power_of_two_below(self.task_memory // 600)

    @property
    def max_cells(self) -> int:
        """The largest contingency table that is kept in one piece."""
        return size("max-cells", "1e6") or self._fitting_cells

    @property
    def turn_bytes(self) -> int:
        """What the tables and means of clusterings that are scored together may take."""
        return 32 * self._fitting_cells

    @property
    def max_mean_values(self) -> int:
        """The most clusters × features for BRAS, and for bounds that keep a vector for each."""
        return self.task_memory // 160

    @property
    def merged_mean_values(self) -> int:
        """The most clusters × features whose means are summed in one read."""
        return self.task_memory // 512

    @property
    def held_mean_values(self) -> int:
        """The most clusters × features of all. The threads of a worker share the means."""
        return max(self.max_mean_values, (self.process_memory - _USUAL_INTERPRETER_BYTES) // 80)

    @property
    def small_bytes(self) -> int:
        """Up to here, inputs are worth decoding once and keeping through a pass."""
        return _BLOCKS_PER_THREAD * self.block_bytes

    @property
    def replica_bytes(self) -> int:
        """What every worker may keep two copies of."""
        return min(self.small_bytes, (self.process_memory - _USUAL_INTERPRETER_BYTES) // 2)

    @property
    def shared_bytes(self) -> int:
        """What the workers may hold between them without spilling to disk."""
        return self.total_memory // 4

    def per_process(self, n_bytes: int) -> int:
        """The smallest process's share of bytes that are spread over all workers."""
        return n_bytes * self.process_memory // self.total_memory


def value_bytes(key: str, source: Source, keeps_sparse: bool) -> int:
    """The memory that one row of a source takes once it is read."""
    if role_of(key).holds_numbers:
        return 8
    if key != FEATURES:
        text = 4 * (source.text_bytes or 0)
        if source.dtype.kind in "OUST":
            text = max(_TEXT_BYTES, text)
        return max(4, source.dtype.itemsize) + text
    if keeps_sparse and source.n_stored is not None:
        return SPARSE_VALUE_BYTES * source.n_stored // source.shape[0]
    return source.shape[1] * feature_type(source.dtype).itemsize


def row_bytes(inputs: Inputs, features: bool) -> int:
    """The memory that one row of a block takes."""
    total = 2 * _WORKING_BYTES if inputs.restart else _WORKING_BYTES
    in_turn = 0
    for key, source in inputs.sources.items():
        if key == FEATURES and not features:
            continue
        n_bytes = value_bytes(key, source, inputs.keeps_sparse)
        if key in SHARED or inputs.views or isinstance(source, LazyArray):
            total += n_bytes
        else:  # clusterings are read one after the other
            in_turn = max(in_turn, n_bytes)
    return total + in_turn


def held_bytes(inputs: Inputs, sources: Mapping[str, Source]) -> int:
    """The memory that whole sources take once they are read."""
    per_row = sum(value_bytes(key, source, inputs.keeps_sparse) for key, source in sources.items())
    return math.prod(inputs.shape) * per_row


def decoded_bytes(source: Source) -> int:
    if source.n_stored is not None:
        return source.n_stored * (source.dtype.itemsize + 4)
    return math.prod(source.shape) * source.dtype.itemsize


def chunk_bytes(source: Source) -> int:
    per_value = source.dtype.itemsize + (source.text_bytes or 0)
    return math.prod(source.chunks) * per_value if source.chunks else 0
