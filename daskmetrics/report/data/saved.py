"""What the JSON of a report or a comparison holds."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from daskmetrics._tables.matches import MAX_LISTED
from daskmetrics.errors import InputError
from daskmetrics.report.data import formats
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.data.details import Details
from daskmetrics.report.data.gates import Gate
from daskmetrics.report.data.scores import Scores

_OF_THE_RUN = (
    "absent_chunks",
    "inputs",
    "options",
    "seed",
    "timings",
    "package_version",
    "created",
)
"""A report's groups have these in common with it."""
_OWN = (
    "notes",
    "intervals",
    "row_error",
    "n_rows",
    "n_dropped",
    "n_unmatched",
    "n_noise",
    "n_labelled",
    "n_clusters",
    "pairs_computed",
)
_LATER_FIELDS: dict[str, Any] = {
    **{"row_error": None, "n_unmatched": {}, "n_labelled": None},
    **{"gates": [], "groups": {}, "shifts": {}, "rows_digest": None},
    **{"n_noise": {}, "noise_digest": None},
}
"""These stand in for the fields that earlier formats lack."""
_LISTED_OF_EACH, _LISTED_OF_ALL = 20, 200_000


def of_report(report: Scores) -> dict[str, Any]:
    most = min(MAX_LISTED, max(_LISTED_OF_EACH, _LISTED_OF_ALL // max(1, len(report.groups))))
    groups = {str(g): {"group": g} | _own_dict(r, most) for g, r in report.groups.items()}
    own = _own_dict(report, MAX_LISTED)
    return {
        "format": "daskmetrics-report",
        "format_version": formats.FORMAT_VERSION,
        **{name: value for name, value in own.items() if name != "details"},
        **{name: getattr(report, name) for name in _OF_THE_RUN},
        "groups": groups,
        "details": own["details"],
    }


def _own_dict(report: Scores, most_listed: int) -> dict[str, Any]:
    return {
        "scores": {name: formats.finite(value) for name, value in report.items()},
        "scored_share": report.scored_share,
        "gates": list(map(asdict, report.gates)),
        **{name: getattr(report, name) for name in _OWN},
        "shifts": report._shifts,
        "rows_digest": _as_hex(report._rows),
        "noise_digest": _as_hex(report._noise_rows),
        "details": report._make_details().to_dict(most_listed),  # a comparison would keep them all
    }


def _as_hex(digest: int | None) -> str | None:
    return None if digest is None else f"{digest:x}"


def _from_hex(text: str | None) -> int | None:
    return int(text, 16) if text else None


def _has_unpaired_shifts(saved: dict[str, Any]) -> bool:
    """Format 2 dealt the folds of a table, or of a group's table, anew for each clustering."""
    is_group_table = "group" in saved and "X" not in saved["inputs"]
    return "noise" not in saved["options"] and (is_group_table or not saved["inputs"])


def of_comparison(comparison: ComparedScores[Any]) -> dict[str, Any]:
    reports = {str(key): of_report(report) for key, report in comparison.items()}
    ranks = {
        m: {str(k): rank for k, rank in comparison._ranks(m).items()} for m in comparison._metrics
    }
    return {
        "format": "daskmetrics-comparison",
        "format_version": formats.FORMAT_VERSION,
        "scores": {key: report["scores"] for key, report in reports.items()},
        "scored_share": {str(key): report.scored_share for key, report in comparison.items()},
        "ranks": ranks,
        "ordered_by": comparison.ordered_by,
        "reports": reports,
    }


def report_fields(saved: dict[str, Any], open_group: Callable[[Any], Scores]) -> dict[str, Any]:
    try:
        saved = _LATER_FIELDS | saved
        run = {name: saved[name] for name in _OF_THE_RUN}
        groups = {own["group"]: open_group(run | own) for own in saved["groups"].values()}
        return run | {
            **{name: saved[name] for name in _OWN},
            "intervals": {name: tuple(ends) for name, ends in saved["intervals"].items()},
            "gates": tuple(Gate(**gate) for gate in saved["gates"]),
            "groups": groups,
            "_scores": {name: math.nan if v is None else v for name, v in saved["scores"].items()},
            "_shifts": saved["shifts"],
            "_shifts_pair": not _has_unpaired_shifts(saved),
            "_rows": _from_hex(saved["rows_digest"]),
            "_noise_rows": _from_hex(saved["noise_digest"]),
            "_make_details": partial(Details.from_dict, saved["details"]),
        }
    except KeyError as error:
        raise InputError(f"The report lacks {error}. Pass all that to_json() wrote.") from None
