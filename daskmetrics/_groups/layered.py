"""The statistics of groups whose tables are the layers of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._core.labels import Vocabulary, among, locate
from daskmetrics._core.table import total_by
from daskmetrics._engine.statistic import Found, Statistic
from daskmetrics._groups.findings import GroupFindings
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._tables.counts import Whole
from daskmetrics._tables.deriving import derive
from daskmetrics._tables.group_tables import GroupTables
from daskmetrics._tables.layer_summaries import summarise_each
from daskmetrics._tables.layers import Layers
from daskmetrics._tables.statistics import BY_FOLD, COUNTS_WITH_IGNORED, OVERLAP, PAIRS, SUMMARY


def are_quick(statistics: Sequence[Statistic[Any]]) -> bool:
    """Whether they are computed for all layers at once, so that no group needs its own table."""
    return {*statistics} <= {PAIRS, OVERLAP}


@dataclass(frozen=True)
class Layered:
    scored: GroupTables
    statistics: Sequence[Statistic[Any]]
    rules: RowFilter
    wider: GroupTables | None = None
    """The tables with the ignored rows, if there are any and a statistic reads them."""

    def alone(self) -> GroupFindings:
        """The findings, if no row was left out. The tables then tell all."""
        layers = self.scored.by_group
        assert layers.split is not None
        whole, split = layers.counts.whole(), layers.split.unweighted()
        true, pred = map(among, (whole.true_labels, whole.pred_labels), self.rules.noise)
        n_noise = [
            total_by(split.rows, split.counts * is_noise[split.columns], split.shape[0])
            for is_noise in (true[whole.rows], pred[whole.columns])
        ]
        sizes = split.true_sizes()
        return GroupFindings(
            layers.labels.tolist(), sizes, np.zeros_like(sizes), np.array(n_noise), [self.by_layer]
        )

    def by_label(self, labels: Vocabulary) -> Iterator[tuple[int, Found]]:
        """The statistics of each group, with its place among some labels."""
        places = locate(self.scored.by_group.labels, labels)
        for layer, found in self.by_layer():
            yield places.item(layer), found
        if self.wider is not None:
            wider = self.wider.by_group
            all_places = locate(wider.labels, labels)
            for layer in np.flatnonzero(~np.isin(all_places, places)).tolist():
                yield all_places.item(layer), self._of_ignored_rows(wider, layer)

    def by_layer(self) -> Iterator[tuple[int, Found]]:
        layers = self.scored.by_group
        needs_table = self.scored.groups is not None or not are_quick(self.statistics)
        widened = locate(layers.labels, self.wider.by_group.labels) if self.wider else None
        for layer, pairs, overlap in summarise_each(layers):
            found: Found = {PAIRS.name: pairs, OVERLAP.name: overlap}
            if needs_table:
                table = wider = layer.table
                if self.wider is not None and widened is not None:
                    wider = self.wider.by_group.table(widened.item(layer.place))
                known: dict[Statistic[Any], Any] = {
                    PAIRS: pairs,
                    OVERLAP: overlap,
                    COUNTS_WITH_IGNORED: Whole(wider),
                    BY_FOLD: self.scored.folds(layer.place, table),
                }
                found = derive(table, self.statistics, self.rules, known).statistics
            found[SUMMARY.name] = layer
            yield layer.place, found

    def _of_ignored_rows(self, wider: Layers, layer: int) -> Found:
        table = wider.table(layer)
        statistics = [statistic for statistic in self.statistics if statistic.reads_ignored]
        known: dict[Statistic[Any], Any] = {COUNTS_WITH_IGNORED: Whole(table)}
        return derive(table.select(np.arange(0))[0], statistics, self.rules, known).statistics
