"""`history`: the runs that a job's baselines come from, and adding tonight's to them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from statistics import median
from typing import Any, Self

from daskmetrics._display import counted
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.baselines import Baseline, median_of, of_groups
from daskmetrics._evaluate.conditions import Condition, Standing, finite
from daskmetrics._io.files import Location, check_apart, check_writable
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError, PathNotFoundError, StorageError
from daskmetrics.report.data.deciding import series_of
from daskmetrics.report.data.past import Past
from daskmetrics.report.data.runs import Run, add_run, read_runs
from daskmetrics.report.report import Report

_MOST_TRENDS, _RUNS_IN_TREND = 2, 60


@dataclass(frozen=True)
class Memory:
    folder: Location
    window: int
    accepts: bool

    @classmethod
    def parse(cls, given: Arguments) -> Self | None:
        window = given.window
        if not isinstance(window, Integral) or isinstance(window, bool) or window < 1:
            raise InputError(f"window is {window!r}. Pass a number of runs, such as 14.")
        if given.history is not None:
            return cls(
                Location.parse(given.history, given.storage_options), window, bool(given.accept)
            )
        if given.accept or window != Arguments.window:
            raise InputError("window and accept need a folder of runs. Pass history (--history).")
        return None

    def prepare(self, inputs: Sequence[str]) -> None:
        """A run that could not be remembered fails before the work."""
        check_apart(self.folder / "run.json", inputs, "history")
        check_writable(self.folder / "run.json", makes_folders=True)

    def add(self, report: Report, clustering: str | None) -> None:
        try:
            add_run(self.folder, report, clustering, self.accepts)
        except (InputError, StorageError) as error:  # the scores matter more
            warn(f"{error} So the history lacks this run.")

    @cached_property
    def runs(self) -> list[Run[Report]]:
        try:
            return read_runs(self.folder, Report._from_dict)
        except PathNotFoundError:
            return []


@dataclass(frozen=True)
class Recall:
    """What the history holds for one clustering."""

    memory: Memory
    name: str | None
    options: Mapping[str, Any]
    """Those that this run's report will state."""

    def baseline(self, condition: Condition) -> Baseline:
        alike = self._alike(condition.metric)
        runs, excuse = self._window(condition, alike), self._excuse(alike)
        whole = median_of([(run.name, condition.standing(run.summary)) for run in runs], excuse)
        if not condition.each:
            return Baseline(whole)
        excuse = "no earlier run has a score for this group" if runs else excuse
        return of_groups(_standings(condition, runs), whole, excuse)

    def past(self, metrics: Sequence[str]) -> Past:
        """The first metrics get a trend."""
        scores, created, trends = {}, dict[str, str](), dict[str, Any]()
        for metric in metrics:
            alike = self._alike(metric)
            if runs := self._window(Condition.on_baseline(metric), alike):
                scores[metric] = median(run.values[metric] for run in runs)
            created = created or {run.name: run.summary.created for run in runs}
            if alike and len(trends) < _MOST_TRENDS:
                trends[metric] = [_point(r, r.values.get(metric)) for r in alike[-_RUNS_IN_TREND:]]
        return Past(str(self.memory.folder), list(created.values()), scores, trends)

    def group_trend(self, condition: Condition, group: str) -> list[list[Any]]:
        """Each run has to be read whole, so they are only as many as make a baseline.

        They are read again, since keeping every group of every run through the job costs more.
        """
        alike = [run for run in self._alike(condition.metric) if _serves(run, condition)]
        runs = {run.name: run for run in alike[-self.memory.window :]}
        return [
            _point(runs[run], standings[group].value)
            for run, standings in _standings(condition, list(runs.values()))
            if group in standings
        ]

    @cached_property
    def _own(self) -> list[Run[Report]]:
        return [run for run in self.memory.runs if run.clustering == self.name]

    def _alike(self, metric: str) -> list[Run[Report]]:
        series = series_of(metric, self.options)
        return [run for run in self._own if series_of(metric, run.summary.options) == series]

    def _window(self, condition: Condition, alike: list[Run[Report]]) -> list[Run[Report]]:
        """The runs that make a baseline."""
        if self.memory.accepts:
            return []
        start = max((place for place, run in enumerate(alike) if run.is_accepted), default=0)
        usable = [run for run in alike[start:] if run.summary.passed and _serves(run, condition)]
        return usable[-self.memory.window :]

    def _excuse(self, alike: list[Run[Report]]) -> str:
        """What to say if no run makes a baseline."""
        if self.memory.accepts:
            return "this run is accepted as the start of a new baseline"
        excuse = "the history has no run that passed with such a score yet"
        if n_other := len(self._own) - len(alike):
            excuse += f", but for {counted(n_other, 'run')} under other options"
        return excuse


def _point(run: Run[Report], value: float | None) -> list[Any]:
    return [run.summary.created, finite(value), run.summary.passed, run.is_accepted]


def _serves(run: Run[Report], condition: Condition) -> bool:
    if not condition.each:
        return condition.metric in run.values
    return bool(run.summary.options.get("by")) and condition.metric in (*run.values, *run.summary)


def _standings(
    condition: Condition, runs: list[Run[Report]]
) -> Iterator[tuple[str, Mapping[str, Standing]]]:
    """Only one report's groups are in memory at a time."""
    for run in runs:
        if (report := run.whole(Report._from_dict)) is not None:
            yield run.name, condition.standings(report.groups._columns)
