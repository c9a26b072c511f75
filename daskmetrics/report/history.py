"""The past runs of a scheduled job."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from daskmetrics._display import MISSED, Displayed, Name, Section, counted, number
from daskmetrics._io.files import Location, PathLike, StorageOptions
from daskmetrics._io.source import listing
from daskmetrics.errors import DamagedDataError, InputError
from daskmetrics.metrics._catalogue import find
from daskmetrics.report.data import formats
from daskmetrics.report.data.counts import COUNTS
from daskmetrics.report.data.deciding import series_of
from daskmetrics.report.data.runs import Run, read_runs
from daskmetrics.report.render import plots
from daskmetrics.report.render.plots.trends import Point, trend
from daskmetrics.report.report import Report

_RUNS_SHOWN, _METRICS_SHOWN = 14, 3


class History(Displayed):
    """The runs that `history=` added to a folder, the oldest first.

    ``len(history)`` counts them, and ``history[-1]`` reads the latest one's whole `Report`.

    Examples
    --------
    >>> import tempfile, daskmetrics as dm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for pred in ([0, 0, 1, 1], [0, 0, 0, 1]):
    ...         _ = dm.evaluate(labels_true=[0, 0, 1, 1], labels_pred=pred, history=folder)
    ...     dm.History.load(folder).to_frame()["adjusted_rand_score"].tolist()
    [1.0, 0.0]
    """

    _runs: Sequence[Run[Report]] = ()

    @classmethod
    def load(cls, folder: PathLike, storage_options: StorageOptions = None) -> Self:
        """Read the scores of every run. A damaged entry is skipped with a warning.

        Parameters
        ----------
        folder : path or URL
            What was given as `history`.
        storage_options : mapping
            Passed to fsspec if that is a URL.

        Returns
        -------
        History
            It has at least one run.
        """
        history, location = cls(), Location.parse(folder, storage_options)
        history._runs = read_runs(location, Report._from_dict)
        if not history._runs:
            raise InputError(f"{location} holds no runs. Name the folder that history= was given.")
        return history

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, place: int) -> Report:
        if (report := (run := self._runs[place]).whole(Report._from_dict)) is None:
            raise DamagedDataError(f"{run.file.location} is damaged. Remove it.")
        return report

    @property
    def _metrics(self) -> list[str]:
        """Those of the latest run come first."""
        return list(dict.fromkeys(name for run in self._runs[::-1] for name in run.summary))

    def to_frame(self) -> Any:
        """The runs as a table.

        Returns
        -------
        pandas.DataFrame
            A row per run, by its time: `run`, which is the name that gates give it, `clustering`,
            `passed`, `accepted`, the counts, and the scores, with NaN for a degenerate one. Runs
            with the same number in `series` scored the same clustering under the same options.
        """
        runs, metrics, numbers = self._runs, self._metrics, dict[Any, int]()
        series = [(r.clustering, *(series_of(m, r.summary.options) for m in metrics)) for r in runs]
        columns = {
            "created": [run.created for run in runs],
            "run": [run.name for run in runs],
            "clustering": [run.clustering for run in runs],
            "series": [numbers.setdefault(own, len(numbers)) for own in series],
            "passed": [run.summary.passed for run in runs],
            "accepted": [run.is_accepted for run in runs],
            **{n: [run.values.get(n, math.nan) for run in runs] for n in (*COUNTS, *metrics)},
        }
        return formats.frame(columns, "created")

    def plot(self, metric: str | None = None, *, ax: Any = None) -> Any:
        """A score over time, with the runs that missed a gate and those that were accepted.

        Parameters
        ----------
        metric : str, optional
            A metric, or a count such as "n_rows". By default the first that the latest run
            required, or else its first score.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            Each clustering, under each set of options, has a line of its own.
        """
        name = metric or self._leading[0]
        name = name if name in (*COUNTS, *self._metrics) else find(name).name
        lines: dict[tuple[str | None, str], list[Point]] = {}
        for run in (run for run in self._runs if name in COUNTS or name in run.summary):
            value = run.values.get(name, math.nan)
            line = lines.setdefault((run.clustering, series_of(name, run.summary.options)), [])
            line.append(Point(run.created, value, run.summary.passed, run.is_accepted))
        if not lines:
            raise InputError(f"No run has {name}. They have {listing(self._metrics)}.")
        named = [(clustering, points) for (clustering, _), points in lines.items()]
        return plots.draw(partial(trend, name, named), ax)

    @property
    def _leading(self) -> list[str]:
        gated = (gate.metric for gate in self._runs[-1].summary.gates)
        return list(dict.fromkeys([*gated, *self._metrics]))

    def _describe(self) -> tuple[str, list[Section]]:
        names, latest = self._leading[:_METRICS_SHOWN], self._runs[-_RUNS_SHOWN:]
        rows = [
            [
                Name.of(f"{run.summary.created} {run.clustering or ''}".strip()),
                *(number(run.values.get(name, math.nan)) for name in names),
                ("passed" if run.summary.passed else MISSED) + ", accepted" * run.is_accepted,
            ]
            for run in latest
        ]
        n_missed = sum(not run.summary.passed for run in self._runs)
        remarks = [f"Those are the latest {len(latest)}."] if len(latest) < len(self) else []
        title = f"History of {counted(len(self), 'run')}, of which {n_missed:,} missed a gate"
        return title, [Section("", ["run", *names, "gates"], rows, remarks)]
