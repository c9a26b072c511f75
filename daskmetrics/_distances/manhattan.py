"""The sum of the features' absolute differences."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from daskmetrics._distances.base import ByColumns
from daskmetrics._distances.by_scipy import SciPyDistance
from daskmetrics._kernels.banks import MANHATTAN


class Manhattan(SciPyDistance):
    names = ("manhattan",)
    aliases: ClassVar[Mapping[str, str]] = {"l1": "manhattan", "cityblock": "manhattan"}
    list_position = 3
    ignores_origin = True

    @property
    def scipy_name(self) -> str:
        return "cityblock"

    def kernel_method(self, n_features: int) -> int | None:
        return None if self.options else MANHATTAN  # the kernels take no weights

    def by_columns(self, n_features: int) -> ByColumns | None:
        return None if self.options else ByColumns(np.ones(n_features))
