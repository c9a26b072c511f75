"""The sentences that open a report, and say what was found."""

import math
from collections.abc import Iterable, Iterator

from daskmetrics._core.schema import FEATURES, TRUE
from daskmetrics._display import Caution, Section, counted, label, number, percent
from daskmetrics._geometry.silhouette.silhouettes import SILHOUETTE
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data.gates import Gate
from daskmetrics.report.data.misses import misses_of
from daskmetrics.report.data.scores import Scores
from daskmetrics.report.render import past
from daskmetrics.report.render.listing_sections import at_fault

_SCALED = "gower", "mahalanobis", "seuclidean", "haversine"
"""The distances that give each column a scale of their own."""
_NAMED, _LOOKED_AT = 3, 1000
_ASK_FOR_OBJECTS = (
    "To count missed and invented objects, with 0 as the background, ask for object_f1_score."
)


def title(report: Scores) -> str:
    """A failure comes first, since a browser's tab shows only the start."""
    return _size(report) if report.passed else failure_in_brief(report)


def failure_in_brief(report: Scores, whose: str = "") -> str:
    miss, *others = misses_of(report)
    where = f" in {series(label(group) for group, _ in miss.groups)}" if miss.groups else ""
    if (gate := miss.worst).value is None or not miss.is_past_limit:
        what = f"{gate.condition}, since {gate.reason}"
    elif gate.change:
        way = "up" if gate.change > 0 else "down"
        what = f"{gate.metric} is {number(gate.value)}, {way} {number(abs(gate.change))}"
    else:
        what = f"{gate.metric} is {number(gate.value)}, against {_limit(gate)}"
    more = f", and {counted(len(others), 'more gate')}" if others else ""
    return f"Failed{whose}{where}: {what}{more}"


def _size(report: Scores) -> str:
    things = "predicted object" if report.object_counts else "cluster"
    return f"Scores of {counted(report.n_rows, 'row')} in {counted(report.n_clusters, things)}"


def of_report(report: Scores) -> Section:
    sentences = [
        *([] if report.passed else [failure(report)]),
        *_objects(report),
        _scores(report),
        *dominant_feature(report),
        *noise([report]),
        *_gates(report),
        *past.baseline(report),
        *_worst_cluster(report),
        *_worst_group(report),
        *[_ASK_FOR_OBJECTS] * _lacks_objects(report),
    ]
    return Section(remarks=sentences, is_summary=True)


def _limit(gate: Gate) -> str:
    assert gate.threshold is not None
    is_count = isinstance(gate.value, int) and not gate.threshold % 1
    return number(int(gate.threshold) if is_count else gate.threshold)


def failure(report: Scores, whose: str = "") -> Caution:
    """Where the first gate was missed, and by how much."""
    gate = (miss := misses_of(report)[0]).worst
    if miss.groups:
        names = [label(group) for group, _ in miss.groups]
        whose += f" in {series(names)}"
        subject = f"in {names[0]}, " if len(names) > 1 else ""
    else:
        subject = ""
    if gate.value is None or gate.threshold is None or not miss.is_past_limit:
        return Caution(f"Failed{whose}: {subject}{gate.condition} is missed, since {gate.reason}.")
    text = f"Failed{whose}: {subject}{gate.metric} is {number(gate.value)}"
    if gate.baseline is not None:
        text += f", from a baseline of {number(gate.baseline)}"
    if not (gap := abs(gate.value - gate.threshold)):
        return Caution(f"{text}. That only equals the limit, which it has to pass.")
    by = number(int(gap) if isinstance(gate.value, int) and not gap % 1 else gap)
    return Caution(f"{text}. That misses the limit of {_limit(gate)} by {by}.")


def _objects(report: Scores) -> Iterator[str]:
    if counts := report.object_counts:
        true = counted(counts["objects"], "object")
        ious = (report._details.thresholds or {}).get("iou", ())
        at = f", at an IoU of {ious[0]:g}" if len(ious) > 1 else ""
        yield f"{counts['missed']:,} of {true} missed, {counts['invented']:,} invented{at}."


def _lacks_objects(report: Scores) -> bool:
    """Whether images were scored as plain labels, among which a background is one more cluster."""
    shape = report.inputs.get(TRUE, {}).get("shape") or ()
    is_image = len(shape) > 1 or bool(report.options.get("labels_restart"))
    return is_image and not report._details.objects


