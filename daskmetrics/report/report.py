"""The result of one evaluation."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from daskmetrics._display import Displayed, Section
from daskmetrics._tables.matches import MAX_LISTED
from daskmetrics.errors import DataWarning, InputError
from daskmetrics.report.data import formats, prometheus, records, saved
from daskmetrics.report.data.listing import Listing
from daskmetrics.report.data.scores import Scores
from daskmetrics.report.groups import Groups
from daskmetrics.report.render import (
    group_sections,
    page,
    past,
    plots,
    provenance,
    sections,
    summary,
)
from daskmetrics.report.render.plots import clusters as cluster_plots
from daskmetrics.report.render.plots.choice import Choice, Order


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Displayed, Scores):
    """Scores by full metric name, with what is known about them and how they were obtained.

    Attributes
    ----------
    notes : mapping
        Why a score is degenerate and, under "intervals", why some have no interval.
    intervals : mapping
        95% intervals of the scores that are estimates and, if asked for, of the external ones.
    row_error : float or None
        With a tolerance, the measured root-mean-square error of the rows' silhouettes.
    n_rows, n_dropped, n_clusters : int
        The rows that were scored, those that were left out, and the predicted clusters.
    scored_share : float
        `n_rows` as a share of all rows.
    n_unmatched : mapping
        With `on`, how many ids of each input another lacks.
    n_noise : mapping
        How many rows of each labeling were taken for noise.
    noise_share : float
        The clustering's noise as a share of `n_rows`.
    n_labelled : int or None
        With `truth_sample`, the rows that have a true label.
    object_counts : mapping or None
        With an object metric, the true `objects`, and how many were `missed` and `invented`.
    absent_chunks : mapping
        For each array that lacks chunks, how many.
    pairs_computed : float or None
        The share of the silhouette's distances that were computed.
    inputs, options : mapping
        What was scored, and how.
    seed : int or None
        As `random_state`, it repeats an estimate.
    timings : mapping
        Seconds by stage.
    package_version, created : str
        The release that computed it, and when.
    gates : tuple of Gate
        The outcome of each condition in `require`.
    passed : bool
        Whether they all hold.
    groups : Groups
        With `by`, a report for each group.

    Examples
    --------
    >>> import daskmetrics as dm
    >>> report = dm.evaluate(labels_true=list("aabbcc"), labels_pred=[0, 0, 0, 0, 1, 1])
    >>> round(report["ARI"], 2), report.n_clusters
    (0.44, 2)
    """

    groups: "Groups[Report]" = field(default_factory=Groups)

    def clusters(self) -> Any:
        """What is known of each predicted cluster.

        Returns
        -------
        pandas.DataFrame
            A row per cluster, by label. docs/reports.md explains the columns.
        """
        return _frame(self._listing("clusters"))

    def classes(self) -> Any:
        """How each true class was split.

        Returns
        -------
        pandas.DataFrame
            A row per class, by label. docs/reports.md explains the columns.
        """
        return _frame(self._listing("classes"))

    def worst_rows(self) -> Any:
        """The 100 rows with the lowest silhouettes.

        Returns
        -------
        pandas.DataFrame
            Their cluster, nearest other cluster and silhouette, by id with `on`, and otherwise by
            position in the input.
        """
        return _frame(self._listing("worst_rows"))

    def features(self) -> Any:
        """The five features in which each cluster differs most from all rows.

        Returns
        -------
        pandas.DataFrame
            The cluster, the feature, its `value` there and `overall`, and the `effect`: their
            difference in standard deviations. A category is named as "region=north", with shares.
        """
        return formats.frame(self._listing("features").columns, None)

    def objects(self) -> Any:
        """What became of each object, which needs an object metric.

        Returns
        -------
        pandas.DataFrame
            A row per true object, matched or missed, and per invented one. The index is no label.
        """
        return formats.frame(self._listing("objects").columns, None)

    def thresholds(self) -> Any:
        """The counts and scores of the objects, which need an object metric.

        Returns
        -------
        pandas.DataFrame
            A row per threshold of IoU.
        """
        if self._details.thresholds is None:
            raise InputError(f"This report has no thresholds. That needs {_LISTINGS['objects']}.")
        return formats.frame(self._details.thresholds, "iou")

    def _listing(self, kind: str) -> Listing:
        if kind not in _LISTINGS:
            raise InputError(
                f"table is {kind!r}. Pass one of: scores, groups, {', '.join(_LISTINGS)}."
            )
        listing: Listing | None = getattr(self._details, kind)
        if (
            listing is None
            and kind == "clusters"
            and self.n_noise.get("labels_pred") == self.n_rows
        ):
            listing = Listing({name: np.empty(0, np.int64) for name in ("cluster", "size")}, 0)
        if listing is None:
            raise InputError(f"This report does not list its {kind}. That needs {_LISTINGS[kind]}.")
        if len(listing) < listing.total:
            which = "only" if kind == "features" else "the worst"
            message = f"The report holds {which} {len(listing):,} of {listing.total:,} {kind}."
            if kind == "clusters":
                message += " The command's --clusters writes them all."
            warnings.warn(message, DataWarning, stacklevel=3)
        return listing

    def to_frame(self) -> Any:
        """The scores as a table.

        Returns
        -------
        pandas.DataFrame
            A row per metric, and then one per group and metric.
        """
        return records.frame(records.of_report(self), "metric")

    def to_csv(
        self,
        table: Literal[
            "scores", "groups", "clusters", "classes", "worst_rows", "features", "objects"
        ] = "scores",
    ) -> str:
        """One of the report's tables as CSV.

        Parameters
        ----------
        table : {'scores', 'groups', 'clusters', 'classes', 'worst_rows', 'features', 'objects'}
            Which one. 'scores' is that of `to_frame`.

        Returns
        -------
        str
            Text that a spreadsheet would take for a formula gets an apostrophe before it.
        """
        if table == "scores":
            return formats.dump_records(records.of_report(self))
        if table == "groups":
            return self.groups.to_csv()
        listing = self._listing(table)
        columns = listing.rows(np.arange(len(listing)))
        return formats.dump_csv([columns, *zip(*columns.values(), strict=True)])

    def to_json(self) -> str:
        """The report, in the format that docs/batch.md describes.

        Returns
        -------
        str
            Strict JSON, with null for NaN.
        """
        return formats.dump_json(saved.of_report(self))

    def to_prometheus(self) -> str:
        """The scores, counts and gates as the gauges that docs/batch.md lists.

        Returns
        -------
        str
            Prometheus' text format.
        """
        return prometheus.dump({None: self})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Open a saved report.

        Parameters
        ----------
        text : str or bytes
            What `to_json` wrote, in this release or an earlier one.

        Returns
        -------
        Report
            Its tables hold the worst 10,000 rows.
        """
        return cls._from_dict(formats.load_json(text, "report"))

    @classmethod
    def _from_dict(cls, content: dict[str, Any]) -> Self:
        fields = saved.report_fields(content, cls)
        fields["groups"] = Groups(fields["groups"])
        return cls(**fields)

    def plot(
        self,
        kind: Literal["silhouette", "contingency", "sizes", "groups"] | None = None,
        *,
        ax: Any = None,
        order: Order = None,
        max_labels: int | None = None,
    ) -> Any:
        """One plot, or a figure of all that apply.

        Parameters
        ----------
        kind : {'silhouette', 'contingency', 'sizes', 'groups'}, optional
            By default all that apply or, with `ax`, the first.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        order : {'score', 'size', 'label'} or list, optional
            Worst first, largest first, by label, or just these labels.
        max_labels : int, optional
            How many clusters, classes or groups to show. By default as many as fit, up to 24.

        Returns
        -------
        matplotlib.axes.Axes or matplotlib.figure.Figure
            The figure if there is neither `kind` nor `ax`.
        """
        return cluster_plots.plot(self._drawings(Choice(order, max_labels)), kind, ax)

    def _drawings(self, choice: Choice) -> dict[str, plots.Drawing]:
        drawings = cluster_plots.drawings(self._details, choice)
        if self.groups:
            overall = self.get(self.groups._leading, math.nan)
            drawing = group_sections.drawing(self.groups, None, choice, overall, self._past)
            groups = {"groups": drawing}
            drawings = drawings | groups if self.passed else groups | drawings
        return drawings

    def to_html(self) -> str:
        """A whole page, with plots and provenance, that loads nothing from the network.

        Returns
        -------
        str
            HTML, to be saved as UTF-8. Its tables can be searched, and hold the worst 10,000 rows.
        """
        return page.render(
            summary.title(self),
            [summary.of_report(self), *sections.scores(self, explained=True)],
            [*past.trends(self), *self._drawings(Choice()).values()],
            [*sections.tables(self, MAX_LISTED), *provenance.of_report(self)],
        )

    def _describe(self) -> tuple[str, list[Section]]:
        parts = [summary.of_report(self), *sections.scores(self), *sections.tables(self)]
        return summary.title(self), parts


_A_TABLE = "an external metric"
_LISTINGS = {
    "clusters": f"{_A_TABLE}, or features",
    "classes": _A_TABLE,
    "objects": "an object metric, such as object_f1_score",
    "worst_rows": "a silhouette, computed by release 0.2 or later",
    "features": "a silhouette or a metric of the means, for all rows and not for a group",
}


def _frame(listing: Listing) -> Any:
    return formats.frame(listing.columns, next(iter(listing.columns)))
