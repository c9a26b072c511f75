"""Vocabularies of many texts, which stay in buffers and never become Python's strings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.texts import hash_texts, number_texts, take_texts


@dataclass(frozen=True)
class Texts:
    """UTF-8, end to end. As a vocabulary they are distinct, and in the order of their hashes.

    Hashes only order them. Two texts are one label only if their bytes are equal.
    """

    hashes: Array
    offsets: Array
    data: Array
    dtype = np.dtype(object)

    @classmethod
    def of_arrow(cls, column: Any) -> Self:
        """The column is of Arrow's `large_string` or `large_binary`."""
        _, offsets, data = column.buffers()
        offsets = np.frombuffer(offsets or bytes(8), np.int64)[column.offset :][: len(column) + 1]
        data = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]].copy()
        return cls(hash_texts(offsets - offsets[0], data), offsets - offsets[0], data)

    @classmethod
    def of(cls, names: Any) -> Self:
        if isinstance(names, cls):
            return names
        encoded = [name.encode(errors="surrogatepass") for name in names]
        offsets = np.cumsum([0, *map(len, encoded)])
        data = np.frombuffer(bytearray().join(encoded), np.uint8)
        return cls(hash_texts(offsets, data), offsets, data)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.data) for part in parts)])
        offsets = [part.offsets[:-1] + start for part, start in zip(parts, starts, strict=False)]
        return cls(
            np.concatenate([part.hashes for part in parts]),
            np.concatenate([*offsets, starts[-1:]]),
            np.concatenate([part.data for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, rows: Array) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64, copy=False)
        return type(self)(self.hashes[rows], *take_texts(self.offsets, self.data, rows))

    def encode(self) -> tuple[Self, Array]:
        """The vocabulary of these texts, and each one's index in it."""
        tagged = self.hashes.astype(np.uint64) << 32 | np.arange(len(self), dtype=np.uint64)
        tagged.sort()  # several times quicker than sorting indexes
        hashes, order = (tagged >> 32).astype(np.uint32), tagged.astype(np.uint32).astype(np.int64)
        firsts, codes = number_texts(hashes, order, self.offsets, self.data)
        return self[firsts], codes

    def tolist(self) -> list[str]:
        return [text.decode(errors="surrogatepass") for text in self.as_arrow().to_pylist()]

    def alphabetical_order(self) -> Array:
        import pyarrow.compute as pc

        return np.asarray(pc.sort_indices(self.as_arrow()), np.int64)

    def as_arrow(self) -> Any:
        import pyarrow as pa

        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_binary(), len(self), buffers)
