"""A read-only view of a Zarr store that notices absent and truncated chunks."""

from typing import Any

import numpy as np
import zarr
from zarr.abc.store import RangeByteRequest, Store, SuffixByteRequest
from zarr.storage import WrapperStore

from daskmetrics._internals import ReadsThroughGet
from daskmetrics._io.zarr.shards import ShardIndex
from daskmetrics._kernels import Array


class Guard(ReadsThroughGet, WrapperStore[Store]):
    """Zarr reads an absent or empty object as fill value, and some cut ones as garbage."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._inner = store
        self.absent: set[str] = set()
        self.absent_within: dict[str, Array] = {}
        """For each shard that was read, which of its chunks it lacks."""
        self._watching = self._blosc = False
        self._index: ShardIndex | None = None

    @property
    def read_only(self) -> bool:
        return True

    def watch(self, array: "zarr.Array[Any]") -> None:
        """From now on, reads are of this array's chunks."""
        metadata: Any = array.metadata
        last = metadata.compressor if metadata.zarr_format == 2 else metadata.codecs[-1]
        self._watching, self._blosc = True, "blosc" in type(last).__name__.lower()
        self._index = ShardIndex.of(array)

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        found = await self._inner.get(key, prototype, byte_range)
        if self._watching and found is None:
            self.absent.add(key)
        elif self._watching and found is not None:
            content = found.as_numpy_array().view(np.uint8)
            if len(content) < self._least_length(content, byte_range):
                raise EOFError(f"the chunk {key} is empty or cut short")
            if self._index and byte_range in (None, self._index.request):
                self.absent_within[key] = self._index.absent(content)
        return found

    def get_ranges(self, *arguments: Any, **options: Any) -> Any:
        return getattr(Store, "get_ranges")(self, *arguments, **options)  # noqa: B009 (zarr ≥ 3.3)

    def _least_length(self, content: Any, byte_range: Any) -> int:
        if isinstance(byte_range, RangeByteRequest):
            return byte_range.end - byte_range.start
        if isinstance(byte_range, SuffixByteRequest):
            return byte_range.suffix
        if byte_range is None and self._blosc:
            return max(16, int.from_bytes(content[12:16].tobytes(), "little"))
        if byte_range is None and self._index:
            return self._index.least_length(content)
        return 1
