"""The reports of the groups that `by` names."""

from itertools import chain
from typing import Any

from daskmetrics._display import Displayed, Section, counted
from daskmetrics.report.data import formats
from daskmetrics.report.data.scores import GroupScores, S
from daskmetrics.report.render import group_sections, plots
from daskmetrics.report.render.plots.choice import Choice, Order

_SHOWN = 60


class Groups(Displayed, GroupScores[S]):
    """A report for each group, in order of label or category. This is `Report.groups`.

    Parameters
    ----------
    reports : mapping, optional
        A `Report` by group.

    Attributes
    ----------
    keys, values, items : method
        As of any mapping: the groups' labels, their reports, and both.

    Examples
    --------
    >>> import daskmetrics as dm
    >>> labels = {"labels_true": [0, 0, 1, 1] * 2, "labels_pred": [0, 0, 1, 1, 0, 1, 0, 1]}
    >>> groups = dm.evaluate(**labels, by=["DE"] * 4 + ["FR"] * 4).groups
    >>> {group: report["ARI"] for group, report in groups.items()}
    {'DE': 1.0, 'FR': -0.5}
    """

    def to_frame(self) -> Any:
        """The groups' scores as a table.

        Returns
        -------
        pandas.DataFrame
            A row per group and a column per metric.
        """
        return formats.frame(self._table(), "group")

    def to_csv(self) -> str:
        """The table of `to_frame` as CSV.

        Returns
        -------
        str
            Text that a spreadsheet would take for a formula gets an apostrophe before it.
        """
        table = self._table()
        columns = (c if isinstance(c, list) else c.tolist() for c in table.values())
        return formats.dump_csv(chain([table], zip(*columns, strict=True)))

    def plot(
        self,
        metric: str | None = None,
        *,
        ax: Any = None,
        order: Order = None,
        max_labels: int | None = None,
    ) -> Any:
        """The scores of the worst groups, with any intervals.

        Parameters
        ----------
        metric : str, optional
            By default the first that chance does not reward.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        order : {'score', 'size', 'label'} or list, optional
            Worst first, largest first, by label, or just these groups.
        max_labels : int, optional
            How many groups to show. By default as many as fit, up to 24.

        Returns
        -------
        matplotlib.axes.Axes
            Those drawn on.
        """
        return plots.draw(group_sections.drawing(self, metric, Choice(order, max_labels)), ax)

    def _describe(self) -> tuple[str, list[Section]]:
        return counted(len(self), "group"), [group_sections.section(self, _SHOWN)] if self else []
