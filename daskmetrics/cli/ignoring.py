"""`--ignore-true` and `--ignore-pred`, in which a comma may part labels or be part of one."""

import re
from collections.abc import Iterable, Sequence

from daskmetrics.errors import InputError
from daskmetrics.report.model import Report


def _split(text: str) -> list[str]:
    if re.fullmatch(r'".*"', text):
        return [text[1:-1]]
    if re.fullmatch(r"-?\d+(, *-?\d+)*", text):
        return re.split(", *", text)
    return re.split(",(?! )", text)


def ignored_labels(texts: Sequence[str]) -> list[str]:
    return [label for text in texts for label in _split(text)]


def check_lists(texts: Sequence[str], kind: str, reports: Iterable[Report]) -> None:
    """Refuse a list that turns out to be one label, as subclusters such as 3,0 are."""
    lists = [text for text in texts if len(_split(text)) > 1]
    for report in reports if lists else ():
        listing = getattr(report._details, kind)
        labels = set(next(iter(listing.columns.values())).tolist()) if listing else set()
        if found := next((text for text in lists if text in labels), None):
            raise InputError(
                f"{found} was taken for a list of labels to ignore, but it is a label itself. "
                f"Pass '\"{found}\"' to ignore that label, or repeat the flag for each of several."
            )
