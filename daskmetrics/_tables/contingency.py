"""The public contingency table."""

import io
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.labels import encode, is_text, vocabulary
from daskmetrics._core.table import Table, merge_tables, pack
from daskmetrics._display import Displayed, Name, Section, number
from daskmetrics._extras import require
from daskmetrics._help.sections import documented
from daskmetrics._io.files import Location, PathLike, StorageOptions, write_whole
from daskmetrics._io.values import as_labels
from daskmetrics._kernels import Array
from daskmetrics._tables.excerpt import Excerpt
from daskmetrics._tables.overlap import PairCounts, count_pairs
from daskmetrics.errors import DamagedDataError, InputError, LimitError

FORMAT_VERSION = 3
_FORMAT = "daskmetrics-contingency"
_SHOWN = 10
_MOST_FRAME_CELLS = 2**28


class Contingency(Displayed):
    """How many rows carry each pair of a true and a predicted label.

    Tables are keyed by the labels' values, so the sum of two is the table of both batches of rows.
    Make one with `contingency`, `from_matrix` or `load`.

    Attributes
    ----------
    true_labels, pred_labels : numpy.ndarray
        The classes and the clusters that have rows, sorted.
    shape : tuple of int
        How many classes and clusters those are.
    n_rows : int or float
        The sum of all counts, which are weights if rows had those.

    Examples
    --------
    >>> table = Contingency.from_matrix([[2, 0], [1, 1]])
    >>> table.shape
    (2, 2)
    >>> (table + table).n_rows
    8
    """

    def __init__(self, table: Table) -> None:
        self._table = table if table.is_fractional else replace(table, makeup=None)

    @cached_property
    def _spelt_out(self) -> Table:
        """The table with a label of its own for each unmatched row, unless weights forbid that."""
        table = self._table
        if not any(table.singletons):
            return table
        if table.is_fractional or table.counts[table.single_cells()].sum() > _MOST_FRAME_CELLS:
            return table.shown()
        return _classes_spelt_out(_classes_spelt_out(table).transposed()).transposed()

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        true_labels: Sequence[Any] | None = None,
        pred_labels: Sequence[Any] | None = None,
    ) -> Self:
        """Make a table from dense or sparse counts, with a row per class and a column per cluster.

        Parameters
        ----------
        matrix : array-like, sparse matrix or pandas.DataFrame
            Whole numbers, 0 or more. Rows and columns of zeros are left out.
        true_labels, pred_labels : sequence, optional
            The labels of its rows and of its columns. They default to 0, 1, 2 and so on, or to
            the index and columns of a frame.

        Returns
        -------
        Contingency
            The table, with its labels sorted.

        Examples
        --------
        >>> Contingency.from_matrix([[2, 0], [1, 1]], ["dog", "cat"]).true_labels.tolist()
        ['cat', 'dog']
        """
        if hasattr(matrix, "columns"):
            true_labels = list(matrix.index) if true_labels is None else true_labels
            pred_labels = list(matrix.columns) if pred_labels is None else pred_labels
        shape, rows, columns, counts = _nonzero_cells(matrix)
        true, rows = _name(true_labels, shape[0], rows, "true_labels")
        pred, columns = _name(pred_labels, shape[1], columns, "pred_labels")
        cells = pack(rows, columns)
        order = np.argsort(cells)
        return cls(Table(true, pred, cells[order], counts[order]))

    @property
    def true_labels(self) -> Array:
        """The classes, sorted."""
        return np.array(self._spelt_out.true_labels)

    @property
    def pred_labels(self) -> Array:
        """The clusters, sorted."""
        return np.array(self._spelt_out.pred_labels)

    @property
    def shape(self) -> tuple[int, int]:
        return self._spelt_out.shape

    @property
    def n_rows(self) -> Any:
        return self._table.n

    def pair_counts(self) -> PairCounts:
        """Pairs of rows by whether the truth, then the prediction, groups them: yy, yn, ny, nn.

        Returns
        -------
        PairCounts
            Exact integers, however large, or floats if some weight was a fraction.

        Examples
        --------
        >>> Contingency.from_matrix([[2, 0], [1, 1]]).pair_counts()
        PairCounts(yy=1, yn=1, ny=2, nn=2)
        """
        return count_pairs(self._table)

    def to_sparse(self) -> Any:
        """The counts as a SciPy CSR matrix, in the order of the labels.

        Returns
        -------
        scipy.sparse.csr_matrix
            With a row per class and a column per cluster.

        Examples
        --------
        >>> Contingency.from_matrix([[2, 0], [1, 1]]).to_sparse().toarray().tolist()
        [[2, 0], [1, 1]]
        """
        return self._spelt_out.sparse()

    def best_matching(self) -> dict[Any, Any]:
        """The class of each cluster, under the one-to-one matching that gets most rows right.

        A cluster is left out if the matching gives it no class that it shares rows with.

        Returns
        -------
        dict
            From the label of a cluster to that of its class.

        Examples
        --------
        >>> Contingency.from_matrix([[1, 5], [4, 0]], ["cat", "dog"]).best_matching()
        {0: 'dog', 1: 'cat'}
        """
        table = self._spelt_out
        cells = table.best_matching(table.counts)
        clusters, classes = (
            table.pred_labels[table.columns[cells]],
            table.true_labels[table.rows[cells]],
        )
        return dict(sorted(zip(clusters.tolist(), classes.tolist(), strict=True)))

    def to_frame(self) -> Any:
        """The counts as a pandas frame, with a row per class and a column per cluster.

        Returns
        -------
        pandas.DataFrame
            Dense, so a table of more than 2**28 cells is refused with a `LimitError`.

        Examples
        --------
        >>> Contingency.from_matrix([[2, 0], [1, 1]]).to_frame().loc[1].tolist()
        [1, 1]
        """
        pandas = require("pandas", extra="tables", purpose="A frame")
        if self.shape[0] * self.shape[1] > _MOST_FRAME_CELLS:
            raise LimitError(f"A frame of shape {self.shape} is too large. Use to_sparse().")
        index = pandas.Index(self.true_labels, name="class")
        columns = pandas.Index(self.pred_labels, name="cluster")
        return pandas.DataFrame(self.to_sparse().toarray(), index, columns)

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Contingency):
            return NotImplemented
        return type(self)(merge_tables([self._table, other._table]))

    def __radd__(self, other: Literal[0]) -> Self:
        """Lets `sum` add tables."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Contingency):
            return NotImplemented
        mine, theirs = vars(self._spelt_out), vars(other._spelt_out)
        arrays = mine.keys() - {"singletons"}
        return all(np.array_equal(mine[name], theirs[name]) for name in arrays)

    @documented
    def save(self, path: PathLike, *, storage_options: StorageOptions = None) -> None:
        """Write one file, whole or not at all. docs/batch.md describes the format.

        Parameters
        ----------
        path : path or URL
            The file. One that is already there is replaced.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     Contingency.from_matrix([[2, 0], [1, 1]]).save(f"{folder}/monday.npz")
        """
        table, buffer = self._table, io.BytesIO()
        header = {
            "format": _FORMAT,
            "format_version": FORMAT_VERSION,
            "true_labels": table.true_labels.tolist(),
            "pred_labels": table.pred_labels.tolist(),
            "unmatched": any(table.singletons),
        }
        np.savez_compressed(
            buffer,
            header=np.frombuffer(json.dumps(header).encode(), np.uint8),
            rows=table.rows,
            columns=table.columns,
            counts=table.counts,
            **({} if table.makeup is None else {"makeup": table.makeup}),  # type: ignore[arg-type]
        )
        write_whole(Location.parse(path, storage_options), buffer.getvalue())

    @classmethod
    @documented
    def load(cls, path: PathLike, *, storage_options: StorageOptions = None) -> Self:
        """Read a table that `save` wrote.

        Parameters
        ----------
        path : path or URL
            The file.

        Returns
        -------
        Contingency
            Equal to the table that was saved.

        Raises
        ------
        DamagedDataError
            If the file is cut short, or holds something else.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> table = Contingency.from_matrix([[2, 0], [1, 1]])
        >>> with TemporaryDirectory() as folder:
        ...     table.save(f"{folder}/monday.npz")
        ...     Contingency.load(f"{folder}/monday.npz") == table
        True
        """
        from scipy.sparse import coo_array

        location = Location.parse(path, storage_options)
        with location.failures(f"read {location}"), location.open() as file:
            content = io.BytesIO(file.read())
        try:
            with np.load(content, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                _check_version(header, location)
                labels = header["true_labels"], header["pred_labels"]
                counts, makeup = arrays["counts"], arrays.get("makeup")
                if makeup is not None and makeup.shape != (len(counts), 4):
                    raise KeyError("makeup")
                # Fractions are no counts, so each cell's number stands in for them.
                numbers = counts if makeup is None else np.arange(1, len(counts) + 1)
                cells = numbers, (arrays["rows"], arrays["columns"])
                matrix = coo_array(cells, shape=tuple(max(1, len(side)) for side in labels))
        except InputError:
            raise
        except Exception as error:
            raise DamagedDataError(
                f"{location} is not a whole table as Contingency.save writes it. Check the path, "
                "or save the table again."
            ) from error
        table = cls.from_matrix(matrix, *(side or None for side in labels))._table
        if makeup is not None:
            table = replace(table, counts=counts[table.counts - 1], makeup=makeup[table.counts - 1])
        unmatched = reserved.FOR_MISSING, reserved.FOR_MISSING
        return cls(replace(table, singletons=unmatched) if header.get("unmatched") else table)

    def _describe(self) -> tuple[str, list[Section]]:
        (r, k), n = self.shape, self.n_rows
        title = f"Contingency table: {number(n)} rows, {r:,} classes × {k:,} clusters"
        if not n:
            return title, []
        excerpt = Excerpt.of(self._spelt_out, _SHOWN)
        rows = [
            [Name.of(name), *map(number, counts)]
            for name, counts in zip(excerpt.true_labels, excerpt.counts, strict=True)
        ]
        header = ["true \\ pred", *map(Name.of, excerpt.pred_labels)]
        cut = (
            ["The largest classes and their main clusters are shown."] if max(r, k) > _SHOWN else []
        )
        return title, [Section("", header, rows, cut)]


def _classes_spelt_out(table: Table) -> Table:
    """Gives a new label to each row of the class that stands for singletons."""
    single = table.singles()[0]
    labels, alone, in_single = (
        table.true_labels[~single].tolist(),
        ((), table.singletons[1]),
        single[table.rows],
    )
    numbers = range(1, int(table.counts[in_single].sum()) + 1)
    if is_text(table.true_labels):
        labels += [f"(unmatched) {number}" for number in numbers]
    else:
        lowest = min([-3, *labels])  # so that none is taken for noise
        labels += [lowest - number for number in numbers]
    names, places = encode(vocabulary(labels))
    kept_rows = (np.cumsum(~single) - 1)[table.rows[~in_single]]
    rows = np.append(places[kept_rows], places[len(labels) - len(numbers) :])
    columns = np.append(
        table.columns[~in_single], np.repeat(table.columns[in_single], table.counts[in_single])
    )
    counts = np.append(table.counts[~in_single], np.ones(len(numbers), np.int64))
    order = np.argsort(cells := pack(rows, columns))
    return Table(names, table.pred_labels, cells[order], counts[order], alone)


def _check_version(header: dict[str, Any], location: Location) -> None:
    if header["format"] != _FORMAT:
        raise KeyError("format")
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{location} has format version {header['format_version']}, from a later release. "
            "Upgrade daskmetrics."
        )


def _nonzero_cells(matrix: Any) -> tuple[tuple[int, ...], Array, Array, Array]:
    if hasattr(matrix, "tocoo"):
        cells = matrix.tocoo(copy=True)
        cells.sum_duplicates()
        cells.eliminate_zeros()
        return cells.shape, cells.row, cells.col, _as_counts(cells.data)
    dense = np.asarray(matrix, object if isinstance(matrix, Sequence) else None)
    if dense.ndim != 2:
        raise InputError("A contingency matrix has a row per class and a column per cluster.")
    rows, columns = np.nonzero(dense != 0)
    return dense.shape, rows, columns, _as_counts(dense[rows, columns])


def _as_counts(values: Array) -> Array:
    try:
        with np.errstate(invalid="ignore"):  # NaN and infinity fail the tests
            whole = bool(((values >= 0) & (values % 1 == 0)).all())
    except TypeError:
        whole = False
    if not whole:
        raise InputError("A contingency matrix holds counts of rows: whole numbers, 0 or more.")
    if sum(map(int, values.tolist())) >= 2**63:
        raise LimitError("A contingency table holds fewer than 2**63 rows.")
    return values.astype(np.int64)


def _name(given: Sequence[Any] | None, size: int, used: Array, name: str) -> tuple[Array, Array]:
    """The sorted labels in use, and the place of each cell's label among them."""
    labels = as_labels(np.arange(size) if given is None else np.array(list(given), object), name)
    if labels.missing is not None or not len(np.unique(labels.keys)) == len(labels.keys) == size:
        raise InputError(f"{name} must hold {size:,} different labels, none of them missing.")
    keys, places = np.unique(labels.keys[used], return_inverse=True)
    return vocabulary(labels.name(keys).tolist()), places