def dominant_feature(report: Scores, whose: str = "") -> Iterator[Caution]:
    if (
        FEATURES in report.inputs
        and (found := report._details.dominant)
        and report.options["distance"] not in _SCALED
        and not report.options.get("standardize")
    ):
        name, share = found
        which = f"Column {name:,} of X" if isinstance(name, int) else f"The column {label(name)}"
        yield Caution(
            f"{which} holds {min(share, 0.9999):.2%} of the variance{whose}, so the scores see "
            "little else. If the columns have unlike units, pass standardize=True (--standardize)."
        )


def series(texts: Iterable[str]) -> str:
    *first, last = items = list(texts)
    if len(items) > _NAMED + 1:
        first, last = items[:_NAMED], f"{len(items) - _NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def _scores(report: Scores) -> str:
    """It names an external and an internal metric, if possible ones that chance cannot raise."""
    rows = f"{percent(report.scored_share)} of the" if report.n_dropped else "all"
    rows += "" if report.passed else f" {report.n_rows + report.n_dropped:,}"  # the title lacks it
    defined = [DEFINITIONS[n] for n in report if n in DEFINITIONS and n not in report.notes]
    leading: dict[bool, str] = {}
    for metric in sorted(defined, key=lambda metric: not metric.chance_proof):
        leading.setdefault(metric.external, metric.name)
    if not leading:
        return f"On {rows} rows, no score is defined."
    scores = []
    for name in leading.values():
        low, high = report.intervals.get(name, (0, 0))
        interval = f" (95% interval {number(low)} to {number(high)})" if low < high else ""
        scores.append(f"{name} is {number(report[name])}{interval}")
    return f"On {rows} rows, {series(scores)}."


def noise(reports: Iterable[Scores]) -> Iterator[str]:
    counts = [report.n_noise for report in reports]
    found = []
    for side in ("labels_true", "labels_pred"):
        sizes = sorted(own.get(side, 0) for own in counts)
        if sizes and sizes[-1]:
            fewest = f"{sizes[0]:,} to " if sizes[0] < sizes[-1] else ""
            found.append(f"{fewest}{counted(sizes[-1], 'row')} of {side}")
    if found:
        yield (
            f"Taken for noise, and so in no cluster: {series(found)}. "
            "To score such labels as clusters, pass noise=() (--noise none)."
        )


def _gates(report: Scores) -> Iterator[str]:
    if missed := [gate.condition for gate in report.gates if not gate.passed]:
        gates = counted(len(report.gates), "gate")
        yield f"It missed {len(missed):,} of {gates}: {series(missed)}."
    elif report.gates:
        yield "It passed every gate."


def _worst_cluster(report: Scores) -> Iterator[str]:
    clusters = report._details.clusters
    if not clusters:
        return
    places = at_fault(clusters, _LOOKED_AT)
    if _lacks_objects(report):
        places = places[[str(own).split("/")[-1] != "0" for own in clusters.labels[places]]]
    if not len(places := places[:1]):
        return
    worst = {name: values[0] for name, values in clusters.rows(places).items()}
    opening = f"The worst cluster is {label(worst['cluster'])}"
    if worst.get("second_class") is not None:
        yield (
            f"{opening}: {percent(worst['purity'])} of it is the class "
            f"{label(worst['best_class'])}, and {percent(worst['second_share'])} is "
            f"{label(worst['second_class'])}."
        )
    elif worst.get(SILHOUETTE.name) is not None and not clusters.too_few_sampled[places[0]]:
        yield f"{opening}, with a silhouette of {number(worst[SILHOUETTE.name])}."


def _worst_group(report: Scores) -> Iterator[str]:
    if len(groups := report.groups) > 1 and groups._metrics:
        worst = groups._worst_first(name := groups._leading)[0]
        labels, values = groups._columns.labels, groups._columns.scores[name].tolist()
        is_told = not groups._columns.report(worst).passed  # by the first sentence
        lacking = [group for group, value in zip(labels, values, strict=True) if math.isnan(value)]
        if (n_scored := len(groups) - len(lacking)) > 1 and not is_told:
            score = f"{name} {number(values[worst])}"
            yield f"The worst of {n_scored:,} groups is {label(labels[worst])}: {score}."
        if lacking:
            names = series(map(label, lacking))
            yield f"There is no {name} for {counted(len(lacking), 'group')}: {names}."
