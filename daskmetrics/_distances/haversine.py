"""The angle between two places on a sphere, from their latitudes and longitudes in radians."""

import numpy as np

from daskmetrics._distances.base import Distance
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


class Haversine(Distance):
    names = ("haversine",)
    has_own_units = True
    list_position = 4

    def between(self, first: Array, second: Array) -> Array:
        if first.shape[1] != 2:
            raise InputError("The haversine distance needs two features: latitude and longitude.")
        if max(abs(first[:, 0]).max(), abs(second[:, 0]).max()) > np.pi / 2 + 1e-6:
            raise InputError("The haversine distance needs latitude, then longitude, in radians.")
        first = first[:, None]
        halves = np.sin((first - second) / 2) ** 2
        squares = halves[..., 0] + np.cos(first[..., 0]) * np.cos(second[:, 0]) * halves[..., 1]
        angles: Array = 2 * np.arcsin(np.sqrt(np.clip(squares, 0, 1)))
        return angles
