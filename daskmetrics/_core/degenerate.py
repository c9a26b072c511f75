"""How a statistic or a formula says that it has no value."""

from daskmetrics.errors import InputError, UndefinedMetricError


class Degenerate(UndefinedMetricError):
    """`convention` is the value that scikit-learn gives all the same, if it gives one."""

    def __init__(self, reason: str, convention: float | None = None) -> None:
        super().__init__(reason)
        self.convention = convention


class Unavailable(Degenerate):
    """The score exists, but cannot be computed within the limits. No fallback may stand for it."""


class Ambiguous(Unavailable, InputError):
    """The labels can be read in two ways, which give different scores, or a table has gaps
    where numbers are needed. A metric that was not asked for by name is then left out."""


class AllSingletons(Degenerate):
    """Every row is a cluster of its own."""


def check_cluster_count(k: float, n: float) -> None:
    """Indices that weigh cohesion against separation need some of each."""
    # Programs written for scikit-learn match on these words.
    message = f"Number of labels is {k}. Valid values are 2 to n_samples - 1 (inclusive)"
    if k < 2:
        raise Degenerate(f"there is only one cluster. {message}")
    if k >= n:
        raise AllSingletons(f"every row is a cluster of its own. {message}")
