"""What became of a condition on a score."""

import math
from dataclasses import dataclass

AS_NOISE = "of the rows as noise"
"""In the reason of a gate that is missed because more rows are noise than in the baseline."""


@dataclass(frozen=True)
class Gate:
    """The outcome of one condition in `require`.

    Attributes
    ----------
    condition : str
        The condition, with the metric's full name.
    metric : str
        That name, or a count: "n_rows", "n_clusters", "scored_share" or "noise_share".
    passed : bool
        Whether it holds. An undefined score never passes.
    value : float or None
        The score. None if it is undefined, or the condition is on each group.
    threshold : float or None
        What the score was compared with, after any baseline was applied.
    reason : str
        The outcome in words.
    baseline, change : float or None
        If the condition has a baseline, its value, and the score less that.
    baseline_runs : tuple of str
        The runs that the baseline came from: their names in a history, or a report's time.

    Examples
    --------
    >>> import daskmetrics as dm
    >>> report = dm.evaluate(labels_true=[0, 0, 1, 1], labels_pred=[0, 1, 0, 1], require="ARI>=0.8")
    >>> print(report.gates[0])
    adjusted_rand_score>=0.8 MISSED: it is -0.5
    """

    condition: str
    metric: str
    passed: bool
    value: float | None
    threshold: float | None
    reason: str
    baseline: float | None = None
    change: float | None = None
    baseline_runs: tuple[str, ...] = ()

    @property
    def _shortfall(self) -> float:
        """How far a missed score lies from its limit. An undefined one lies farthest."""
        if self.passed:
            return -math.inf
        return (
            math.inf
            if self.value is None or self.threshold is None
            else abs(self.value - self.threshold)
        )

    def __str__(self) -> str:
        return f"{self.condition} {'passed' if self.passed else 'MISSED'}: {self.reason}"
