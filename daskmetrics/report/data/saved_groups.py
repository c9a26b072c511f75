"""The JSON of a report's groups. It is written a column at a time, which is quicker for many."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from daskmetrics._tables.matches import MAX_LISTED
from daskmetrics.report.data import ingredients
from daskmetrics.report.data.formats import as_hex, encode
from daskmetrics.report.data.group_columns import (
    PLAIN_FIELDS,
    DetailsSource,
    GroupColumns,
    details_from,
)
from daskmetrics.report.data.listing import Side

_MOST_IN_FULL = 100
_LISTED_OF_EACH, _LISTED_OF_ALL = 20, 200_000
_GROUPS_AT_ONCE = 4096


def are_in_full(groups: GroupColumns[Any]) -> bool:
    """Whether they are so few that each saves its listings, and not just their ingredients."""
    return len(groups) <= _MOST_IN_FULL


def members(groups: GroupColumns[Any]) -> Iterator[str]:
    """For each group, its key and its value."""
    most = min(MAX_LISTED, max(_LISTED_OF_EACH, _LISTED_OF_ALL // max(1, len(groups))))
    write = _full_details if are_in_full(groups) else _brief_details
    for start in range(0, len(groups), _GROUPS_AT_ONCE):
        some = groups.take(range(start, min(start + _GROUPS_AT_ONCE, len(groups))))
        texts = {
            "group": _texts(some.labels),
            "scores": _scores(some),
            "scored_share": _texts(some.scored_shares()),
            "gates": _texts(some.fields["gates"], lambda gates: list(map(vars, gates))),
            **{name: _texts(some.fields[name]) for name in PLAIN_FIELDS},
            "shifts": _texts(some.fields["_shifts"]),
            "rows_digest": _texts(some.fields["_rows"], as_hex),
            "noise_digest": _texts(some.fields["_noise_rows"], as_hex),
            "details": [write(source, some.sides, most) for source in some.sources],
        }
        template, keys = "%s: " + _template(list(texts)), map(encode, map(str, some.labels))
        yield from (template % row for row in zip(keys, *texts.values(), strict=True))


def _template(names: Sequence[str]) -> str:
    return "{" + ", ".join(encode(name).replace("%", "%%") + ": %s" for name in names) + "}"


def _texts(values: list[Any], plain: Callable[[Any], Any] | None = None) -> list[str]:
    """An object that many groups share is encoded once."""
    if plain is None and set(map(type, values)) in ({int}, {float}):
        return encode(values)[1:-1].split(", ")
    distinct = dict(zip(map(id, values), values, strict=True))
    texts = {key: encode(plain(value) if plain else value) for key, value in distinct.items()}
    return [texts[key] for key in map(id, values)]


def _scores(groups: GroupColumns[Any]) -> list[str]:
    columns = {}
    for name, values in groups.scores.items():
        columns[name] = list(map(repr, values.tolist()))
        for place in np.flatnonzero(~np.isfinite(values)).tolist():
            columns[name][place] = "null"
    forms = {
        names: (_template(names), [columns[name] for name in names])
        for names in set(groups.metrics)
    }
    return [
        template % tuple([column[place] for column in own])
        for place, (template, own) in enumerate(map(forms.__getitem__, groups.metrics))
    ]


def _full_details(source: DetailsSource, sides: Sequence[Side], most: int) -> str:
    return encode(details_from(source, sides).to_dict(most))


def _brief_details(source: DetailsSource, sides: Sequence[Side], most: int) -> str:
    if isinstance(source, str):
        return source
    brief = None if callable(source) else ingredients.dump(source, sides[1])
    return brief or _full_details(source, sides, most)
