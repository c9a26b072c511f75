"""AnnData's categorical, nullable and sparse elements, in Zarr or HDF5."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._io.row_ids import Ids, Origin
from daskmetrics._io.source import (
    Absent,
    Coded,
    Derived,
    Node,
    Piece,
    Region,
    Source,
    stored_ids,
    whole,
)
from daskmetrics._io.values import as_labels
from daskmetrics._kernels import Array
from daskmetrics.errors import DamagedDataError, InputError, StorageError

_POINTERS_PER_READ = 2**22


@dataclass(kw_only=True, repr=False)
class _Compound(Derived):
    others: tuple[Source, ...]

    def fingerprint(self) -> str | None:
        prints = [source.fingerprint() for source in (self.inner, *self.others)]
        return None if None in prints else " ".join(map(str, prints))

    def marks(self) -> list[str | None]:
        return [mark for source in (self.inner, *self.others) for mark in source.marks()]


@dataclass(kw_only=True, repr=False)
class Categorical(_Compound):
    names: Labels
    absent_categories: Absent

    def read(self, region: Region, absent: Absent) -> Piece:
        if not region[0].start:
            absent.update(self.absent_categories)
        return Coded(self.inner.read(region, absent), self.names)


@dataclass(kw_only=True, repr=False)
class Nullable(_Compound):
    def read(self, region: Region, absent: Absent) -> Piece:
        values, mask = (source.read(region, absent) for source in (self.inner, *self.others))
        return np.ma.MaskedArray(
            values.astype(object) if values.dtype.kind == "T" else values, mask
        )


@dataclass(kw_only=True, repr=False)
class Csr(_Compound):
    def read(self, region: Region, absent: Absent) -> Piece:
        from scipy.sparse import csr_array

        rows, (indices, indptr) = region[0], self.others
        starts = indptr.read((slice(rows.start, rows.stop + 1),), absent).astype(np.int64)
        total = self.inner.shape[0]
        complete = rows.stop < self.shape[0] or starts[-1] == total
        if (np.diff(starts) < 0).any() or starts[0] < 0 or starts[-1] > total or not complete:
            raise self._damaged("row pointers", rows)
        stored = (slice(int(starts[0]), int(starts[-1])),)
        columns, data = indices.read(stored, absent), self.inner.read(stored, absent)
        if len(columns) and not 0 <= columns.min() <= columns.max() < self.shape[1]:
            raise self._damaged("column indices", rows)
        shape = rows.stop - rows.start, self.shape[1]
        return csr_array((data, columns, starts - starts[0]), shape=shape)

    def row_pointers(self, stride: int) -> Array:
        n, indptr, step = self.shape[0], self.others[1], stride * -(-_POINTERS_PER_READ // stride)
        regions = [(slice(start, min(n, start + step)),) for start in range(0, n, step)]
        return np.concatenate([indptr.read(rows, Counter())[::stride].copy() for rows in regions])

    def _damaged(self, part: str, rows: slice) -> DamagedDataError:
        return DamagedDataError(
            f"{self.name} has impossible {part} in rows {rows.start:,} to {rows.stop - 1:,}. "
            "Write the matrix again."
        )


def _part(node: Node, name: str) -> Source:
    child = node.child(name)
    source = open_anndata(child) or child.array()
    if source is None:
        raise DamagedDataError(f"{child.name} should be an array. Write the element again.")
    return source


def _categorical(name: str, codes: Source, categories: Source) -> Source:
    absent: Absent = Counter()
    names = as_labels(categories.read(whole(categories.shape), absent), categories.name)
    return Categorical(
        **Derived.like(codes, name=name, categories=names.in_order),
        others=(categories,),
        names=names,
        absent_categories=absent,
    )


def _is_old_categorical(node: Node) -> bool:
    """AnnData 0.7 stores the codes as the column, with a path or HDF5 reference to their names."""
    pointer = node.attrs.get("categories")
    return type(pointer).__name__ == "Reference" or str(pointer).startswith("__categories/")


def index_of(frame: Node) -> tuple[str, Source] | None:
    """A stored frame's index, and its name if it has one."""
    if not isinstance(name := frame.attrs.get("_index"), str):
        return None
    return "" if name == "_index" else name, _part(frame, name)


def _match_element(node: Node) -> re.Match[str] | None:
    """Split an element's path into the AnnData's root and its axis, obs or var, if it has one."""
    return re.fullmatch(
        r"(.*)[/#](?:(obs|var)m?/[^/]+(?:/[^/]+)?|(?:raw/)?X|layers/[^/]+)", node.name
    )


def frame_of(node: Node) -> Node | None:
    """The frame that describes an element's rows, by where the element lies."""
    with suppress(InputError, StorageError):  # then it is no AnnData
        if found := _match_element(node):
            root = node
            for _ in node.name[len(found[1]) + 1 :].split("/"):
                root = root.parent()
            if "_index" in (frame := root.child(found[2] or "obs")).attrs:
                return frame
    return None


def anndata_origin(node: Node) -> Origin | None:
    def ids() -> Iterator[Ids]:
        with suppress(InputError, StorageError):
            if (frame := frame_of(node)) and (index := index_of(frame)):
                yield from stored_ids(*index)

    found = _match_element(node)
    return found and Origin(f"{found[1]} {found[2] or 'obs'}", ids)


def refuse_before_0_7(name: str) -> InputError:
    return InputError(
        f"{name} is stored as AnnData did before version 0.7. Read the file with anndata and "
        "write it again."
    )


def open_anndata(node: Node) -> Source | None:
    if "h5sparse_format" in node.attrs:
        raise refuse_before_0_7(node.name)
    encoding = str(node.attrs.get("encoding-type", ""))
    if encoding == "categorical":
        return _categorical(node.name, _part(node, "codes"), _part(node, "categories"))
    if _is_old_categorical(node) and (codes := node.array()):
        column = re.split("[/#]", node.name)[-1]
        return _categorical(node.name, codes, _part(node.parent(), f"__categories/{column}"))
    if encoding.startswith("nullable-"):
        values = Derived.like(_part(node, "values"), name=node.name)
        return Nullable(**values, others=(_part(node, "mask"),))
    if encoding == "csr_matrix":
        data, shape = _part(node, "data"), tuple(map(int, node.attrs["shape"]))
        described = {"shape": shape, "chunks": None, "shards": None, "n_stored": data.shape[0]}
        others = _part(node, "indices"), _part(node, "indptr")
        return Csr(**Derived.like(data, name=node.name, **described), others=others)
    if encoding == "csc_matrix":
        raise InputError(
            f"{node.name} is stored by columns (CSC), so its rows cannot be read in blocks. "
            "Write it again after `adata.X = adata.X.tocsr()`."
        )
    return None
