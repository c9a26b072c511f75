"""Lower bounds on the squared distances to all means, in the lowest precision that serves.

They only choose which distances are computed in float64, so they change no result.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from daskmetrics._core.features import CACHED_VALUES, slabs, squared_norms
from daskmetrics._engine.worker import stop_if_cancelled
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import HEIGHT, aligned
from daskmetrics._kernels.compiler import greatest_byte
from daskmetrics._kernels.floors import (
    multiply_bytes,
    products_to_floors,
    round_to_bytes,
    shift_and_scale,
)
from daskmetrics._kernels.lanes import MOST_LANES
from daskmetrics._kernels.plain import Screened

_FEWEST_FOR_FLOAT32 = 64  # clusters
_FEWEST_FOR_BYTES = 256
_FEATURES_FOR_BYTES = range(32, 2**15)  # with more, a sum of products would overflow
_PRODUCTS_PER_DISTANCE = 64
"""One distance in float64 takes about as long as so many entries of a product of matrices."""
_MEANS_FOR_ORIGIN = 64
_building = threading.Lock()


@dataclass(frozen=True)
class Screens:
    """Bounds |row − mean|² + variance from below. Each screen is built where it is first used."""

    moments: Moments
    variances: Array
    _built: dict[tuple[type, type], "Screen"] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[type, tuple[Moments, Array]]:
        """Built screens suit only this processor, and so do not travel."""
        return Screens, (self.moments, self.variances)

    @cached_property
    def origin(self) -> Array:
        """Rows and means are taken from it, which keeps their products small."""
        centres = self.moments.centres
        some = np.sort(centres[:: max(1, len(centres) // _MEANS_FOR_ORIGIN)], axis=0)
        middle: Array = some[len(some) // 2].copy()
        return middle

    def means(self, clusters: Array | slice) -> Array:
        return self.moments.offsets(clusters, self.origin)

    @cached_property
    def norms(self) -> Array:
        parts = slabs(self.moments.k, self.moments.d, CACHED_VALUES)
        return np.concatenate([squared_norms(self.means(part)) for part in parts])

    @cached_property
    def scale(self) -> float:
        """Lengths times this are near 1 at most, so that their squares fit in float32."""
        squares = self.norms + self.moments.variances + self.variances
        return float(max(squares.max(), 1e-200) ** -0.5)

    def _kinds(self) -> list[tuple[type["Screen"], type]]:
        k, d, kinds = self.moments.k, self.moments.d, list[tuple[type[Screen], type]]()
        if k >= _FEWEST_FOR_BYTES and d in _FEATURES_FOR_BYTES and greatest_byte():
            kinds.append((ByteScreen, np.float32))
        if k >= _FEWEST_FOR_FLOAT32:
            kinds.append((Screen, np.float32))
        return [*kinds, (Screen, np.float64)]

    def search(self, rows: Array, finish: Callable[["Screen", Array], Array]) -> None:
        """Calls `finish` for slabs of the rows, and with a finer screen for those it leaves.

        It gives a mask of those. The last screen lets a row try every mean.
        """
        for kind, real in self._kinds():
            if not len(rows):
                return
            with _building:
                if (kind, real) not in self._built:
                    self._built[kind, real] = kind(self, real)
            screen, left, n_left = self._built[kind, real], [], 0
            for slab in slabs(len(rows), 1, screen.slab_rows):
                stop_if_cancelled()
                left.append(rows[slab][finish(screen, rows[slab])])
                n_left += len(left[-1])
                if 2 * n_left > slab.stop:  # it is too coarse for these data
                    left.append(rows[slab.stop :])
                    break
            rows = np.concatenate(left)


class Screen:
    """The means in a type of floats, which BLAS multiplies."""

    def __init__(self, screens: Screens, real: type) -> None:
        k, d = screens.moments.k, screens.moments.d
        self.real, self.scale, self.width = real, screens.scale, k + -k % MOST_LANES
        self._most_tried = k + 2 if real is np.float64 else 8 + k // _PRODUCTS_PER_DISTANCE
        # The share of two norms that rounding leaves for certain, and what underflow may take.
        self._certain = 1 - (d + 16) * float(np.finfo(real).eps)
        self._tiny = 1e-250 if real is np.float64 else 1e-25
        errors = self._hold(screens)
        self._terms: Array = np.zeros((3, self.width), real)
        self._terms[0, :k] = (screens.norms + screens.variances) * self.scale**2 * self._certain
        self._terms[0, k:] = np.inf
        self._terms[1:, :k] = np.sqrt(screens.norms) * self.scale + errors, errors
        rows = max(CACHED_VALUES // max(k, d), min(self._ENOUGH_ROWS, 2**22 // max(k, d)))
        self.slab_rows = max(1, rows)

    _ENOUGH_ROWS = 1024
    """So many at a time repay going through the means."""

    def _hold(self, screens: Screens) -> Array:
        """Keeps the means, and gives the length of each one's error beyond that of its type."""
        k, d = screens.moments.k, screens.moments.d
        self._means: Array = np.zeros((self.width, d), self.real)
        for part in slabs(k, d, CACHED_VALUES):
            self._means[part] = self._scaled(screens.means(part))
        return np.zeros(k)

    def _scaled(self, offsets: Array) -> Array:
        scaled: Array = np.empty(offsets.shape, self.real)
        return np.multiply(offsets, self.scale, out=scaled, casting="same_kind")

    def _multiply(self, rows: Array) -> tuple[Array, Array]:
        """The products with the means, and the length of each row's error."""
        return rows @ self._means.T, np.zeros(len(rows))

    def bound(self, X: Array, origin: Array, own: Array) -> Screened:
        """`origin` is that of the screens, or zeros if it has been taken from the rows."""
        rows: Array = np.empty(X.shape, self.real)
        norms = shift_and_scale(X, origin, self.scale, rows)
        floors, errors = self._multiply(rows)
        terms: Array = np.array([norms * self._certain - self._tiny, errors, norms**0.5], self.real)
        lowest = products_to_floors(floors, terms, self._terms, own)
        return floors, lowest, self.scale**2, self._most_tried


