"""Connected parts of an undirected graph, by union and find."""

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import filling_kernel, helper
from daskmetrics._kernels.lanes import prefetch

_AHEAD = 16


@filling_kernel
def tie(heads: Array, first: Array, second: Array) -> None:
    """Joins the parts at the ends of each edge. Every row's head is the first row of its part."""
    for edge in range(len(first)):
        later = min(edge + _AHEAD, len(first) - 1)
        prefetch(heads, first[later])
        prefetch(heads, second[later])
        one, other = _head(heads, first[edge]), _head(heads, second[edge])
        heads[max(one, other)] = min(one, other)
    for row in range(len(heads)):
        heads[row] = heads[heads[row]]


@helper
def _head(heads: Array, row: int) -> int:
    while heads[row] != row:
        heads[row] = heads[heads[row]]
        row = heads[row]
    return row
