"""How alike several runs are."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import permutations
from statistics import fmean
from typing import Any

from daskmetrics._display import Displayed, Name, Section, label, number, percent
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data import formats
from daskmetrics.report.render import plots
from daskmetrics.report.render.plots.choice import Choice, Order
from daskmetrics.report.render.plots.scores import matrix

_NOTES_SHOWN = 5


class Agreement(Displayed, Mapping[Any, Mapping[Any, float]]):
    """`agreement[a][b]` scores the run b, with the run a in place of the truth.

    Parameters
    ----------
    metric : str
        The metric's full name.
    scores : mapping
        For each run, its score against each run.
    notes : mapping
        For each pair without a score, why.
    scored_share : float
        The least share of the rows that a pair was scored on.

    Attributes
    ----------
    metric, notes, scored_share
        As given.
    mean : float
        The mean score, over the pairs of different runs that have one.

    Examples
    --------
    >>> import daskmetrics as dm
    >>> runs = {"a": [0, 0, 1, 1], "b": [1, 1, 0, 0], "c": [0, 1, 0, 1]}
    >>> agreement = dm.agreement(runs, metric="ARI")
    >>> agreement["a"]["b"], agreement.mean
    (1.0, 0.0)
    """

    metric: str
    notes: Mapping[tuple[Any, Any], str]
    scored_share: float

    def __init__(
        self,
        metric: str,
        scores: Mapping[Any, Mapping[Any, float]],
        notes: Mapping[tuple[Any, Any], str],
        scored_share: float,
    ) -> None:
        self.metric, self._scores = metric, scores
        self.notes = notes
        self.scored_share = scored_share

    def __getitem__(self, run: Any) -> Mapping[Any, float]:
        return self._scores[run]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    @property
    def mean(self) -> float:
        """Over the pairs of different runs that have a score."""
        scores = [self[a][b] for a, b in permutations(self, 2) if (a, b) not in self.notes]
        return fmean(scores) if scores else math.nan

    def to_frame(self) -> Any:
        """The matrix as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each run as the truth, and a column for each run that is scored.
        """
        return formats.frame(self._scores, None).T

    def to_csv(self) -> str:
        """The matrix as CSV.

        Returns
        -------
        str
            Text that a spreadsheet would take for a formula gets an apostrophe before it.
        """
        rows = ([str(run), *scores.values()] for run, scores in self.items())
        return formats.dump_csv([["run", *map(str, self)], *rows])

    def plot(self, *, ax: Any = None, order: Order = None, max_labels: int | None = None) -> Any:
        """The matrix as a heat map.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        order : {'score', 'label'} or list, optional
            The most typical run first, by name, or just these runs. By default as given.
        max_labels : int, optional
            How many runs to name. By default as many as fit, up to 24.

        Returns
        -------
        matplotlib.axes.Axes
            Those drawn on.
        """
        choice = Choice(order, max_labels)
        return plots.draw(partial(matrix, DEFINITIONS[self.metric], self._scores, choice), ax)

    def _describe(self) -> tuple[str, list[Section]]:
        rows = [[Name.of(run), *map(number, scores.values())] for run, scores in self.items()]
        notes = [f"{label(a)} and {label(b)}: {note}." for (a, b), note in self.notes.items()]
        remarks = notes[:_NOTES_SHOWN]
        if len(notes) > _NOTES_SHOWN:
            remarks.append(f"Those are {_NOTES_SHOWN} of {len(notes):,} pairs without a score.")
        if self.scored_share < 1:
            share = percent(self.scored_share)
            remarks.append(f"Pairs were scored on as little as {share} of the rows.")
        title = f"Agreement of {len(self):,} runs by {self.metric}: {number(self.mean)} on average"
        table = Section("", ["as truth", *map(Name.of, self)], rows, remarks)
        return title, [*self._least_alike(), table]

    def _least_alike(self) -> Iterator[Section]:
        sign = 1 if DEFINITIONS[self.metric].better == "higher" else -1
        pairs = [pair for pair in permutations(self, 2) if pair not in self.notes]
        if len(self) > 2 and pairs:
            a, b = min(pairs, key=lambda pair: sign * self[pair[0]][pair[1]])
            least = f"The least alike are {label(a)} and {label(b)}, at {number(self[a][b])}."
            yield Section(remarks=[least], is_summary=True)
