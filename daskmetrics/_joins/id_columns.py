"""The ids that `on` names beside each input."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from daskmetrics._core.schema import FEATURES, ROLES, role_of
from daskmetrics._io import frames
from daskmetrics._io.files import StorageOptions
from daskmetrics._io.mixed import open_features
from daskmetrics._io.opening import open_column, open_source
from daskmetrics._io.path_lists import is_path_list
from daskmetrics._io.source import Source, titled
from daskmetrics._io.views import squeezed
from daskmetrics._rows.shapes import check_labels, checked_features
from daskmetrics.errors import InputError

_MOST_COLUMNS = 16


def id_columns(ids: Any) -> list[str]:
    """The names that it gives, if it is not the ids themselves."""
    names = list(ids) if isinstance(ids, list | tuple) and len(ids) <= _MOST_COLUMNS else [ids]
    are_names = all(isinstance(name, str) for name in names) and not is_path_list(ids)
    return names if are_names else []


def id_names(on: Any, unmatched: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Gives each input's ids or their name. The result is empty if rows pair by position."""
    if unmatched not in ("raise", "drop", "singleton"):
        raise InputError(f"unmatched is {unmatched!r}. Pass 'raise', 'drop' or 'singleton'.")
    if on is None or on is False:
        if unmatched != "raise":
            raise InputError("unmatched needs ids to match. Name their column in on (--on).")
        return {}
    on = dict.fromkeys(ROLES, on) if id_columns(on) else on
    roles = {key: role_of(key).name for key in keys}
    if not isinstance(on, Mapping) or not set(roles.values()) <= on.keys() <= set(ROLES):
        example = dict.fromkeys(roles.values(), "id")
        raise InputError(f"on must name the columns of ids, or those of each input, as {example}.")
    return {key: on[role] for key, role in roles.items()}


def _split_frame(data: Any, names: list[str], key: str) -> tuple[Any, list[Any]]:
    """An input without its ids, and each of those that it has. The others stay names."""
    data = frames.collected(data)
    columns = frames.column_names(data)
    found = [ids for name in names for ids in _ids_in(data, name)]
    if len(rest := [column for column in columns if column not in names]) == len(columns):
        return data, found
    if not rest:
        raise InputError(f"{key} has no column but its ids. Add those that are to be scored.")
    return data[rest[0]] if len(rest) == 1 and key != FEATURES else frames.select(data, rest), found


def _ids_in(data: Any, name: str) -> list[Any]:
    if name in frames.column_names(data) or name in getattr(data, "coords", ()):
        return [data[name]]
    index: Any = getattr(data, "index", None)
    if hasattr(index, "get_level_values") and name in index.names:
        return [index.get_level_values(name)]
    if not (hasattr(index, "to_series") and name in ("index", getattr(index, "name", None))):
        return [name]
    if hasattr(index, "dask"):
        return [index.to_series()]
    return list(map(index.get_level_values, range(index.nlevels)))


def _open_ids(
    ids: Any, found: list[Any], key: str, beside: Source, options: StorageOptions
) -> Source:
    """`found` has each column that `ids` names."""
    try:
        parts = [_open_column(each, key, beside, options) for each in found or [ids]]
    except InputError:
        if len(found) != beside.shape[0] or isinstance(ids, str):
            raise
        return _open_column(ids, key, beside, options)  # a few ids, which looked like names
    if len(parts) == 1:
        return parts[0]
    from daskmetrics._joins.composite import CompositeIds  # Arrow is slow to import

    return CompositeIds.of(parts)


def _open_column(ids: Any, key: str, beside: Source, options: StorageOptions) -> Source:
    if not isinstance(ids, str):
        if (
            isinstance(ids, list | tuple)
            and len(ids) == beside.shape[0]
            and isinstance(ids[0], str)
        ):
            ids = np.array(ids, object)  # they may be the names of files, which are not to be read
        source = open_source(ids, f"on[{key!r}]", "labels", options)
    elif "://" in ids:  # it is not repeated, since it may hold a secret
        raise InputError(f"on gives {key} a URL. Name a column, or pass the URL in a list.")
    elif beside.sibling is None:
        raise InputError(
            f"{key} has no column or index {ids!r}. Pass a table that has one, or the ids "
            f"themselves, as on={{{role_of(key).name!r}: ids, ...}}."
        )
    else:
        try:
            source = beside.sibling(ids)
        except InputError as error:
            cure = " For an id of several columns, pass a list or repeat --on." * ("," in ids)
            raise type(error)(f"The ids of {key}: {error}{cure}") from None
        if key == FEATURES and set(source.columns) & set(beside.columns):
            raise InputError(
                f"{beside.name} takes the ids {ids!r} for a feature. Name only the others."
            )
    if (source := squeezed(source)).shape != beside.shape[:1]:
        raise InputError(
            f"{key} has {beside.shape[0]:,} rows, but its ids in {source.name} have the shape "
            f"{source.shape}. Name a column with one id for each row."
        )
    return source


def open_with_ids(
    given: Mapping[str, Any], names: Mapping[str, Any], options: StorageOptions, mixed: bool
) -> tuple[dict[str, Source], dict[str, Source]]:
    sources, ids = {}, {}
    for key, name in names.items():
        data, found = _split_frame(given[key], id_columns(name), key)
        if key == FEATURES:
            sources[key] = checked_features(open_features(data, options, mixed))
        else:
            check_labels({key: (source := squeezed(open_column(data, key, options)))})
            if len(source.shape) > 1 or not source.shape[0]:
                raise InputError(
                    f"{titled(key, source)} has the shape {source.shape}. To join on ids, "
                    "pass a label per row."
                )
            sources[key] = source
        ids[key] = _open_ids(name, found, key, sources[key], options)
    return sources, ids
