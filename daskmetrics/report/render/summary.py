"""The sentences that open a report or a comparison, and say what was found."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from daskmetrics._display import Section, counted, label, number, percent
from daskmetrics._geometry.silhouette.silhouettes import SILHOUETTE
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data import ranking
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.data.leads import difference
from daskmetrics.report.data.scores import Scores
from daskmetrics.report.render.listing_sections import at_fault

_NAMED = 3


def of_report(report: Scores) -> Section:
    sentences = [
        _scores(report),
        *_noise([report]),
        *_gates(report),
        *_worst_cluster(report),
        *_worst_group(report),
    ]
    return Section(remarks=sentences, is_summary=True)


def of_comparison(comparison: ComparedScores[Any]) -> Section:
    sentences = [
        *_winner(comparison),
        *_gates_of_each(comparison),
        *_shares(comparison),
        *_noise(comparison.values()),
    ]
    return Section(remarks=sentences, is_summary=True)


def _series(texts: Iterable[str]) -> str:
    *first, last = items = list(texts)
    if len(items) > _NAMED + 1:
        first, last = items[:_NAMED], f"{len(items) - _NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def _scores(report: Scores) -> str:
    """It names an external and an internal metric, if possible ones that chance cannot raise."""
    rows = f"{percent(report.scored_share)} of the" if report.n_dropped else "all"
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
    return f"On {rows} rows, {_series(scores)}."


def _noise(reports: Iterable[Scores]) -> Iterator[str]:
    counts = [report.n_noise for report in reports]
    found = []
    for side in ("labels_true", "labels_pred"):
        sizes = sorted(own.get(side, 0) for own in counts)
        if sizes and sizes[-1]:
            fewest = f"{sizes[0]:,} to " if sizes[0] < sizes[-1] else ""
            found.append(f"{fewest}{counted(sizes[-1], 'row')} of {side}")
    if found:
        yield (
            f"Taken for noise, and so in no cluster: {_series(found)}. "
            "To score such labels as clusters, pass noise=() (--noise none)."
        )


def _gates(report: Scores) -> Iterator[str]:
    if missed := [gate.condition for gate in report.gates if not gate.passed]:
        gates = counted(len(report.gates), "gate")
        yield f"It missed {len(missed):,} of {gates}: {_series(missed)}."
    elif report.gates:
        yield "It passed every gate."


def _worst_cluster(report: Scores) -> Iterator[str]:
    clusters = report._details.clusters
    if not clusters or not len(places := at_fault(clusters, 1)):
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
        lacking = [group for group, value in zip(labels, values, strict=True) if math.isnan(value)]
        if (n_scored := len(groups) - len(lacking)) > 1:
            score = f"{name} {number(values[worst])}"
            yield f"The worst of {n_scored:,} groups is {label(labels[worst])}: {score}."
        if lacking:
            names = _series(map(label, lacking))
            yield f"There is no {name} for {counted(len(lacking), 'group')}: {names}."


def _winner(comparison: ComparedScores[Any]) -> Iterator[str]:
    ranks = {name: own for name in comparison.ordered_by if (own := comparison._ranks(name))}
    if comparison._different_rows() and not ranking.on_same_rows(comparison):
        yield "No fair winner can be named, since the clusterings were scored on different rows."
        return
    weighs = ranking.weighs_batches(comparison.ordered_by)
    if ranking.differ_in_noise(comparison) and (
        ranking.has_batches(comparison)
        or all(DEFINITIONS[name].leaves_noise_out for name in comparison.ordered_by)
    ):
        yield (
            "No fair winner can be named, since the clusterings have different rows of noise, "
            "which scores that should decide leave out."
        )
        return
    if ranking.has_batches(comparison) and not weighs and len(comparison) > 1:
        yield "No winner is named, since no score speaks for the batches. Add bras_score."
        return
    if not ranks:
        yield "No clustering has a defined score to be ranked by."
        return
    rows = [
        row for row in comparison._rows() if any(row["clustering"] in r for r in ranks.values())
    ]
    winners = [row["clustering"] for row in rows if ranking.place(row) == ranking.place(rows[0])]
    best, basis = winners[0], "overall score" if weighs else "mean rank"
    basis = next(iter(ranks)) if len(ranks) == 1 else basis
    if len(winners) > 1:
        yield f"{_series(map(label, winners))} tie for best by {basis}."
    elif len(rows) == 1 < sum(any(_has(r, name) for name in ranks) for r in comparison.values()):
        yield f"No fair winner can be named: only {label(best)} was scored on all its rows."
    elif len(comparison) > 1:
        yield f"The best by {basis} is {label(best)}."
    if defined := [name for name in ranks if best in ranks[name]]:
        name = min(defined, key=lambda name: ranks[name][best])
        yield _margin(comparison, name, best, [key for key in ranks[name] if key != best], winners)
    if lost := [name for name in ranks if all(ranks[name].get(key) != 1 for key in winners)]:
        yield f"By {lost[0]}, the best is {label(next(iter(ranks[lost[0]])))}."


def _has(report: Scores, metric: str) -> bool:
    return metric in report and metric not in report.notes


def _margin(
    comparison: ComparedScores[Any],
    name: str,
    best: Any,
    rivals: Sequence[Any],
    winners: Sequence[Any],
) -> str:
    owner = f"For {label(best)}," if len(winners) > 1 else "Its"
    score = f"{owner} {name} is {number(comparison[best][name])}"
    if not rivals:
        return f"{score}."
    rival = comparison[rivals[0]]
    if comparison[best][name] == rival[name]:
        return f"{score}, as for {label(rivals[0])}."
    lead, verdict = comparison[best][name] - rival[name], ""
    is_ahead = (lead > 0) == (DEFINITIONS[name].better == "higher")
    with suppress(ValueError):  # no interval
        _, low, high = difference(comparison[best], rival, name)
        verdict = ", which is more than chance" if low * high > 0 else ", which may be chance"
    side = "ahead of" if is_ahead else "behind"
    return f"{score}, {number(abs(lead))} {side} {label(rivals[0])}{verdict}."


def _gates_of_each(comparison: ComparedScores[Any]) -> Iterator[str]:
    ranked = (row["clustering"] for row in comparison._rows())
    if missed := [label(name) for name in ranked if not comparison[name].passed]:
        some = f": {_series(missed)}" if len(missed) < len(comparison) else ""
        yield f"{len(missed):,} of {len(comparison):,} missed a gate{some}."
    elif any(report.gates for report in comparison.values()):
        yield "All passed every gate."


def _shares(comparison: ComparedScores[Any]) -> Iterator[str]:
    shares = sorted(report.scored_share for report in comparison.values())
    if shares and shares[0] < 1:
        span = " to ".join(dict.fromkeys(map(percent, (shares[0], shares[-1]))))
        yield f"The scores are of {span} of the rows."
    elif shares:
        yield "All rows were scored."
