"""The result of scoring several clusterings."""

from typing import Any, Self

from daskmetrics._display import Displayed, Section
from daskmetrics._tables.matches import MAX_LISTED
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError, UndefinedMetricError
from daskmetrics.metrics._catalogue import find
from daskmetrics.report.data import formats, leads, prometheus, ranking, records, saved
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.render import comparison_sections, page, past, plots, provenance
from daskmetrics.report.render.plots import scores
from daskmetrics.report.render.plots.choice import Choice, Order
from daskmetrics.report.report import Report

_GROUPS_SHOWN = 20


class Comparison(Displayed, ComparedScores[Report]):
    """A report for each clustering, in the order given, and their ranks by each metric.

    Parameters
    ----------
    reports : mapping
        A `Report` by name. `compare` makes them from shared passes.

    Attributes
    ----------
    ordered_by : list of str
        The metrics that order the table: by mean rank or, with `batch`, by a weighted mean.
    groups : mapping
        With `by`, the comparison within each group.
    passed : bool
        Whether every clustering meets every condition in `require`.

    Examples
    --------
    >>> import daskmetrics as dm
    >>> runs = {"coarse": [0, 0, 0, 0, 1, 1], "fine": [0, 0, 1, 1, 2, 2]}
    >>> dm.compare(labels_pred=runs, labels_true=list("aabbcc")).ranks("ARI")
    {'fine': 1, 'coarse': 2}
    """

    def ranks(self, metric: str) -> dict[Any, int]:
        """The clusterings' ranks, in the metric's own direction.

        Parameters
        ----------
        metric : str
            The name or code of a metric that was computed.

        Returns
        -------
        dict
            By name, from 1 for the best. Ties share a rank. Degenerate scores get none, nor do
            those that left out more rows than others.
        """
        name = self._computed(metric)
        for caution in self._different_rows():
            if not self._verdict.rivals:
                raise InputError(caution)
            warn(caution)
        return dict(self._verdict.ranks(name))

    def best(self, metric: str) -> Any:
        """The clustering that leads by one metric. Without a truth, that need not be the best.

        Parameters
        ----------
        metric : str
            The name or code of a metric that was computed.

        Returns
        -------
        object
            Its name, or that of the first if several tie.
        """
        for name in self.ranks(metric):
            return name
        if find(metric).leaves_noise_out and not ranking.with_same_noise(self._verdict.rivals):
            raise InputError(
                f"{metric} leaves noise out, and the clusterings have different rows of it. Choose "
                "by silhouette_score, dbcv_score or an external metric."
            )
        raise UndefinedMetricError(f"{metric} is undefined for every clustering. See their notes.")

    def difference(self, first: Any, second: Any, metric: str) -> tuple[float, float, float]:
        """One clustering's score less another's, which needs `intervals=True`.

        Both are judged on the same rows, so this is far sharper than their own intervals.

        Parameters
        ----------
        first : object
            The name of a clustering.
        second : object
            The name of the one whose score is subtracted.
        metric : str
            An external metric or the silhouette.

        Returns
        -------
        tuple of float
            The difference, and the low and high ends of its 95% interval.
        """
        name = self._computed(metric)
        if unknown := [key for key in (first, second) if key not in self]:
            names = ", ".join(map(repr, self))
            raise InputError(f"There is no clustering {unknown[0]!r}. Pass one of: {names}.")
        return leads.difference(self[first], self[second], name)

    def to_frame(self) -> Any:
        """The scores as a table.

        Returns
        -------
        pandas.DataFrame
            A row per clustering, by mean rank, and then those of each group. A column per metric.
        """
        return records.frame(records.of_comparison(self), "clustering")

    def to_csv(self) -> str:
        """The table of `to_frame` as CSV.

        Returns
        -------
        str
            Text that a spreadsheet would take for a formula gets an apostrophe before it.
        """
        rows = (row | {"clustering": str(row["clustering"])} for row in records.of_comparison(self))
        return formats.dump_records(rows)

    def to_json(self) -> str:
        """The reports and ranks, in the format that docs/batch.md describes.

        Returns
        -------
        str
            Strict JSON, with each clustering's name as text.
        """
        return formats.dump_json(saved.of_comparison(self), depth=3)

    def to_prometheus(self) -> str:
        """The scores, counts and gates as the gauges that docs/batch.md lists.

        Returns
        -------
        str
            Prometheus' text format.
        """
        return prometheus.dump({str(name): report for name, report in self.items()})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Open a saved comparison.

        Parameters
        ----------
        text : str or bytes
            What `to_json` wrote, in this release or an earlier one.

        Returns
        -------
        Comparison
            With each clustering's name as text.
        """
        reports = formats.load_json(text, "comparison")["reports"]
        return cls({key: Report._from_dict(own) for key, own in reports.items()})

    def plot(
        self,
        metric: str | None = None,
        *,
        ax: Any = None,
        order: Order = None,
        max_labels: int | None = None,
        x: scores.XValues = None,
    ) -> Any:
        """Each clustering's score, by name or, for a sweep, as a line over its parameter.

        Parameters
        ----------
        metric : str, optional
            By default every metric or, with `ax`, the first.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        order : {'score', 'size', 'label'} or list, optional
            Best first, most clusters first, by name, or just these clusterings.
        max_labels : int, optional
            How many clusterings to name. By default as many as fit, up to 24.
        x : mapping or sequence of float, optional
            Each clustering's place on the x axis, by name or in order.

        Returns
        -------
        matplotlib.axes.Axes or matplotlib.figure.Figure
            The figure if there is neither `metric` nor `ax`.
        """
        choice = Choice(order, max_labels)
        if metric is None and ax is None:
            drawings = scores.of_comparison(self, self._metrics, choice, x)
            return plots.lay_out(drawings, scores.panel(len(self)))
        name = self._computed(metric or self._metrics[0])
        return plots.draw(scores.of_comparison(self, [name], choice, x)[0], ax)

    def to_html(self) -> str:
        """A whole page, with plots and provenance, that loads nothing from the network.

        Returns
        -------
        str
            HTML, to be saved as UTF-8.
        """
        shown, shared = comparison_sections.briefly_named(self)
        return page.render(
            comparison_sections.title(shown),
            comparison_sections.scores(shown, shared),
            [
                *past.compared_trends([(key, shown[key]) for key in shown._verdict.order]),
                *scores.of_comparison(shown, self._metrics, Choice(), None),
            ],
            [*comparison_sections.tables(shown, MAX_LISTED), *provenance.of_comparison(shown)],
            scores.panel(len(self)),
        )

    def _describe(self) -> tuple[str, list[Section]]:
        shown, shared = comparison_sections.briefly_named(self)
        scores = comparison_sections.scores(shown, shared)
        tables = comparison_sections.tables(shown, _GROUPS_SHOWN)
        return comparison_sections.title(shown), [*scores, *tables]
