"""How long the statistics of a gathered part take, and how far they have come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.schema import FEATURES
from daskmetrics._engine.progress import Progress, Stage
from daskmetrics._engine.statistic import Options, Statistic
from daskmetrics._engine.worker import reporting
from daskmetrics._kernels import Array
from daskmetrics._rows.inputs import Inputs

_SECONDS_PER_PART = 2e-3  # however few its rows, and as much again for each quadratic stage
_SECONDS_PER_VALUE = 4e-9
_VALUES_OF_LABELS = 16  # that take as long as a row's labels


@dataclass(frozen=True)
class Pace:
    n_features: int
    pair_seconds: dict[str, float]
    """What a pair of rows costs in each stage that is quadratic."""

    @classmethod
    def of(cls, inputs: Inputs, options: Options, statistics: Sequence[Statistic[Any]]) -> "Pace":
        d = inputs.sources[FEATURES].shape[1] if FEATURES in inputs.sources else 0
        costs = [statistic.pair_cost for statistic in statistics if statistic.pair_cost]
        return cls(d, {stage: seconds(options, d) for stage, seconds in costs})

    def seconds(self, sizes: Array) -> Array:
        per_row = _SECONDS_PER_VALUE * (self.n_features + _VALUES_OF_LABELS)
        per_pair = sum(self.pair_seconds.values())
        per_part = _SECONDS_PER_PART * (1 + len(self.pair_seconds))
        return np.asarray(per_part + sizes * (per_row + per_pair * sizes))

    def progress(self) -> Progress:
        """It passes that of a part's quadratic stages on to the task that has the part."""
        total, report = sum(self.pair_seconds.values()), reporting()
        if not total or report is None:
            return Progress()
        return _Relay(report, {stage: own / total for stage, own in self.pair_seconds.items()})


@dataclass(kw_only=True)
class _RelayedStage(Stage):
    report: Callable[[float], None]

    def advance(self, steps: float, computed: bool = True) -> None:
        super().advance(steps, computed)
        self.report(self.share if self.total else 0.0)


class _Relay(Progress):
    shown = True

    def __init__(self, report: Callable[[float], None], shares: dict[str, float]) -> None:
        super().__init__()
        self._report, self._shares, self._done = report, shares, 0.0
        report(0.0)  # from here on, the part's own loops do not count

    @contextmanager
    def stage(self, name: str, total: float) -> Iterator[Stage]:
        width = sum(self._shares.pop(stage, 0.0) for stage in name.split(", "))
        yield _RelayedStage(name, total, report=partial(self._reach, width))
        self._done += width

    def _reach(self, width: float, share: float) -> None:
        self._report(self._done + width * share)
