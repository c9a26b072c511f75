"""Refusing a baseline whose score was computed under other rules than this run's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from daskmetrics._core.labels import Labels, vocabulary
from daskmetrics._rows.filtering import RowFilter
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data.counts import COUNTS
from daskmetrics.report.data.deciding import OF_LABELS, deciding
from daskmetrics.report.data.listing import Listing
from daskmetrics.report.report import Report

CURE = "Compute the baseline again with the arguments of this run."
_WITHOUT_NOISE = "n_rows", "scored_share"


def check_same_options(metric: str, baseline: Report, options: Mapping[str, Any]) -> None:
    """It is checked before the work. `options` are those that the report will state."""
    old, new = deciding(metric, baseline.options), deciding(metric, options)
    redefinition = None if metric in COUNTS else DEFINITIONS[metric].offers.redefinition
    if redefinition and "noise" not in baseline.options and (change := redefinition(old)):
        raise InputError(f"The baseline's {metric} is from a release in which {change}. {CURE}")
    if changed := [f"{k}={old[k]!r}, not {new[k]!r}" for k in new if old[k] != new[k]]:
        raise InputError(f"The baseline's {metric} was computed with {'; '.join(changed)}. {CURE}")
    if metric in _WITHOUT_NOISE or (rule := options["noise"]) == baseline.options.get("noise"):
        return
    lists = {name: options[name] for name in OF_LABELS}
    rules = RowFilter.parse(options["missing"], noise=rule, **lists)
    for side, listing in _listings(metric, baseline).items():
        if baseline.n_noise.get(side) or _would_be_noise(rules, listing, side == "labels_true"):
            raise _other_noise(metric, side)


def check_same_noise(metric: str, baseline: Report, report: Report) -> None:
    """It is checked after the work, for a baseline that lists too few labels to tell beforehand."""
    if metric in _WITHOUT_NOISE or report.options["noise"] == baseline.options.get("noise"):
        return
    for side, listing in _listings(metric, baseline).items():
        if report.n_noise.get(side) and (listing is None or len(listing) < listing.total):
            raise _other_noise(metric, side)


def _listings(metric: str, baseline: Report) -> dict[str, Listing | None]:
    details = baseline._details
    of_truth = (
        {"labels_true": details.classes}
        if metric not in COUNTS and DEFINITIONS[metric].external
        else {}
    )
    return of_truth | {"labels_pred": details.clusters}


def _would_be_noise(rules: RowFilter, listing: Listing | None, is_true: bool) -> bool:
    if not listing:
        return False
    names = vocabulary(sorted(listing.labels.tolist()))
    labels = Labels(np.arange(len(names)), names)
    return bool(labels.isin(rules.find_noise(labels, is_true)[0]).any())


def _other_noise(metric: str, side: str) -> InputError:
    return InputError(
        f"The baseline's {metric} was computed under another rule for the noise in {side}. "
        f"{CURE} If it scored noise as a cluster, noise=() (--noise none) does that too."
    )
