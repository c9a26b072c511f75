"""The checked arguments of one call, and the reports that follow from its findings."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.selection import Selection
from daskmetrics._files import Location
from daskmetrics._recipes.compute import Findings, compute
from daskmetrics._recipes.means import GAPPED_MOMENTS, MOMENTS, UNIT_MOMENTS
from daskmetrics._recipes.sampled_truth import SAMPLED_TRUTH
from daskmetrics._recipes.silhouettes import SILHOUETTES
from daskmetrics._recipes.statistic import Options, Statistic
from daskmetrics._recipes.tables import CELLS, SHARDS
from daskmetrics._sources.filtering import RowFilter
from daskmetrics._sources.inputs import FEATURES, TRUE, Inputs
from daskmetrics._stats.degenerate import Unavailable
from daskmetrics._stats.distances import Distance
from daskmetrics._stats.table import Table
from daskmetrics._version import __version__
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError
from daskmetrics.metrics import sampled as estimators
from daskmetrics.report.details import Details
from daskmetrics.report.model import Report


@dataclass(frozen=True)
class Evaluation:
    inputs: Inputs
    selection: Selection
    options: Options

    @classmethod
    def open(cls, clusterings: Mapping[str, Any], given: Arguments) -> Self:
        if any(labels is None for labels in clusterings.values()):
            raise InputError("Pass the clustering to score as labels_pred.")
        has_truth, has_features = given.labels_true is not None, given.X is not None
        distance = Distance.parse(given.distance, given.distance_options or {})
        options = Options.parse(distance, given.sample_size, given.random_state, given.tolerance)
        if (sampled := given.truth_sample is not None) and not has_truth:
            raise InputError("truth_sample describes labels_true. Pass those too.")
        selection = Selection.parse(
            given.metrics, given.options, has_truth, has_features, distance, sampled
        )
        if options.is_random and SILHOUETTES not in selection.statistics:
            unused = "tolerance" if options.tolerance else "sample_size"
            warn(f"{unused} applies only to silhouettes, and none is asked for. Scores are exact.")
        row_filter = RowFilter.parse(
            given.missing, given.ignore_true, given.ignore_pred, given.truth_sample
        )
        if row_filter.ignore_true and not has_truth:
            raise InputError("ignore_true needs labels_true. For clusters, use ignore_pred.")
        data = {TRUE: given.labels_true, **clusterings, FEATURES: given.X}
        inputs = Inputs.open(
            {k: v for k, v in data.items() if v is not None},
            row_filter,
            given.storage_options,
            given.on,
            given.unmatched,
        )
        if not math.prod(inputs.shape):
            raise InputError("The labels are empty. Pass a label per row.")
        if all(metric.external for metric in selection.metrics):
            inputs = inputs.only(key for key in inputs.sources if key != FEATURES)
        return cls(inputs, selection, options)

    def run(self, given: Arguments) -> dict[str, Report]:
        return {key: self.report(key, findings) for key, findings in self.find(given).items()}

    def find(self, given: Arguments, *more: Statistic[Any]) -> dict[str, Findings]:
        path, gaps = given.checkpoint, given.allow_absent
        gaps = [gaps] if isinstance(gaps, str) else gaps
        if not isinstance(gaps, Collection) or not set(gaps) <= {TRUE, "labels_pred", FEATURES}:
            raise InputError(f"allow_absent is {gaps!r}. Name labels_true, labels_pred or X.")
        found = compute(
            self.inputs,
            [*self.selection.statistics, *more],
            self.options,
            checkpoint=None if path is None else Location.parse(path, given.storage_options),
            strict=given.strict,
            allow_absent=gaps,
            progress=given.progress,
        )
        if not any(findings.n_rows for findings in found.values()):
            n_dropped = max(findings.n_dropped for findings in found.values())
            raise InputError(
                f"No rows are left to score; {n_dropped:,} were left out. "
                "Check the labels, and missing, ignore_true and ignore_pred."
            )
        return found

    def report(self, key: str, findings: Findings) -> Report:
        if not findings.n_rows:  # as in a sweep, where one setting makes every row noise
            nothing = Unavailable("every row was left out")
            findings = replace(findings, statistics=dict.fromkeys(findings.statistics, nothing))
        cells, silhouettes = findings.get(CELLS), findings.get(SILHOUETTES)
        moments = findings.get(MOMENTS) or findings.get(GAPPED_MOMENTS)
        table = cells if isinstance(cells, Table) else None
        scores: dict[str, float] = {}
        notes: dict[str, str] = {}
        for metric in self.selection.metrics:
            binary = table is not None and table.shape == (2, 2)
            if metric.name == "phi_coefficient" and self.selection.everything and not binary:
                continue
            value, note = metric.score(findings, **self.selection.options.get(metric.name, {}))
            scores[metric.name] = math.nan if value is None else value
            notes |= {metric.name: note} if note else {}
        intervals, pairs_computed, row_error = {}, None, None
        if silhouettes:
            profile, verdict = silhouettes.profile, silhouettes.verdict
            asked = profile.histogram.n * findings.n_rows
            pairs_computed = (profile.n_distances + verdict.n_distances) / asked
            if self.options.is_random:
                intervals["silhouette_score"] = silhouettes.interval()
            if self.options.tolerance:
                intervals["silhouette_w_index"] = silhouettes.interval_of_clusters()
                row_error = verdict.row_error
        if sample := findings.get(SAMPLED_TRUTH):
            for name in (
                name for name in scores if name in estimators.ESTIMATORS and name not in notes
            ):
                options = self.selection.options.get(name, {})
                intervals[name] = estimators.interval(sample, name, **options)
        timings: dict[str, float] = {}
        for stage, seconds in findings.timings:
            timings[stage] = timings.get(stage, 0.0) + seconds
        return Report(
            _scores=scores,
            notes=notes,
            intervals={name: ends for name, ends in intervals.items() if name in scores},
            row_error=row_error,
            n_rows=findings.n_rows,
            n_dropped=findings.n_dropped,
            n_unmatched={key.partition("[")[0]: n for key, n in findings.n_unmatched.items()},
            n_labelled=sample.table.n if sample else None,
            n_clusters=_count_clusters(findings),
            absent_chunks=findings.absent,
            pairs_computed=pairs_computed,
            inputs=self._describe_inputs(key),
            options=self._describe_options(key),
            seed=findings.seed,
            timings=timings,
            package_version=__version__,
            created=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            _make_details=partial(
                Details.of,
                table or sample or findings.get(SHARDS),
                moments,
                silhouettes,
                *map(self._order, (TRUE, key)),
            ),
        )

    def _order(self, key: str) -> Sequence[Any]:
        source = self.inputs.sources.get(key)
        return source.categories() if source and source.categories else ()

    def _describe_inputs(self, clustering: str) -> dict[str, Any]:
        return {
            "labels_pred" if key == clustering else key: {
                "name": None if source.name == key else source.name,
                "shape": list(source.shape),
                "dtype": str(source.dtype),
            }
            for key, source in self.inputs.sources.items()
            if key in (TRUE, clustering, FEATURES)
        }

    def _describe_options(self, clustering: str) -> dict[str, Any]:
        row_filter, join = self.inputs.row_filter, self.inputs.join
        join = join and join.only(k for k in join.ids if k in (TRUE, clustering, FEATURES))
        options = {
            "metrics": [metric.name for metric in self.selection.metrics],
            "options": self.selection.options,
            "distance": self.options.distance.name,
            "distance_options": {k: repr(v) for k, v in self.options.distance.options.items()},
            "sample_size": self.options.sample_size,
            "tolerance": self.options.tolerance,
            "on": join and {key.partition("[")[0]: ids.name for key, ids in join.ids.items()},
            "unmatched": join and join.unmatched,
            "truth_sample": row_filter.truth_sample,
            "missing": "drop" if row_filter.drop_missing else "raise",
            "ignore_true": sorted(set(map(str, row_filter.ignore_true))),
            "ignore_pred": sorted(set(map(str, row_filter.ignore_pred))),
        }
        plain: dict[str, Any] = json.loads(json.dumps(options, default=str), parse_constant=str)
        return plain


def _count_clusters(findings: Findings) -> int:
    if isinstance(table := findings.get(CELLS), Table):
        return table.shape[1]
    if sample := findings.get(SAMPLED_TRUTH):
        return sample.n_clusters
    if moments := findings.get(MOMENTS) or findings.get(UNIT_MOMENTS):
        return moments.k
    if shards := findings.get(SHARDS):
        return shards[1].side.k
    silhouettes = findings.get(SILHOUETTES)
    return len(silhouettes.labels) if silhouettes else 0
