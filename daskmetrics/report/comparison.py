"""The result of scoring several clusterings."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from statistics import fmean
from typing import Any, Self

from daskmetrics._display import Best, Displayed, Figure, Section, label, number
from daskmetrics._extras import require
from daskmetrics._files import redact
from daskmetrics.errors import InputError, UndefinedMetricError
from daskmetrics.metrics._catalogue import DEFINITIONS, describe_bounds, find
from daskmetrics.report import formats, page, plots, sections
from daskmetrics.report.model import Report

_PANEL_COLUMNS = 7


def public_name(name: Any) -> Any:
    """A clustering may be named by its URL, credentials and all."""
    return redact(name) if isinstance(name, str) else name


def _in_panels(heading: str, header: list[str], rows: list[list[str]]) -> Iterator[Section]:
    """Tables narrow enough for a page or a terminal, each led by the first column."""
    for start in range(1, len(header), _PANEL_COLUMNS):
        panel = [[row[0], *row[start : start + _PANEL_COLUMNS]] for row in (header, *rows)]
        yield Section(heading if start == 1 else "Continued", panel[0], panel[1:])


class Comparison(Displayed, Mapping[Any, Report]):
    """A report for each clustering, in the order given, and their ranks by each metric."""

    def __init__(self, reports: Mapping[Any, Report]) -> None:
        self._reports = {public_name(name): report for name, report in reports.items()}
        names = dict.fromkeys(name for report in reports.values() for name in report)
        # A later release's metric stays in its reports, but has no known direction to rank by.
        self._metrics = [name for name in names if name in DEFINITIONS]

    def __getitem__(self, name: Any) -> Report:
        return self._reports[public_name(name)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self._reports)

    def ranks(self, metric: str) -> dict[Any, int]:
        """From 1 for the best, in the metric's own direction. Degenerate scores get no rank."""
        definition = find(metric)
        if (name := definition.name) not in self._metrics:
            raise InputError(f"{name} was not computed. Pass one of: {', '.join(self._metrics)}.")
        sign = 1 if definition.better == "lower" else -1
        keys = {k: sign * r[name] for k, r in self.items() if name in r and name not in r.notes}
        ordered = sorted(keys.values())
        return {key: ordered.index(keys[key]) + 1 for key in sorted(keys, key=keys.__getitem__)}

    def best(self, metric: str) -> Any:
        """The name of the best clustering by `metric`, or of the first if several tie."""
        for name in self.ranks(metric):
            return name
        raise UndefinedMetricError(f"{metric} is undefined for every clustering. See their notes.")

    def _rows(self) -> list[dict[str, Any]]:
        """Best first, by mean rank."""
        ranks = [self.ranks(metric) for metric in self._metrics]
        rows = [
            {
                "clustering": key,
                "n_clusters": report.n_clusters,
                "mean_rank": fmean(rank.get(key, len(self)) for rank in ranks),
                **{name: report.get(name, math.nan) for name in self._metrics},
            }
            for key, report in self.items()
        ]
        return sorted(rows, key=lambda row: row["mean_rank"])

    def to_frame(self) -> Any:
        """A pandas frame with a row per clustering, best first, and a column per metric."""
        pandas = require("pandas", extra="tables", purpose="A frame")
        return pandas.DataFrame(self._rows()).set_index("clustering")

    def to_csv(self) -> str:
        rows = [row | {"clustering": str(row["clustering"])} for row in self._rows()]
        return formats.dump_csv([rows[0], *(row.values() for row in rows)])

    def to_json(self) -> str:
        """Strict JSON, with each clustering's name as text."""
        reports = {str(key): report._to_dict() for key, report in self.items()}
        ranks = {m: {str(k): rank for k, rank in self.ranks(m).items()} for m in self._metrics}
        content = {
            "format": "daskmetrics-comparison",
            "format_version": formats.FORMAT_VERSION,
            "scores": {key: report["scores"] for key, report in reports.items()},
            "ranks": ranks,
            "reports": reports,
        }
        return formats.dump_json(content, depth=3)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        reports = formats.load_json(text, "comparison")["reports"]
        return cls({key: Report._from_dict(saved) for key, saved in reports.items()})

    def plot(self, metric: str | None = None, *, ax: Any = None) -> Any:
        """A metric against the number of clusters, with the best marked, or a figure of them all.

        With `ax` and no `metric`, the first is drawn.
        """
        if metric is None and ax is None:
            return plots.lay_out([self._drawing(name) for name in self._metrics], (4.2, 3))
        return plots.draw(self._drawing(metric or self._metrics[0]), ax)

    def _drawing(self, metric: str) -> plots.Drawing:
        ranks, definition = self.ranks(metric), find(metric)
        points = [
            plots.Point(
                key,
                r.n_clusters,
                r[definition.name] if key in ranks else math.nan,
                ranks.get(key) == 1,
            )
            for key, r in self.items()
        ]
        return partial(plots.sweep, definition, points)

    def to_html(self) -> str:
        """A whole page, with plots and provenance, that loads nothing from the network."""
        title, parts = self._describe()
        origins = [sections.provenance(report) for report in self.values()]
        inputs = {row[1] + row[0]: row for origin in origins for row in origin[0].rows}
        provenance = [Section("Inputs", origins[0][0].header, list(inputs.values())), origins[0][1]]
        return page.render(title, parts, map(self._drawing, self._metrics), provenance, (4.2, 3))

    def _describe(self) -> tuple[str, list[Section]]:
        ranks, rows = {metric: self.ranks(metric) for metric in self._metrics}, []
        for row in self._rows():
            key, cells = row["clustering"], []
            for metric, rank in ranks.items():
                place = f"({rank[key]})" if key in rank else "(*)"
                cells.append(
                    (Best if rank.get(key) == 1 else Figure)(f"{number(row[metric])} {place}")
                )
            mean_rank = Figure(f"{row['mean_rank']:.1f}")
            rows.append([label(key, 32), number(row["n_clusters"]), mean_rank, *cells])
        metrics = [DEFINITIONS[name] for name in self._metrics]
        header = ["clustering", "clusters", "mean rank", *(metric.code for metric in metrics)]
        legend = [
            [m.code, m.name, describe_bounds(m), m.better, label(next(iter(ranks[m.name]), ""), 32)]
            for m in metrics
        ]
        return f"Comparison of {len(self):,} clusterings", [
            *_in_panels("Scores (and ranks), best first", header, rows),
            Section(remarks=list(self._remarks())),
            Section("Metrics", ["code", "metric", "range", "better", "best"], legend),
        ]

    def _remarks(self) -> Iterator[str]:
        for key, report in self.items():
            yield from (f"* {label(key)}: {name} is {note}." for name, note in report.notes.items())
            yield from (f"{label(key)}: {caution}" for caution in sections.cautions(report))
            yield from (f"{label(key)}: {remark}" for remark in sections.estimates(report))
