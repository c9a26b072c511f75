"""How a statistic or a formula says that it has no value."""

from daskmetrics.errors import UndefinedMetricError


class Degenerate(UndefinedMetricError):
    """`convention` is the value that scikit-learn gives all the same, if it gives one."""

    def __init__(self, reason: str, convention: float | None = None) -> None:
        super().__init__(reason)
        self.convention = convention


class Unavailable(Degenerate):
    """The score exists, but cannot be computed within the limits. No fallback may stand for it."""
