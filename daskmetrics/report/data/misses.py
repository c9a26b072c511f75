"""Where a report missed its gates, and by how much. Its title and its opening read this."""

from typing import Any, NamedTuple

from daskmetrics.report.data.gates import AS_NOISE, Gate
from daskmetrics.report.data.scores import Scores


class Miss(NamedTuple):
    gate: Gate
    groups: list[tuple[Any, Gate]]
    """For a condition on each group, those that miss it with their own outcomes, worst first."""

    @property
    def worst(self) -> Gate:
        return self.groups[0][1] if self.groups else self.gate

    @property
    def is_past_limit(self) -> bool:
        """Whether the score itself missed, and not by being undefined or leaving out more noise."""
        gate = self.worst
        return None not in (gate.value, gate.threshold) and AS_NOISE not in gate.reason


def misses_of(report: Scores) -> list[Miss]:
    """Those of groups come first, since they say where."""
    groups, found = report.groups._columns, []
    for gate in (gate for gate in report.gates if not gate.passed):
        own = [
            (group, outcome)
            for group, outcomes in zip(groups.labels, groups.fields["gates"], strict=True)
            for outcome in outcomes
            if outcome.condition == gate.condition and not outcome.passed
        ]
        found.append(Miss(gate, sorted(own, key=lambda pair: -pair[1]._shortfall)))
    return sorted(found, key=lambda miss: not miss.groups)
