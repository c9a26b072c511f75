"""The tables in which a comparison is read."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from daskmetrics._display import (
    MISSED,
    Caution,
    Figure,
    Name,
    Section,
    change,
    counted,
    label,
    number,
    percent,
    without_shared,
)
from daskmetrics.metrics._catalogue import DEFINITIONS, describe_bounds
from daskmetrics.report.data import ranking
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.data.leads import difference
from daskmetrics.report.data.misses import misses_of
from daskmetrics.report.render import comparison_summary, sections
from daskmetrics.report.render.listing_sections import metric_meanings
from daskmetrics.report.render.summary import failure_in_brief, series

_OF_SCORES = {
    "change": "That of the first score, since the baseline.",
    "baseline": "Its earlier value.",
    "clusters": "How many it has.",
    "scored": "The share of the rows that were not left out.",
    "noise": "The share of its rows that are in no cluster.",
    "overall": "0.6 × the scores for the labels + 0.4 × those for the batches, from 0 to 1.",
    "mean rank": "From 1 for the best. Each score has its own rank in brackets.",
}
_OF_LEADS = {
    "by": "The leader's score less the next.",
    "95% interval": "Of that difference, on the same rows.",
    "clear": "Whether the interval excludes 0.",
}


def briefly_named(comparison: ComparedScores[Any]) -> tuple[ComparedScores[Any], str | None]:
    """Long paths are shown by what differs. With them comes what they share."""
    short, shared = without_shared(list(map(str, comparison)))
    if shared is None or len(set(short.values())) < len(comparison):
        return comparison, None
    full_names = {short[str(key)]: key for key in comparison}
    shown = ComparedScores({name: comparison[key] for name, key in full_names.items()})
    shown._verdict = replace(shown._verdict, full_names=full_names)
    return shown, shared


def title(comparison: ComparedScores[Any]) -> str:
    if failed := [key for key in comparison._verdict.order if not comparison[key].passed]:
        first = failure_in_brief(comparison[failed[0]], f" for {label(failed[0])}")
        return first + (f". Also for {series(map(label, failed[1:]))}" if failed[1:] else "")
    return f"Comparison of {counted(len(comparison), 'clustering')}"


def scores(comparison: ComparedScores[Any], shared: str | None) -> list[Section]:
    remarks: list[str] = [Caution(f"Warning: {caution}") for caution in _cautions(comparison)]
    remarks += [f"Each name stands for {label(shared)}"] if shared else []
    return [
        comparison_summary.of(comparison),
        Section(remarks=remarks),
        _scores(comparison),
        *sections.gates(comparison),
        *_leads(comparison),
    ]


def tables(comparison: ComparedScores[Any], most_groups: int) -> list[Section]:
    legend = [
        [
            name,
            describe_bounds(DEFINITIONS[name]),
            DEFINITIONS[name].better,
            _best(comparison, name),
        ]
        for name in comparison._metrics
    ]
    return [
        *_groups(comparison, most_groups),
        Section("Metrics", ["metric", "range", "better", "leads"], legend),
    ]


def _cautions(comparison: ComparedScores[Any]) -> Iterator[str]:
    yield from comparison._different_rows()
    for name in comparison._metrics:
        caution = DEFINITIONS[name].offers.caution
        if caution and (text := caution([report.get(name, 0) for report in comparison.values()])):
            yield text


def _best(comparison: ComparedScores[Any], metric: str) -> str:
    if len(best := comparison._verdict.leaders(metric)) > 1:
        return f"{len(best):,} tie"
    return Name.of(best[0]) if best else ""


def _scores(comparison: ComparedScores[Any]) -> Section:
    """The deciding metrics come first, so that a narrow screen shows one."""
    metrics = list(dict.fromkeys([*comparison.ordered_by, *comparison._metrics]))
    verdict = comparison._verdict
    ranks, rows = {metric: verdict.ranks(metric) for metric in metrics}, []
    partly = any(report.n_dropped for report in comparison.values())
    has_noise = any(report.n_noise.get("labels_pred") for report in comparison.values())
    weighs = verdict.weighs_batches
    earlier = {
        key: report._past.scores[name]
        for key, report in comparison.items()
        for name in metrics[:1]
        if report._past and name in report._past.scores
    }
    for row in comparison._rows():
        key = row["clustering"]
        cells = [
            number(row[name]).marked(f" ({rank.get(key, '*')})", key in verdict.leaders(name))
            for name, rank in ranks.items()
        ]
        order = number(row["overall"]) if weighs else Figure(f"{row['mean_rank']:.1f}")
        facts = [order if key in verdict.rivals else Figure("unranked"), number(row["n_clusters"])]
        if has_noise:
            facts.append(
                percent(
                    comparison[key].n_noise.get("labels_pred", 0) / max(1, comparison[key].n_rows)
                )
            )
        if partly:
            facts.append(percent(row["scored_share"]))
        if earlier:
            moved = row[metrics[0]] - earlier.get(key, math.nan)
            facts[:0] = (
                [change(moved), number(earlier[key])] if math.isfinite(moved) else [Figure()] * 2
            )
        rows.append([Name.of(key), *cells[:1], *facts, *cells[1:]])
    names = [*["change", "baseline"] * bool(earlier), "overall" if weighs else "mean rank"]
    names.append("clusters")
    if has_noise:
        names.append("noise")
    if partly:
        names.append("scored")
    return Section(
        "Scores (and ranks)" + ", best first" * bool(verdict.winners),
        ["clustering", *metrics[:1], *names, *metrics[1:]],
        rows,
        list(_remarks(comparison)),
        len(rows),
        {name: _OF_SCORES[name] for name in names} | metric_meanings(metrics),
    )


def _leads(comparison: ComparedScores[Any]) -> Iterator[Section]:
    rows = []
    for name in comparison.ordered_by:
        with suppress(ValueError):  # no interval, or no runner-up
            best, second, *_ = comparison._verdict.ranks(name)
            lead, low, high = difference(comparison[best], comparison[second], name)
            ends = Figure(f"{number(low)} to {number(high)}")
            verdict = "yes" if low * high > 0 else "no"
            rows.append([name, Name.of(best), Name.of(second), number(lead), ends, verdict])
    header = ["metric", "leads", "next", *_OF_LEADS]
    if rows:
        yield Section("Leads", header, rows, meanings=_OF_LEADS)


def _groups(comparison: ComparedScores[Any], most: int) -> Iterator[Section]:
    """Those that missed a gate come first. The others are worst first for the best clustering,
    which is where another might serve better.
    """
    if not comparison.groups or not comparison._metrics:
        return
    keys = comparison._verdict.order
    missed = [own for key in keys for miss in misses_of(comparison[key]) for own in miss.groups]
    gated = (gate.metric for _, gate in missed if gate.metric in comparison._metrics)
    name, of_best = next(gated, comparison.ordered_by[0]), comparison[keys[0]].groups
    worst = (of_best._columns.labels[place] for place in of_best._worst_first(name))
    groups = dict.fromkeys([*(group for group, _ in missed), *worst, *comparison.groups])
    rows = []
    for group in islice(groups, most):
        own = comparison.groups[group]
        leaders = own._verdict.leaders(name)
        cells = (
            number(own[key][name]).marked("" if own[key].passed else f" {MISSED}", key in leaders)
            if key in own and name in own[key]
            else ""
            for key in keys
        )
        rows.append([Name.of(group), *cells])
    order = "Those that missed a gate come first. Then the" if missed else "The"
    remark = f"Each figure is the group's {name}. {order} order is that of {label(keys[0])}."
    header = ["group", *map(Name.of, keys)]
    yield Section("Groups, worst first", header, rows, [remark], len(groups))


def _remarks(comparison: ComparedScores[Any]) -> Iterator[str]:
    verdict, deciding = comparison._verdict, ", ".join(comparison.ordered_by)
    if verdict.weighs_batches:
        yield f"The overall score is of {deciding}, each scaled by its range."
    elif deciding and not DEFINITIONS[verdict.ordered_by[0]].chance_proof:
        yield f"The mean rank is by {deciding}, which may reward many clusters or few."
    else:
        yield f"The mean rank is by {deciding}."
    partial = [name for name in comparison._metrics if DEFINITIONS[name].leaves_noise_out]
    if partial and ranking.differ_in_noise(verdict.rivals):
        yield (
            f"* Noise is left out of {', '.join(partial)}, so only clusterings with the same "
            "noise rank there."
        )
    yield from dict.fromkeys(
        text for report in comparison.values() for text in sections.conventions(report.options)
    )
    owners: dict[tuple[str, str], list[str]] = {}
    for key, report in comparison.items():
        marked = [("* ", remark) for remark in sections.degenerate(report)]
        plain = [("", text) for text in (*sections.cautions(report), *sections.estimates(report))]
        for remark in (*marked, *plain):
            owners.setdefault(remark, []).append(label(key))
    for (mark, text), names in owners.items():
        for name in ["Each"] if len(names) == len(comparison) > 2 else names:
            yield f"{mark}{name}: {text}"
