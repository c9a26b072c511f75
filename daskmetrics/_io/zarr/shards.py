"""The index of a Zarr shard, which tells where its chunks lie and which it lacks."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from zarr.abc.store import RangeByteRequest, SuffixByteRequest

from daskmetrics._kernels import Array

_ENTRY_BYTES, _CHECKSUM_BYTES = 16, 4


@dataclass(frozen=True)
class ShardIndex:
    shape: tuple[int, ...]
    """The chunks of a shard along each axis."""
    n_bytes: int
    is_leading: bool

    @classmethod
    def of(cls, array: Any) -> Self | None:
        if not array.shards:
            return None
        codec = array.metadata.codecs[-1]
        shape = tuple(shard // size for shard, size in zip(array.shards, array.chunks, strict=True))
        n_checksums = sum("crc32c" in type(each).__name__.lower() for each in codec.index_codecs)
        n_bytes = _ENTRY_BYTES * math.prod(shape) + _CHECKSUM_BYTES * n_checksums
        return cls(shape, n_bytes, "start" in str(codec.index_location))

    @property
    def request(self) -> RangeByteRequest | SuffixByteRequest:
        if self.is_leading:
            return RangeByteRequest(0, self.n_bytes)
        return SuffixByteRequest(self.n_bytes)

    def _entries(self, content: Array) -> Array:
        """Each chunk's offset and length, from the whole shard or from its index alone."""
        index = content[: self.n_bytes] if self.is_leading else content[-self.n_bytes :]
        return np.frombuffer(index.tobytes(), "<i8", 2 * math.prod(self.shape)).reshape(-1, 2)

    def absent(self, content: Array) -> Array:
        absent: Array = self._entries(content)[:, 0] == -1
        return absent.reshape(self.shape)

    def least_length(self, shard: Array) -> int:
        if not self.is_leading or len(shard) < self.n_bytes:
            return self.n_bytes
        return int(self._entries(shard).sum(axis=1).max())
