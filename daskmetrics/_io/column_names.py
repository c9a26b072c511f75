"""Which columns of a table the text after # names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from daskmetrics._io.source import Purpose, listing
from daskmetrics.errors import InputError

FOR_MIXED = "For text and categories in X, pass distance='gower'."
_PLACES = re.compile(r"@([1-9]\d*)(?:-@?([1-9]\d*))?")


def is_by_place(asked: str) -> bool:
    """Whether it is like @2, @2-@9 or @*, or several of those."""
    return all(_PLACES.fullmatch(part.strip()) or part.strip() == "@*" for part in asked.split(","))


def _match(part: str, names: list[str], named: list[str]) -> list[str]:
    if part in named:
        return [part]
    if places := _PLACES.fullmatch(part):
        first, last = int(places[1]), int(places[2] or places[1])
        return names[first - 1 : last] if last <= len(names) else []
    return [name for name in named if fnmatchcase(name, part)] or (named if part == "@*" else [])


def match_columns(asked: str, names: list[str]) -> list[str]:
    """`asked` is a name, or names, places and patterns with commas. All must find a column."""
    named = list(dict.fromkeys(filter(None, names)))
    if not asked:
        return named if len(named) == 1 else []
    if asked in named:
        return [asked]
    found = [_match(part.strip(), names, named) for part in asked.split(",")]
    return list(dict.fromkeys(name for some in found for name in some)) if all(found) else []


def refuse_categorical(columns: Iterable[object], name: str) -> None:
    """Categories may be numbers, as postcodes are, but their differences mean nothing."""
    if found := list(map(str, columns)):
        which = f"has the categorical column {listing(found)}" if any(found) else "is categorical"
        raise InputError(
            f"{name} {which}, but features are numbers. Leave it out, encode it one-hot or, if its "
            "values are quantities, convert it to numbers. " + FOR_MIXED
        )


def check_columns(chosen: list[str], names: list[str], purpose: Purpose, name: str) -> None:
    if any(names.count(column) > 1 for column in chosen):
        raise InputError(f"{name} is ambiguous: two columns have that name. Rename one.")
    if purpose == "labels" and len(chosen) > 1:
        raise InputError(
            f"{name} names several columns. For labels, pick one of {listing(chosen)}. To score "
            "each, call compare."
        )
