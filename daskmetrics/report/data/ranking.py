"""Which clusterings a metric can rank, and which metrics decide their order."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from daskmetrics._core.schema import BATCH, PRED
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data.scores import Scores

Reports = Mapping[Any, Scores]
SCORE_ALL_ROWS = (
    "List labels of noise in noise, not in ignore_pred, and pass 'singleton' for missing and "
    "unmatched."
)
_WEIGHT_OF_BATCHES = 0.4  # as in Luecken et al. (2022)


def same_rows(first: Scores, second: Scores) -> bool:
    """Reports of separate calls have no digest, and only their counts tell."""
    digests = {first._rows, second._rows} - {None}
    return first.n_rows == second.n_rows and len(digests) <= 1


def _same_noise(first: Scores, second: Scores) -> bool:
    return _n_noise(first) == _n_noise(second) and first._noise_rows == second._noise_rows


def _n_noise(report: Scores) -> int:
    return report.n_noise.get(PRED, 0)


def _fullest(
    reports: Reports,
    n_left_out: Callable[[Scores], int],
    same: Callable[[Scores, Scores], bool],
) -> Reports:
    """Picks the reports that leave out the fewest rows, and the same ones.

    A report that no other one agrees with is picked only if it is the only one, or leaves out none.
    """
    if not reports:
        return reports
    fullest = min(reports.values(), key=n_left_out)
    alike = {key: report for key, report in reports.items() if same(report, fullest)}
    return alike if len(alike) > 1 or len(reports) == 1 or not n_left_out(fullest) else {}


def on_same_rows(reports: Reports) -> Reports:
    """Leaving out hard rows raises a score, so only those of the same rows compare."""
    scored = {key: report for key, report in reports.items() if report.n_rows}
    if not scored:  # objects are scored even where every row is ignored
        return reports
    most = max(report.n_rows + report.n_dropped for report in scored.values())
    return _fullest(scored, lambda report: most - report.n_rows, same_rows)


def with_same_noise(reports: Reports) -> Reports:
    """One alone would be called the best, however poor, only because it has no noise."""
    alike = _fullest(reports, _n_noise, _same_noise)
    return alike if len(alike) > 1 or len(reports) == 1 else {}


def differ_in_noise(rivals: Reports) -> bool:
    return len(with_same_noise(rivals)) < len(rivals)


def ranks(rivals: Reports, metric: str) -> dict[Any, int]:
    """Best first. The reports are of the same rows."""
    rivals = with_same_noise(rivals) if DEFINITIONS[metric].leaves_noise_out else rivals
    sign = 1 if DEFINITIONS[metric].better == "lower" else -1
    keys = {k: sign * r[metric] for k, r in rivals.items() if metric in r and metric not in r.notes}
    ordered = sorted(keys.values())
    return {key: ordered.index(keys[key]) + 1 for key in sorted(keys, key=keys.__getitem__)}


def has_batches(reports: Reports) -> bool:
    return any(BATCH in report.inputs for report in reports.values())


def judges_batches(metric: str) -> bool:
    return DEFINITIONS[metric].offers.votes == "batches"


def deciding(reports: Reports, metrics: Sequence[str]) -> list[str]:
    if differ_in_noise(reports):
        return _proof_to_chance(
            [name for name in metrics if not DEFINITIONS[name].leaves_noise_out] or metrics
        )
    if not has_batches(reports):
        return _proof_to_chance(metrics)
    votes = {name: DEFINITIONS[name].offers.votes for name in metrics if _is_bounded(name)}
    if len({report.n_clusters for report in reports.values()}) > 1:  # then chance may reward those
        votes |= {name: "unless others do" for name in votes if votes[name] == "labels"}
    usual = _proof_to_chance([name for name in votes if votes[name] == "unless others do"])
    named = [name for side in ("labels", "batches") for name in votes if votes[name] == side]
    return usual + named or _proof_to_chance(metrics)


def _proof_to_chance(metrics: Sequence[str]) -> list[str]:
    fair = [name for name in metrics if DEFINITIONS[name].chance_proof]
    return fair or [name for name in metrics if DEFINITIONS[name].offers.twin not in metrics]


def _is_bounded(metric: str) -> bool:
    low, high = DEFINITIONS[metric].bounds
    return high - low < float("inf")


def overall(report: Scores, voters: Sequence[str]) -> float:
    """The weighted mean of the scores for the labels and those for the batches, from 0 to 1."""
    of_batches = fmean(_scaled(report, name) for name in voters if judges_batches(name))
    of_labels = [_scaled(report, name) for name in voters if not judges_batches(name)]
    if not of_labels:
        return of_batches
    return (1 - _WEIGHT_OF_BATCHES) * fmean(of_labels) + _WEIGHT_OF_BATCHES * of_batches


def _scaled(report: Scores, metric: str) -> float:
    """An undefined score is the worst."""
    if metric not in report or metric in report.notes:
        return 0.0
    low, high = DEFINITIONS[metric].bounds
    share = (report[metric] - low) / (high - low)
    return share if DEFINITIONS[metric].better == "higher" else 1 - share