class ByteScreen(Screen):
    """The means rounded to bytes, which x86 processors multiply two to four times as fast."""

    _ENOUGH_ROWS = 64 * HEIGHT

    def _hold(self, screens: Screens) -> Array:
        k, n_words = screens.moments.k, -(-screens.moments.d // 4)
        self._offset = (greatest_byte() + 1) // 2
        self._banks = aligned(self.width * n_words, np.empty(0, np.int32))
        banks = self._banks[: self.width * n_words].reshape(-1, n_words, MOST_LANES)
        self._steps, errors = np.zeros((2, self.width), np.float32)
        for part in slabs(self.width, 1, 8 * MOST_LANES):
            words, found = _rounded(self._scaled(screens.means(part)), self._offset - 1, MOST_LANES)
            unsigned = words.view(np.uint8) + np.uint8(self._offset)
            in_banks = unsigned.view(np.int32).reshape(-1, MOST_LANES, n_words).swapaxes(1, 2)
            banks[part.start // MOST_LANES : part.stop // MOST_LANES] = in_banks
            self._steps[part], errors[part] = found[:2]
        return errors[:k]

    def _multiply(self, rows: Array) -> tuple[Array, Array]:
        words, (steps, errors, totals) = _rounded(rows, 127, HEIGHT)
        products = np.empty((len(words), self.width), np.float32)
        multiply_bytes(words, steps, totals * self._offset, self._banks, self._steps, products)
        return products, errors[: len(rows)]


def _rounded(rows: Array, most: int, height: int) -> tuple[Array, Array]:
    """`round_to_bytes`, with four bytes in an int32, and zeros to a multiple of `height` rows."""
    n, d = rows.shape
    multiples = np.zeros((n + -n % height, d + -d % 4), np.int8)
    found = np.zeros((3, len(multiples)), np.float32)
    found[:, :n] = round_to_bytes(rows, most, multiples)
    return multiples.view(np.int32), found
