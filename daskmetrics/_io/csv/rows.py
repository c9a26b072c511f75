"""The data rows of a text table, a batch at a time, through Arrow's reader."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from daskmetrics._io.csv.delimiters import extent, split_rows
from daskmetrics._io.csv.header import Opening
from daskmetrics._io.csv.labels import BARE_GAP, BARE_MISSING, clean
from daskmetrics._io.csv.notes import without_notes
from daskmetrics._io.files import RangedFile
from daskmetrics._io.row_ids import HEAD
from daskmetrics.errors import InputError

_BATCH_BYTES = 2**22
_PADDING = re.compile(rb"(?<![^ \r\n]) +| +(?=[\r\n]|$)")


@contextmanager
def as_utf8(file: RangedFile) -> Iterator[None]:
    """Names the faults of reading a text table."""
    with file.location.failures(f"read {file.location}"):
        try:
            yield
        except (UnicodeDecodeError, pa.ArrowInvalid) as error:
            if "utf8" not in str(error).lower().replace("-", ""):
                raise
            raise InputError(
                f"{file.location} is not UTF-8 text. Save it as 'CSV UTF-8'."
            ) from None


class _SingleSpaced(io.RawIOBase):
    """A file without the spaces that align its columns, which Arrow would take for cells."""

    def __init__(self, file: Any) -> None:
        self._file, self._ready = file, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready and (lines := self._file.read(len(buffer)) + self._file.readline()):
            is_padded = any(run in b"\n" + lines + b"\n" for run in (b"  ", b"\n ", b" \n", b" \r"))
            self._ready = _PADDING.sub(b"", lines) if is_padded else lines
        given, self._ready = self._ready[: len(buffer)], self._ready[len(buffer) :]
        buffer[: len(given)] = given
        return len(given)


class Rows:
    """Iterating gives the chosen columns of each batch, and counts the rows."""

    def __init__(self, file: RangedFile, opening: Opening, name: str) -> None:
        self.file, self.opening, self.name = file, opening, name
        self.places = [opening.titles.index(column) for column in opening.columns]
        self._first = self.places[0] if self.places else 0
        self.n_rows = 0
        self.head: list[Any] = []
        """The first rows of every column."""

    def __iter__(self) -> Iterator[list[Any]]:
        for batch in self.batches():
            if self.n_rows < HEAD:
                pairs = zip(self.head or [column[:0] for column in batch], batch, strict=True)
                self.head = [pa.concat_arrays([kept, c[:HEAD]])[:HEAD] for kept, c in pairs]
            self.n_rows += len(batch[0])
            yield [batch[place] for place in self.places]

    def batches(self) -> Iterator[list[Any]]:
        """Every column of the records, read anew."""
        return without_notes(self._filled, self.name)

    def holds_bare(self, marker: str) -> bool:
        """Whether the first chosen column has it without quotes."""
        columns = (batch[self._first] for batch in self._batches([marker]))
        return any(BARE_GAP.encode() in _bytes(column) for column in columns)

    def _filled(self) -> Iterator[list[Any]]:
        """The batches without their blank rows."""
        checked_quotes, waiting, line = False, list[Any](), self.opening.line
        for columns in self._batches(BARE_MISSING):
            if not checked_quotes and any(map(_spans_lines, columns)):
                checked_quotes = self._check_quotes()
            self._check_rows(columns, line + 1)
            line += len(columns[0])
            blank = _blank_rows(columns, self._first)
            if blank is not None and len(self.opening.header) > 1:
                yield [column.filter(~blank) for column in columns]
            elif blank is not None or waiting:
                # With one column a blank line is an empty cell, unless no label follows it.
                filled = np.flatnonzero(~blank) if blank is not None else range(len(columns[0]))
                if end := filled[-1] + 1 if len(filled) else 0:
                    yield from [*waiting, [column[:end] for column in columns]]
                    waiting = []
                waiting.append([column[end:] for column in columns])
            else:
                yield columns

    def _batches(self, markers: Sequence[str]) -> Iterator[list[Any]]:
        """Every line after the header, with `BARE_GAP` for the `markers` that have no quotes."""
        odd = deque[tuple[int, str]]()
        opening, names = self.opening, list(map(str, range(self.opening.width)))

        def set_aside(row: Any) -> str:
            odd.append((row.number, row.text))
            return "skip"

        with self.file.stream() as file:
            if not opening.has_rows:
                return
            file.read(opening.n_bytes)
            reader = arrow_csv.open_csv(
                io.BufferedReader(_SingleSpaced(file)) if opening.delimiter == " " else file,
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=_BATCH_BYTES, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=opening.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=list(markers),
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
            seen = 0
            for batch in reader:
                columns = [_unquoted(_with_gaps(column, markers)) for column in batch.columns]
                columns = self._with_odd_rows(columns, odd, seen, markers)
                seen += len(columns[0])
                yield columns
            if odd:
                empty = [pa.array([], pa.string()) for _ in names]
                yield self._with_odd_rows(empty, odd, seen, markers)

    def _with_odd_rows(
        self, columns: list[Any], odd: deque[tuple[int, str]], seen: int, markers: Sequence[str]
    ) -> list[Any]:
        """Arrow sets aside the rows of another width. They go back if no cell is in doubt."""
        places, rows, n = [], list[Any](), len(columns[0])
        header, width = self.opening.header, len(columns)
        while odd and odd[0][0] - seen <= n + len(rows) + 1:
            number, text = odd.popleft()
            line = self.opening.line + number
            cells = next(self._strictly(io.StringIO(text, newline=""), line - 1), [])
            if "".join(cells).strip() and len(cells) < extent(header):
                raise self._ragged(line, len(cells))
            if "".join(cells[len(header) :]).strip():
                raise self._ragged(line, len(cells))
            bare = {marker for marker in markers if f'"{marker}"' not in text}
            cells = [BARE_GAP if cell.strip() in bare else cell for cell in cells]
            places.append(number - seen - 1 - len(rows))
            rows.append([*cells, *[""] * width][:width])
        if not rows:
            return columns
        order = np.insert(np.arange(n), places, n + np.arange(len(rows)))
        pairs = zip(columns, zip(*rows, strict=True), strict=True)
        return [pa.concat_arrays([c, pa.array(more, pa.string())]).take(order) for c, more in pairs]

    def _check_rows(self, columns: list[Any], start: int) -> None:
        header = self.opening.header
        place = self._first if header[self._first] else extent(header) - 1
        for extra in columns[len(header) :]:
            if len(filled := np.flatnonzero(~_is_blank(extra))):
                raise self._ragged(start + filled[0], len(columns))
        if header[place].split()[0].encode() in _bytes(columns[place]):
            named = pc.match_substring(columns[place], header[place].split()[0])
            likely = pc.and_(named, pc.match_substring(columns[0], "".join(header[0].split()[:1])))
            for row in np.flatnonzero(likely.to_numpy(zero_copy_only=False)).tolist():
                if _cells(columns, row)[: extent(header)] == header[: extent(header)]:
                    raise InputError(
                        f"{self.name}: line {start + row} repeats the header. Remove it."
                    )

    def _ragged(self, line: int, n_cells: int) -> InputError:
        return InputError(
            f"{self.name}: line {line} has {n_cells} cells but the header has "
            f"{len(self.opening.header)}. Remove notes and totals, and quote cells that contain "
            f"{self.opening.delimiter!r}. If the rows begin with their names, give those a heading."
        )

    def _check_quotes(self) -> bool:
        """Arrow lets an unclosed quote swallow the following lines."""
        with self.file.stream() as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
            deque(self._strictly(text, 0), 0)
        return True

    def _strictly(self, lines: Any, before: int) -> Iterator[list[str]]:
        line = 0
        try:
            for line, cells in split_rows(lines, self.opening.delimiter):  # noqa: B007
                yield cells
        except csv.Error as error:
            cure = "Check the quotes there."
            raise InputError(f"{self.name}: after line {before + line}, {error}. {cure}") from None


def _bytes(column: Any) -> bytes:
    """All its cells end to end, in which a search is far quicker than in each."""
    content = column.buffers()[2]
    return b"" if content is None else bytes(content.to_pybytes())


def _spans_lines(column: Any) -> bool:
    return any(end in _bytes(column) for end in (b"\n", b"\r"))


def _with_gaps(column: Any, markers: Sequence[str]) -> Any:
    """Arrow reads a marker as null only if no spaces pad it."""
    if b" " in _bytes(column):
        trimmed = pc.utf8_trim(column, " ")
        padded = pc.and_(pc.is_in(trimmed, pa.array(markers)), pc.not_equal(trimmed, column))
        column = pc.if_else(padded, None, column)
    return column.fill_null(BARE_GAP) if column.null_count else column


def _unquoted(column: Any) -> Any:
    """Arrow takes quotes after a space for part of the cell."""
    if b' "' not in _bytes(column):
        return column
    inner = pc.replace_substring_regex(column, r'^ +"(.*)"$', r"\1")
    return pc.if_else(pc.equal(inner, column), column, pc.replace_substring(inner, '""', '"'))


def _is_blank(column: Any) -> Any:
    blank = pc.binary_length(column).to_numpy() == 0
    if (np.frombuffer(_bytes(column), np.int8) <= ord(" ")).any():  # spaces, or beyond ASCII
        blank |= pc.utf8_is_space(column).to_numpy(zero_copy_only=False)
    return blank


def _blank_rows(columns: list[Any], first: int) -> Any:
    """Which rows are blank, or None if none is."""
    blank = _is_blank(columns[first])
    for column in columns:
        if not blank.any():
            return None
        blank = blank & _is_blank(column)
    return blank if blank.any() else None


def _cells(columns: list[Any], row: int) -> list[str]:
    return [clean(column[row].as_py()) for column in columns]
