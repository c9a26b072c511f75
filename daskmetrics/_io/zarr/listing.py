"""Finding the absent chunks of a Zarr array without reading the stored ones."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from zarr.abc.store import RangeByteRequest
from zarr.buffer import default_buffer_prototype

from daskmetrics._internals import run_in_zarr_loop
from daskmetrics._io.absent.chunk_map import Place, grid_shape, spread
from daskmetrics._io.zarr.shards import ShardIndex
from daskmetrics._kernels import Array

_REQUESTS_AT_ONCE = 32


def place_of(key: str, ndim: int) -> Place:
    return tuple(map(int, re.split(r"[./]", key)[-ndim:]))


def find_absent(array: Any, can_list: bool) -> Array:
    """A bool for each chunk, also for those within shards."""
    stored = np.zeros(grid_shape(array.shape, array.shards or array.chunks), bool)
    if can_list:
        with suppress(OSError, NotImplementedError):  # one may read without a right to list
            run_in_zarr_loop(_mark_listed(array, stored))
    # Reading may find what a listing does not, as in a linked folder. `exists` would take any
    # fault of a web server for absence, so each object is asked for its first byte.
    unlisted, first_byte = np.flatnonzero(~stored), RangeByteRequest(0, 1)
    some = spread(unlisted, _REQUESTS_AT_ONCE)
    if not stored.any() or any(_fetch(array, stored.shape, some, first_byte)):
        for place, _ in _fetch(array, stored.shape, unlisted, first_byte):
            stored[place] = True
    if (index := ShardIndex.of(array)) is None:
        return ~stored
    absent = np.ones(grid_shape(array.shape, array.chunks), bool)
    for place, content in _fetch(array, stored.shape, np.flatnonzero(stored), index.request):
        spans = zip(place, index.shape, strict=True)
        own = absent[tuple(slice(at * n, (at + 1) * n) for at, n in spans)]
        own[...] = index.absent(content)[tuple(map(slice, own.shape))]
    return absent


def _key(array: Any, place: Place) -> str:
    return f"{array.path}/{array.metadata.encode_chunk_key(place)}".lstrip("/")


async def _mark_listed(array: Any, stored: Array) -> None:
    async for key in array.store.list_prefix(f"{array.path}/".lstrip("/")):
        with suppress(ValueError, IndexError):  # metadata, or a chunk from before a resize
            if _key(array, place := place_of(key, stored.ndim)) == key:
                stored[place] = True


def _fetch(
    array: Any, grid: tuple[int, ...], numbers: Iterable[int], byte_range: Any
) -> Iterator[tuple[Place, Array]]:
    """Some bytes of each of those objects that are there."""

    async def get(places: list[Place]) -> list[Any]:
        keys, prototype = (_key(array, place) for place in places), default_buffer_prototype()
        return await asyncio.gather(*(array.store.get(k, prototype, byte_range) for k in keys))

    places = (tuple(map(int, np.unravel_index(number, grid))) for number in numbers)
    while batch := list(islice(places, _REQUESTS_AT_ONCE)):
        for place, found in zip(batch, run_in_zarr_loop(get(batch)), strict=True):
            if found is not None:
                yield place, found.as_numpy_array().view(np.uint8)
