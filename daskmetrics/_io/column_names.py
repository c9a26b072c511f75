"""Which columns of a table the text after # names."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from daskmetrics._io.source import Purpose, listing
from daskmetrics.errors import InputError


def match_columns(asked: str, names: list[str]) -> list[str]:
    """`asked` is a name, or names and patterns with commas. If one finds no column, none match."""
    named = list(dict.fromkeys(filter(None, names)))
    if not asked:
        return named if len(named) == 1 else []
    if asked in named:
        return [asked]
    parts = [part.strip() for part in asked.split(",")]
    found = [[p] if p in named else [n for n in named if fnmatchcase(n, p)] for p in parts]
    return list(dict.fromkeys(name for some in found for name in some)) if all(found) else []


def refuse_categorical(columns: Iterable[object], name: str) -> None:
    """Categories may be numbers, as postcodes are, but their differences mean nothing."""
    if found := list(map(str, columns)):
        which = f"has the categorical column {listing(found)}" if any(found) else "is categorical"
        raise InputError(
            f"{name} {which}, but features are numbers. Leave it out, encode it one-hot or, if its "
            "values are quantities, convert it to numbers."
        )


def check_columns(chosen: list[str], names: list[str], purpose: Purpose, name: str) -> None:
    if any(names.count(column) > 1 for column in chosen):
        raise InputError(f"{name} is ambiguous: two columns have that name. Rename one.")
    if purpose == "labels" and len(chosen) > 1:
        raise InputError(
            f"{name} names several columns. For labels, pick one of {listing(chosen)}."
        )
