"""The ids that `on` names beside each input."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Self

from daskmetrics._io.files import StorageOptions
from daskmetrics._io.opening import open_source
from daskmetrics._io.source import Source
from daskmetrics._io.views import squeezed
from daskmetrics.errors import InputError

_ROLES = ("labels_true", "labels_pred", "X", "by", "batch")


@dataclass(frozen=True)
class Join:
    """How rows pair, if not by position."""

    ids: Mapping[str, Source]
    unmatched: str
    with_labels: bool = True
    """Otherwise its passes read the ids alone."""
    keeps_ids: bool = False
    """Whether they are a column of the joined rows."""
    reads_features: bool = True
    """Otherwise X only has a say in which rows are scored."""

    def only(self, keys: Iterable[str]) -> Self:
        return replace(self, ids={key: self.ids[key] for key in keys})


def id_names(on: Any, unmatched: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """For each input, the name of its ids or the ids themselves. Empty to pair by position."""
    if unmatched not in ("raise", "drop", "singleton"):
        raise InputError(f"unmatched is {unmatched!r}. Pass 'raise', 'drop' or 'singleton'.")
    if on is None or on is False:
        if unmatched != "raise":
            raise InputError("unmatched needs ids to match. Name their column in on (--on).")
        return {}
    on = dict.fromkeys(_ROLES, on) if isinstance(on, str) else on
    roles = {key: key.partition("[")[0] for key in keys}
    if not isinstance(on, Mapping) or not set(roles.values()) <= on.keys() <= set(_ROLES):
        example = dict.fromkeys(roles.values(), "id")
        raise InputError(f"on must name one column of ids, or one for each input, as {example}.")
    return {key: on[role] for key, role in roles.items()}


def split_frame(data: Any, ids: Any, key: str) -> tuple[Any, Any]:
    """An input without its ids, and those if it has them as a column, an index or a coordinate."""
    if not isinstance(ids, str):
        return data, ids
    if ids in list(getattr(data, "column_names", None) or getattr(data, "columns", ())):
        rest = data.drop(columns=ids) if hasattr(data, "iloc") else data.drop([ids])
        names = list(getattr(rest, "column_names", None) or rest.columns)
        return rest[names[0]] if len(names) == 1 and key != "X" else rest, data[ids]
    if ids in getattr(data, "coords", ()):
        return data, data[ids]
    index: Any = getattr(data, "index", None)
    if hasattr(index, "get_level_values") and ids in index.names:
        return data, index.get_level_values(ids)
    if hasattr(index, "to_series") and ids in ("index", getattr(index, "name", None)):
        return data, index.to_series() if hasattr(index, "dask") else index
    return data, ids


def _columns_of(source: Source, column: str) -> list[str]:
    """Parquet knows which it reads. For CSV, what follows # tells whether one is among them."""
    patterns = source.name.rpartition("#")[2].split(",")
    matched = any(fnmatchcase(column, pattern.strip()) for pattern in patterns)
    return getattr(source, "columns", [column] * matched)


def open_ids(ids: Any, key: str, beside: Source, options: StorageOptions) -> Source:
    if not isinstance(ids, str):
        source = open_source(ids, f"on[{key!r}]", "labels", options)
    elif beside.sibling is None:
        raise InputError(
            f"{key} has no column or index {ids!r}. Pass a table that has one, or the ids "
            f"themselves, as on={{{key.partition('[')[0]!r}: ids, ...}}."
        )
    elif key == "X" and ids in _columns_of(beside, ids):
        raise InputError(
            f"{beside.name} takes the ids {ids!r} for a feature. Name only the others."
        )
    else:
        try:
            source = beside.sibling(ids)
        except InputError as error:
            raise type(error)(f"The ids of {key}: {error}") from None
    if (source := squeezed(source)).shape != beside.shape[:1]:
        raise InputError(
            f"{key} has {beside.shape[0]:,} rows, but its ids in {source.name} have the shape "
            f"{source.shape}. Name a column with one id for each row."
        )
    return source
