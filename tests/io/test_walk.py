"""The walk over a Dask graph finds a reader however a task holds it."""

from functools import partial

import dask
import dask.array as da
import numpy as np
import pytest
import zarr

from daskmetrics._io.lazy.walk import walk


class Wrapper:
    __slots__ = ("inner", "unset")

    def __init__(self, inner):
        self.inner = inner

    def read(self):
        return self.inner[:]


def read(*, array):
    return array[:]


def delayed(function):
    return da.from_delayed(dask.delayed(function)(), (8,), float)


@pytest.mark.parametrize(
    "opened",
    [
        da.from_zarr,
        partial(da.from_zarr, inline_array=True),
        lambda array: dask.optimize(da.from_zarr(array)[2:] * 2)[0],
        lambda array: delayed(partial(read, array=array)),
        lambda array: delayed(Wrapper(array).read),
    ],
    ids=["plain", "inlined", "fused", "partial", "method"],
)
def test_a_zarr_array_is_found_once(opened):
    array = zarr.create_array({}, data=np.ones(8), chunks=(2,))
    assert sum(item is array for item in walk(opened(array).__dask_graph__())) == 1
