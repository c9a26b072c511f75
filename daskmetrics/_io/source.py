"""The interface that every layout implements."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._io.row_ids import Ids, Origin
from daskmetrics._kernels import Array

Region = tuple[slice, ...]
Purpose = Literal["labels", "features"]
"""What an input is opened as."""
Absent = Counter[str]
"""How many chunks each array was found to lack."""


class Coded(NamedTuple):
    """Categorical labels. Code -1 is missing."""

    codes: Array
    categories: Labels


Piece = Any
"""What a read gives: an array, a masked array, `Coded` or `Labels`, or a SciPy sparse array."""


@dataclass(kw_only=True, repr=False)
class Source(ABC):
    """An array that can be read a region at a time, in any process that unpickles it."""

    name: str
    """The name appears in messages and reports, so it holds no secret."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...] | None = None
    """The least that the storage decodes to give one element."""
    shards: tuple[int, ...] | None = None
    """A multiple of `chunks` that is cheaper to read whole."""
    dims: tuple[str, ...] | None = None
    n_stored: int | None = None
    """The number of stored values, if sparse."""
    text_bytes: int | None = None
    """The stored text per row, where the layout tells."""
    in_process: bool = False
    """Whether the data lives in this process, out of reach of a cluster's workers."""
    columns: tuple[str, ...] = ()
    """The columns that it takes of a table."""
    origin: Origin | None = field(default=None, compare=False)
    """Where the rows come from, which shows whether paired rows are the same records."""
    categories: Callable[[], Sequence[Any]] | None = field(default=None, compare=False)
    """The labels in the order that their owner gave them."""
    categorical: "Mapping[int, Callable[[], Source]]" = field(default_factory=dict, compare=False)
    """The places of the features that are codes of categories, each with what opens its labels."""
    sibling: "Callable[[str], Source] | None" = field(default=None, compare=False)
    """Opens another column of the same rows, by its name or as "index"."""

    @abstractmethod
    def read(self, region: Region, absent: Absent) -> Piece:
        """The values in `region`, which has a slice for each dimension."""

    def read_rows(self, region: Region, absent: Absent) -> Piece:
        """The values in a region of the labels' shape, with all features of each row."""
        return self.read(region + whole(self.shape[len(region) :]), absent)

    def fingerprint(self) -> str | None:
        """Changes whenever the values do. None if only reading them can tell."""
        return None

    def marks(self) -> list[str | None]:
        """What the storage shows of a rewrite, which is compared before and after a run."""
        return [self.fingerprint()]

    def paths(self) -> list[str]:
        """Its names, or those of its parts, which no output may overlap."""
        return [self.name]

    def row_pointers(self, stride: int) -> Array | None:
        """A sparse source tells how many values it stores before every `stride`-th row."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what only the client asks for, which may be large."""
        return vars(self) | {"origin": None, "categories": None, "sibling": None, "categorical": {}}

    def __repr__(self) -> str:
        return f"<{self.name}>"


@dataclass(kw_only=True, repr=False)
class Derived(Source):
    """A source that decodes or rearranges another."""

    inner: Source

    @staticmethod
    def like(inner: Source, **changes: Any) -> dict[str, Any]:
        """Constructor arguments that copy the description of `inner`."""
        described = {name: getattr(inner, name) for name in Source.__dataclass_fields__}
        return described | {"inner": inner} | changes

    def fingerprint(self) -> str | None:
        return self.inner.fingerprint()

    def marks(self) -> list[str | None]:
        return self.inner.marks()

    def paths(self) -> list[str]:
        return [self.name, *self.inner.paths()]


class Node(Protocol):
    """An array or a group in a Zarr or HDF5 hierarchy."""

    @property
    def name(self) -> str: ...

    @property
    def attrs(self) -> dict[str, Any]: ...

    def array(self) -> Source | None:
        """The raw values, or None for a group."""

    def child(self, path: str) -> "Node": ...

    def parent(self) -> "Node": ...

    def children(self) -> list[str]: ...


def stored_ids(name: str, source: Source) -> Iterator[Ids]:
    """An array that is known to identify rows, as long as it has one axis."""
    if len(source.shape) == 1:
        yield Ids(
            name,
            source.shape[0],
            partial(_read_ids, source),
            is_index=True,
            in_process=source.in_process,
            chunk_rows=source.chunks[0] if source.chunks else 1,
        )


def _read_ids(source: Source, rows: slice) -> Array:
    values = source.read((rows,), Absent())
    if isinstance(values, Coded):
        return np.array([*values.categories.in_order(), None], object)[values.codes]
    values = np.ma.getdata(values)
    ids: Array = values.astype(object if values.dtype.kind == "T" else values.dtype.type)
    return ids


def titled(key: str, source: Source) -> str:
    return key if source.name == key else f"{key} ({source.name})"


def whole(shape: tuple[int, ...]) -> Region:
    return tuple(slice(0, length) for length in shape)


def extent(region: Region) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in region)


def reached(edges: Array, rows: slice) -> Iterator[tuple[int, slice]]:
    """Of parts that begin at `edges`, the number of each that holds some rows, and those in it."""
    first, last = np.searchsorted(edges, [rows.start, rows.stop - 1], "right") - 1
    for number in range(first, last + 1):
        start, stop = edges[number : number + 2].tolist()
        if start < stop:
            yield number, slice(max(0, rows.start - start), min(stop, rows.stop) - start)


def describe(region: Region) -> str:
    if len(region) > 2:
        return "region [" + ", ".join(f"{s.start}:{s.stop}" for s in region) + "]"
    return f"rows {region[0].start:,} to {region[0].stop - 1:,}"


def listing(names: list[str], most: int = 30) -> str:
    shown = ", ".join(repr(name) for name in names[:most]) or "nothing"
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
