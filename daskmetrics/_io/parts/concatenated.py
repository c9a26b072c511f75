"""The rows of several sources, one after another."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from daskmetrics._core.features import stack
from daskmetrics._core.labels import Labels
from daskmetrics._io.files import Location, fingerprint, marks
from daskmetrics._io.row_ids import Ids, Origin
from daskmetrics._io.source import Absent, Piece, Purpose, Region, Source, reached
from daskmetrics._io.values import as_features, as_labels, feature_type
from daskmetrics._io.views import squeezed
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


@dataclass(kw_only=True, repr=False)
class Concatenated(Source):
    parts: Sequence[Source]
    edges: Array
    """The first row of each part, and the end of the last."""
    holds_numbers: bool = False
    """Whether a single axis holds quantities, and not labels."""
    watched: Sequence[Location] = ()
    """Where a rewrite shows, if that is quicker than asking each part."""

    @classmethod
    def of(cls, name: str, parts: Sequence[Source], **described: Any) -> Self:
        first = next((part for part in parts if part.shape[0]), parts[0])
        filled = [part for part in parts if part.shape[0]] or [first]
        if other := next((part for part in filled if part.shape[1:] != first.shape[1:]), None):
            raise InputError(
                f"{first.name} has the shape {first.shape}, but {other.name} has {other.shape}. "
                "Name only files whose rows are alike, with a pattern or a list."
            )
        edges, types = np.cumsum([0, *(p.shape[0] for p in parts)]), {p.dtype for p in filled}
        chunks = [part.chunks for part in filled if part.chunks]
        stored = [part.n_stored for part in filled if part.n_stored is not None]
        return cls(
            name=name,
            shape=(int(edges[-1]), *first.shape[1:]),
            dtype=np.result_type(*types) if all(t.kind in "biuf" for t in types) else first.dtype,
            chunks=tuple(map(max, zip(*chunks, strict=True))) or None,
            n_stored=sum(stored) if len(stored) == len(filled) else None,
            text_bytes=max(part.text_bytes or 0 for part in filled) or None,
            in_process=any(part.in_process for part in filled),
            categories=first.categories,
            columns=first.columns,
            parts=parts,
            edges=edges,
            **described,
        )

    def spans(self, rows: slice) -> Iterator[tuple[Any, slice]]:
        """The parts that hold some of the rows, and where."""
        return ((self.parts[number], own) for number, own in reached(self.edges, rows))

    def read(self, region: Region, absent: Absent) -> Piece:
        pieces = [
            (part.read((rows, *region[1:]), absent), part.name)
            for part, rows in self.spans(region[0])
        ]
        if len(self.shape) > 1 or self.holds_numbers:
            return self._features(pieces)
        labels = [as_labels(piece, name) for piece, name in pieces]
        return labels[0] if len(labels) == 1 else Labels.concatenate(labels)

    def _features(self, pieces: list[tuple[Piece, str]]) -> Piece:
        """They are of one type, whichever parts a block is from."""
        is_sparse = self.n_stored is not None
        rows = [as_features(piece, name, keep_sparse=is_sparse) for piece, name in pieces]
        if is_sparse and len(rows) > 1:
            from scipy.sparse import csr_array

            rows = list(map(csr_array, rows))
        whole = rows[0] if len(rows) == 1 else stack(rows)
        return whole.astype(feature_type(self.dtype), copy=False)

    def fingerprint(self) -> str | None:
        prints = [*map(fingerprint, self.watched)] or [part.fingerprint() for part in self.parts]
        return None if None in prints else hashlib.sha256(repr(prints).encode()).hexdigest()

    def paths(self) -> list[str]:
        return [self.name, *(path for part in self.parts for path in part.paths())]

    def marks(self) -> list[str | None]:
        return [*map(marks, self.watched)] or [m for part in self.parts for m in part.marks()]


def concatenate_arrays(
    name: str, parts: Sequence[Source], purpose: Purpose, origin: Origin
) -> Source:
    """Arrays in NumPy's files, HDF5 or Zarr. `origin` says what is known of their files."""
    parts = [part for part in parts if part.shape[:1] != (0,)] or parts[:1]
    parts = list(map(squeezed, parts)) if purpose == "labels" else parts
    holds_numbers = purpose == "features" and len(parts[0].shape) == 1
    n_axes = 1 if purpose == "labels" or holds_numbers else 2
    if odd := next((p for p in parts if len(p.shape) != n_axes), None):
        cure = (
            "a label per row. Pass images as a folder of TIFF or PNG, as a pattern such as "
            "'masks/**/*.png' if they lie in folders below it, or as a list of arrays"
        )
        raise InputError(
            f"{odd.name} has the shape {odd.shape}. Each of many files needs "
            f"{cure if purpose == 'labels' else 'two axes, with a row per sample'}."
        )
    whole, siblings = (
        Concatenated.of(name, parts, holds_numbers=holds_numbers),
        [part.sibling for part in parts],
    )

    def sibling(column: str) -> Source:
        opened = [each(column) for each in siblings if each]
        return concatenate_arrays(f"{column} beside {name}", opened, "labels", origin)

    rows = tuple(part.shape[0] for part in parts)
    origin = replace(origin, ids=partial(_index, whole), file_rows=rows)
    return replace(whole, origin=origin, sibling=sibling if all(siblings) else None)


def _index(whole: Concatenated) -> Iterator[Ids]:
    """The parts' indexes in a row, if each has one, as AnnData does."""
    indexes = [
        ids
        for part in whole.parts
        for ids in [*(part.origin.ids() if part.origin else ())][:1]
        if ids.is_index and ids.length == part.shape[0] and ids.whole is None
    ]
    if len(indexes) == len(whole.parts):
        yield replace(
            indexes[0],
            length=whole.shape[0],
            read=partial(_read_index, indexes, whole.edges),
            in_process=any(ids.in_process for ids in indexes),
        )


def _read_index(indexes: list[Ids], edges: Array, rows: slice) -> Array:
    return np.concatenate([indexes[number].read(own) for number, own in reached(edges, rows)])
