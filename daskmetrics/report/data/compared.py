"""The data of a comparison."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self, TypeVar

from daskmetrics._display import counted, label, percent
from daskmetrics._io.files import redact
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFINITIONS, find
from daskmetrics.report.data import ranking
from daskmetrics.report.data.scores import S
from daskmetrics.report.data.verdict import Verdict


def public_name(name: Any) -> Any:
    """A clustering may be named by its URL, credentials and all."""
    return redact(name) if isinstance(name, str) else name


class ComparedScores(Mapping[Any, S]):
    """The scores of each clustering, by its name."""

    def __init__(self, reports: Mapping[Any, S]) -> None:
        self._reports = {public_name(name): report for name, report in reports.items()}
        names = dict.fromkeys(name for report in reports.values() for name in report)
        # A later release's metric stays in its reports, but has no known direction to rank by.
        self._metrics = [name for name in names if name in DEFINITIONS]
        self._verdict = Verdict(self._reports, self._metrics)

    def __getitem__(self, name: Any) -> S:
        return self._reports[name if name in self._reports else public_name(name)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self._reports)

    def _computed(self, metric: str) -> str:
        if (name := find(metric).name) not in self._metrics:
            raise InputError(f"{name} was not computed. Pass one of: {', '.join(self._metrics)}.")
        return name

    def _different_rows(self) -> list[str]:
        """A caution, if there is cause for one."""
        rivals = self._verdict.rivals
        if not (
            others := [key for key, report in self.items() if report.n_rows and key not in rivals]
        ):
            return []
        least = min(others, key=lambda name: self[name].scored_share)
        unranked = "Only those with the most rows are" if rivals else "None is"
        return [
            "The clusterings were scored on different rows, so one could win by leaving out the "
            f"hard ones: {label(least)} was scored on {percent(self[least].scored_share)}. "
            f"{unranked} ranked. {ranking.SCORE_ALL_ROWS}"
        ]

    @property
    def passed(self) -> bool:
        """Whether every clustering meets every condition in `require`."""
        return all(report.passed for report in self.values())

    @property
    def ordered_by(self) -> list[str]:
        """The metrics that order the table."""
        return list(self._verdict.ordered_by)

    @cached_property
    def groups(self) -> Mapping[Any, Self]:
        """With `by`, the comparison within each group."""
        return _Within(self)

    def _rows(self) -> list[dict[str, Any]]:
        """A record for each clustering, in the verdict's order."""
        verdict = self._verdict
        return [
            {
                "clustering": key,
                "n_clusters": self[key].n_clusters,
                "mean_rank": verdict.mean_rank(key),
                **({"overall": verdict.overall(key)} if verdict.weighs_batches else {}),
                **{name: self[key].get(name, math.nan) for name in self._metrics},
                "scored_share": self[key].scored_share,
            }
            for key in verdict.order
        ]


C = TypeVar("C", bound=ComparedScores[Any])


class _Within(Mapping[Any, C]):
    """The comparison within each group, which is made only when it is asked for."""

    def __init__(self, whole: C) -> None:
        self._whole = whole
        self._labels = dict.fromkeys(group for report in whole.values() for group in report.groups)

    def __getitem__(self, group: Any) -> C:
        if group not in self._labels:
            raise KeyError(group)
        reports = self._whole.items()
        return type(self._whole)({k: r.groups[group] for k, r in reports if group in r.groups})

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        return f"Comparisons within {counted(len(self), 'group')}"
