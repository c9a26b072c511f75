"""Distances that the user has computed, and passes as a square matrix in place of features."""

from daskmetrics._distances.base import Distance
from daskmetrics._kernels import Array


class Precomputed(Distance):
    names = ("precomputed",)
    list_position = 5
    is_matrix = True
    has_own_units = True

    def between(self, first: Array, second: Array) -> Array:
        raise NotImplementedError("The metrics read precomputed distances from X.")
