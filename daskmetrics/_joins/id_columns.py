"""The ids that `on` names beside each input."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from daskmetrics._core.schema import FEATURES, ROLES, role_of
from daskmetrics._io.files import StorageOptions
from daskmetrics._io.opening import open_source
from daskmetrics._io.source import Source, titled
from daskmetrics._io.views import squeezed
from daskmetrics._rows.shapes import check_labels, checked_features
from daskmetrics.errors import InputError


def id_names(on: Any, unmatched: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Gives each input's ids or their name. The result is empty if rows pair by position."""
    if unmatched not in ("raise", "drop", "singleton"):
        raise InputError(f"unmatched is {unmatched!r}. Pass 'raise', 'drop' or 'singleton'.")
    if on is None or on is False:
        if unmatched != "raise":
            raise InputError("unmatched needs ids to match. Name their column in on (--on).")
        return {}
    on = dict.fromkeys(ROLES, on) if isinstance(on, str) else on
    roles = {key: role_of(key).name for key in keys}
    if not isinstance(on, Mapping) or not set(roles.values()) <= on.keys() <= set(ROLES):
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
        return rest[names[0]] if len(names) == 1 and key != FEATURES else rest, data[ids]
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
    return getattr(source, "columns", [column] if matched else [])


def open_ids(ids: Any, key: str, beside: Source, options: StorageOptions) -> Source:
    if not isinstance(ids, str):
        source = open_source(ids, f"on[{key!r}]", "labels", options)
    elif beside.sibling is None:
        raise InputError(
            f"{key} has no column or index {ids!r}. Pass a table that has one, or the ids "
            f"themselves, as on={{{role_of(key).name!r}: ids, ...}}."
        )
    elif key == FEATURES and ids in _columns_of(beside, ids):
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


def open_with_ids(
    given: Mapping[str, Any], names: Mapping[str, Any], options: StorageOptions
) -> tuple[dict[str, Source], dict[str, Source]]:
    sources, ids = {}, {}
    for key, name in names.items():
        data, name = split_frame(given[key], name, key)
        if key == FEATURES:
            sources[key] = checked_features(open_source(data, key, "features", options))
        else:
            check_labels({key: (source := squeezed(open_source(data, key, "labels", options)))})
            if len(source.shape) > 1 or not source.shape[0]:
                raise InputError(
                    f"{titled(key, source)} has the shape {source.shape}. To join on ids, "
                    "pass a label per row."
                )
            sources[key] = source
        ids[key] = open_ids(name, key, sources[key], options)
    return sources, ids
