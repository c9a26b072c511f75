"""What the JSON of a report or a comparison holds."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from daskmetrics._tables.matches import MAX_LISTED
from daskmetrics.errors import InputError
from daskmetrics.report.data import formats, saved_groups
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.data.details import Details
from daskmetrics.report.data.gates import Gate
from daskmetrics.report.data.group_columns import PLAIN_FIELDS, GroupColumns, Record
from daskmetrics.report.data.listing import Side
from daskmetrics.report.data.past import Past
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
_LATER_FIELDS: dict[str, Any] = {
    **{"row_error": None, "n_unmatched": {}, "n_labelled": None},
    **{"gates": [], "groups": {}, "shifts": {}, "rows_digest": None},
    **{"n_noise": {}, "noise_digest": None, "group_sides": None},
    **{"object_counts": None, "baseline": None},
}
"""These stand in for the fields that earlier formats lack."""
_OF_A_SIDE = "order", "background", "n_singletons"


def of_report(report: Scores) -> dict[str, Any]:
    groups = report.groups._columns
    sides = [{name: getattr(side, name) for name in _OF_A_SIDE} for side in groups.sides]
    return {
        "format": "daskmetrics-report",
        "format_version": formats.FORMAT_VERSION,
        "scores": {name: formats.finite(value) for name, value in report.items()},
        "scored_share": report.scored_share,
        "gates": list(map(asdict, report.gates)),
        **{name: getattr(report, name) for name in PLAIN_FIELDS},
        "shifts": report._shifts,
        "rows_digest": formats.as_hex(report._rows),
        "noise_digest": formats.as_hex(report._noise_rows),
        **{name: getattr(report, name) for name in _OF_THE_RUN},
        "groups": formats.Encoded(partial(saved_groups.members, groups)),
        "group_sides": None if saved_groups.are_in_full(groups) else sides,
        "baseline": report._past and vars(report._past),
        "details": report._make_details().to_dict(MAX_LISTED),  # a comparison would keep them all
    }


def _from_hex(text: str | None) -> int | None:
    return int(text, 16) if text else None


def _shifts_pair(run: dict[str, Any], is_group: bool) -> bool:
    """Format 2 dealt the folds of a table, or of a group's table, anew for each clustering."""
    is_group_table = is_group and "X" not in run["inputs"]
    return "noise" in run["options"] or not (is_group_table or not run["inputs"])


def of_comparison(comparison: ComparedScores[Any]) -> dict[str, Any]:
    reports = {str(key): of_report(report) for key, report in comparison.items()}
    ranks = {
        m: {str(k): rank for k, rank in comparison._verdict.ranks(m).items()}
        for m in comparison._metrics
    }
    return {
        "format": "daskmetrics-comparison",
        "format_version": formats.FORMAT_VERSION,
        "scores": {key: report["scores"] for key, report in reports.items()},
        "scored_share": {str(key): report.scored_share for key, report in comparison.items()},
        "ranks": ranks,
        "ordered_by": comparison.ordered_by,
        "verdict": comparison._verdict.to_dict(),
        "reports": reports,
    }


def report_fields(saved: dict[str, Any], make: Callable[..., Scores]) -> dict[str, Any]:
    """`make` makes the report of a group."""
    try:
        saved = _LATER_FIELDS | saved
        run = {name: saved[name] for name in _OF_THE_RUN}
        sides = [Side(**side) for side in saved["group_sides"] or ()] or [Side(), Side()]
        records = _records(saved["groups"], _shifts_pair(run, is_group=True))
        return run | {
            **_own_fields(saved, _shifts_pair(run, is_group=False)),
            "groups": GroupColumns.of(records, sides, partial(make, **run)),
            "_past": saved["baseline"] and Past(**saved["baseline"]),
            "_make_details": partial(Details.from_dict, saved["details"]),
        }
    except KeyError as error:
        raise InputError(f"The report lacks {error}. Pass all that to_json() wrote.") from None


def _records(groups: dict[str, Any], shifts_pair: bool) -> Iterator[Record]:
    for key in list(groups):
        if not isinstance(text := groups.pop(key), formats.GroupText):
            raise InputError(
                f"The report's group {key!r} is not whole. Pass all that to_json() wrote."
            )
        own = _LATER_FIELDS | json.loads(text.fields)
        yield own["group"], _own_fields(own, shifts_pair), text.details


def _gate(saved: dict[str, Any]) -> Gate:
    saved["baseline_runs"] = tuple(saved.get("baseline_runs", ()))
    return Gate(**saved)


def _own_fields(saved: dict[str, Any], shifts_pair: bool) -> dict[str, Any]:
    return {
        **{name: saved[name] for name in PLAIN_FIELDS},
        "intervals": {name: tuple(ends) for name, ends in saved["intervals"].items()},
        "gates": tuple(map(_gate, saved["gates"])),
        "_scores": {name: math.nan if v is None else v for name, v in saved["scores"].items()},
        "_shifts": saved["shifts"],
        "_shifts_pair": shifts_pair,
        "_rows": _from_hex(saved["rows_digest"]),
        "_noise_rows": _from_hex(saved["noise_digest"]),
    }
