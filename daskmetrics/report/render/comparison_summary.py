"""The sentences that open a comparison. They put its verdict into words."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from daskmetrics._display import Caution, Section, label, number, percent
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.data.leads import difference
from daskmetrics.report.data.verdict import Doubt, Obstacle, Verdict
from daskmetrics.report.render import past, summary
from daskmetrics.report.render.summary import series

_OBSTACLES: dict[Obstacle, str] = {
    "different rows": "No fair winner can be named, since the clusterings were scored on "
    "different rows.",
    "different noise": "No fair winner can be named, since the clusterings have different rows of "
    "noise, which scores that should decide leave out.",
    "no score of batches": "No winner is named, since no score speaks for the batches. "
    "Add bras_score.",
    "no score": "No clustering has a defined score to be ranked by.",
    "no truth": "Without a truth, no score can name the best clustering.",
}


def of(comparison: ComparedScores[Any]) -> Section:
    verdict = comparison._verdict
    failures = [(key, comparison[key]) for key in verdict.order if not comparison[key].passed]
    first = [report for _, report in failures[:1]] or [comparison[k] for k in verdict.order[:1]]
    sentences = [
        *(summary.failure(report, f" for {label(key)}") for key, report in failures[:1]),
        *_gates(comparison),
        *_winner(verdict),
        *(Caution(_doubt(doubt)) for doubt in verdict.doubts),
        *_dominant_feature(comparison),
        *(text for report in first for text in past.baseline(report)),
        *_shares(comparison),
        *summary.noise(comparison.values()),
    ]
    return Section(remarks=sentences, is_summary=True)


def _winner(verdict: Verdict) -> Iterator[str]:
    if verdict.obstacle and (verdict.obstacle != "no truth" or len(verdict.rivals) > 1):
        yield _OBSTACLES[verdict.obstacle]
    if len(verdict.rivals) == 1 < len(verdict.reports):
        yield f"Only {label(verdict.order[0])} is ranked: the others were scored on fewer rows."
    elif verdict.obstacle == "no truth":
        for leaders, metrics in verdict.leads.items() if len(verdict.rivals) > 1 else ():
            verb = "leads" if len(leaders) == 1 else "lead"
            yield f"{series(map(label, leaders))} {verb} by {series(metrics)}."
    elif len(verdict.winners) > 1:
        yield f"{series(map(label, verdict.winners))} tie for best by {verdict.basis}."
    elif verdict.winners and len(verdict.reports) > 1:
        yield f"The best by {verdict.basis} is {label(verdict.winners[0])}."
    if not verdict.winners:
        return
    best, ranked = verdict.winners[0], list(filter(verdict.ranks, verdict.ordered_by))
    defined = [name for name in ranked if best in verdict.ranks(name)]
    yield _margin(verdict, min(defined, key=lambda name: verdict.ranks(name)[best]))
    if lost := [name for name in ranked if not set(verdict.leaders(name)) & set(verdict.winners)]:
        yield f"By {lost[0]}, {label(verdict.leaders(lost[0])[0])} leads."


def _margin(verdict: Verdict, name: str) -> str:
    best, *tied = verdict.winners
    own, rivals = verdict.reports[best], [key for key in verdict.ranks(name) if key != best]
    score = f"{f'For {label(best)},' if tied else 'Its'} {name} is {number(own[name])}"
    if not rivals:
        return f"{score}."
    if not (lead := own[name] - (rival := verdict.reports[rivals[0]])[name]):
        return f"{score}, as for {label(rivals[0])}."
    side, chance = (
        "ahead of" if (lead > 0) == (DEFINITIONS[name].better == "higher") else "behind",
        "",
    )
    with suppress(ValueError):  # no interval
        _, low, high = difference(own, rival, name)
        chance = ", which is more than chance" if low * high > 0 else ", which may be chance"
    return f"{score}, {number(abs(lead))} {side} {label(rivals[0])}{chance}."


def _doubt(doubt: Doubt) -> str:
    name, figure = label(doubt.clustering), doubt.figure or 0.0
    return {
        "disagreement": "The metrics disagree. Look at the clusters of each leader.",
        "least of sweep": f"{name} is at the edge of the sweep. A lower setting may score higher, "
        "or the data may have no such clusters.",
        "greatest of sweep": f"{name} is at the edge of the sweep. A higher setting may score "
        "higher still, or the metric may just favour that end.",
        "singletons": f"In {name}, {percent(figure)} of the rows share a cluster with no other.",
        "flat": f"The curve is flat: by {doubt.metric}, {name} is only {number(figure)} ahead of "
        "the sweep's median. The data may have no distinct clusters.",
    }[doubt.kind]


def _dominant_feature(comparison: ComparedScores[Any]) -> Iterator[Caution]:
    """Each clustering may have features of its own."""
    keys = [
        key for key in comparison._verdict.order if any(summary.dominant_feature(comparison[key]))
    ]
    for key in keys[:1]:
        whose = f" for {label(key)}" if len(keys) < len(comparison) else ""
        yield from summary.dominant_feature(comparison[key], whose)


def _gates(comparison: ComparedScores[Any]) -> Iterator[str]:
    if missed := [label(key) for key in comparison._verdict.order if not comparison[key].passed]:
        some = f": {series(missed)}" if len(missed) < len(comparison) else ""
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
