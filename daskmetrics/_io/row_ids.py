"""What a source knows of the records that its rows stand for."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

HEAD = 2048
"""So many rows show which columns may be ids."""
_ID_NAME = re.compile(r"(?i:(^|[\W_])((uu|gu)?id|key|barcode)s?$|^id[\W_])|[a-z](Id|ID)$")


@dataclass(frozen=True, eq=False)
class Ids:
    """Values that may identify the rows, or the places along one axis."""

    name: str
    length: int
    read: Callable[[slice], Any]
    """Gives an array of Arrow, NumPy or pandas. It can be pickled, unless `in_process`."""
    is_index: bool = False
    """Whether it is known to identify them. Of a column, only its values tell."""
    is_level: bool = False
    """Whether it is one of the levels of an index."""
    in_process: bool = True
    chunk_rows: int = 1
    """How many ids the storage decodes at once."""
    whole: Any = None
    """All the values, if a pandas index or a range holds them."""


@dataclass(frozen=True)
class Origin:
    """Where the rows of a source come from."""

    table: str | None
    """Sources from one table line up."""
    ids: Callable[[], Iterable[Ids]]
    files: tuple[str, ...] = ()
    doubt: str = ""
    """Why another reader may have given the table's rows in another order."""
    file_rows: tuple[int, ...] = ()


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def range_ids(name: str, steps: range) -> Ids:
    return Ids(name, len(steps), steps.__getitem__, is_index=True, whole=steps)


def index_origin(indexes: Mapping[str, Any]) -> Origin:
    """The origin of rows that have these pandas indexes, which are given by name."""
    return Origin(None, partial(_index_ids, indexes))


def _index_ids(indexes: Mapping[str, Any]) -> Iterator[Ids]:
    for name, index in indexes.items():
        if index.nlevels > 1:
            for place, level in enumerate(index.names):
                read = partial(_read_level, index, place)
                yield Ids(str(level or ""), len(index), read, is_level=True, whole=index)
        elif hasattr(index, "step"):
            yield range_ids(name, range(index.start, index.stop, index.step))
        else:
            yield Ids(name, len(index), index.__getitem__, is_index=True, whole=index)


def _read_level(index: Any, place: int, rows: slice) -> Any:
    return index[rows].get_level_values(place)
