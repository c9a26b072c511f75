"""What every distance tells the metrics that use it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from daskmetrics._core.block import Features
from daskmetrics._core.features import dense
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


class ByColumns(NamedTuple):
    scales: Array
    """What each column's absolute difference is multiplied by."""
    categorical: Collection[int] = ()
    """The columns that add 1 where they differ."""
    averages: bool = False
    """Whether the sum is divided by the number of columns that both rows have."""


@dataclass(frozen=True)
class Distance(ABC):
    """A distance with its options. It is pickled and sent to the workers.

    A subclass needs only `names` and `between`. The defaults of everything else are right for any
    symmetric distance, and a subclass overrides them to open a faster route.
    """

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)

    names: ClassVar[tuple[str, ...]] = ()
    """The names under which users ask for this class. Subclasses do not inherit them."""
    aliases: ClassVar[Mapping[str, str]] = {}
    """Further names, each with the one of `names` that it stands for."""
    list_position: ClassVar[int] = 10
    """Messages list the distances in this order, and then alphabetically."""

    dtype: ClassVar[type] = np.float64
    """The type of the rows that `between` receives."""
    is_matrix: ClassVar[bool] = False
    """Whether X holds the distances themselves."""
    is_symmetric: ClassVar[bool] = True
    """Whether one distance may count for both of its rows, which is called mirroring."""
    accepts_nan: ClassVar[bool] = False
    """Whether rows may hold NaN or infinity."""
    takes_tables: ClassVar[bool] = False
    """Whether X may have categories and gaps. `with_ranges` is called before any distance."""
    has_own_units: ClassVar[bool] = False
    """Whether scaled features would mean nothing to it."""
    ignores_origin: ClassVar[bool] = False
    """Whether moving all rows alike changes no distance."""
    may_be_negative: ClassVar[bool] = False
    """Whether the silhouette must check that it was not given a similarity."""
    has_bounds: ClassVar[bool] = False
    """Whether the bounds hold that let a row skip far clusters."""
    has_zones: ClassVar[bool] = False
    """Whether an estimate may replace a cluster's zones by their means and variances."""
    follows_from_moments: ClassVar[bool] = False
    """Whether it is a multiple of the squared Euclidean distance, for a linear-time silhouette."""
    moments_of_unit_rows: ClassVar[bool] = False
    """Whether that holds only once the rows are scaled to length 1."""

    @classmethod
    def create(cls, name: str, options: Mapping[str, Any]) -> "Distance":
        """Checks a user's options. It may return another class that serves them better."""
        if options:
            raise InputError(f"The {name} distance has no options. Remove {', '.join(options)}.")
        return cls(name)

    def identity(self) -> tuple[str, Mapping[str, Any]]:
        """The name and the values by which a checkpoint recognises this distance."""
        return self.name, self.options

    @abstractmethod
    def between(self, first: Array, second: Array) -> Array:
        """A new matrix of the distances from each row of `first` to each row of `second`."""

    def tile(self, first: Features, second: Features) -> Array:
        """Calls `between` for rows of any type, dense or sparse."""
        return self.between(
            dense(first).astype(self.dtype, copy=False),
            dense(second).astype(self.dtype, copy=False),
        )

    def kernel_method(self, n_features: int) -> int | None:
        """The method of `_kernels.banks` that sums this distance, or None to sum its tiles."""
        return None

    def effort(self, n_features: int, *, sparse: bool) -> float:
        """Roughly what one distance costs, where a Euclidean one of many features costs 1."""
        if sparse or self.kernel_method(n_features) is None:
            return 16.0
        return min(1.0, (n_features + 16) / 64)

    def pair_seconds(self, n_features: int) -> float:
        """Roughly how long a sweep takes for one distance."""
        return 1e-9 * max(1, self.effort(n_features, sparse=False)) * (1 + n_features / 64)

    @property
    def needs_covariance(self) -> bool:
        """Whether `with_covariance` must be called before any distance is computed."""
        return False

    def with_covariance(self, covariance: Array) -> "Distance":
        """This distance, completed by the covariance of all the rows that are scored."""
        return self

    def for_columns(self, categorical: Collection[int]) -> "Distance":
        """This distance, for features of which those at some places are codes of categories."""
        return self

    def with_ranges(self, ranges: Array) -> "Distance":
        """This distance, completed by the range of each feature."""
        return self

    def by_columns(self, n_features: int) -> "ByColumns | None":
        """How it adds up from single columns, if it does. Sorting those then spares all pairs."""
        return None

    def has_dbcv_kernels(self, *, by_order: bool) -> bool:
        """Whether DBCV may use its Euclidean kernels. `by_order` stands for ties="order"."""
        return False

    def from_euclidean(self, lengths: Array) -> Array:
        """Converts the lengths that DBCV's kernels give into this distance's own unit."""
        return lengths

    def dbcv_rows(self, X: Features) -> Array:
        """The rows as `dbcv_tile` takes them. DBCV prepares them once for many tiles."""
        return dense(X).astype(np.float64, copy=False)

    def dbcv_tile(self, first: Array, second: Array) -> Array:
        """The distances between rows that come from `dbcv_rows`."""
        return self.tile(first, second)

    def dbcv_seconds(self, n_features: int) -> float:
        """Roughly how long one distance of `dbcv_tile` takes."""
        return 1e-9 * (n_features + 16)
