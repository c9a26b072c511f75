"""Judging absent chunks of labels or features, which have a row per sample.

A gap is a run of absent chunks, and a blank row holds nothing but the fill value.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from daskmetrics._io.absent.chunk_map import IMPLAUSIBLE, ChunkMap, Place, spread
from daskmetrics._kernels import Array

_MOST_STRIPS = 8
_TOO_BUSY = "the stored rows make so long a run of that value implausible"
_STOPS_EARLY = "the stored rows stop well before its end"
_NEVER_HELD = "the stored chunks never hold that value"
_OUT_OF_ORDER = "that value breaks the order of the stored labels"


def _runs(marked: Array) -> tuple[Array, Array]:
    """Where each run of True starts and stops."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return edges[::2], edges[1::2]


@dataclass(frozen=True)
class _Sample:
    """What one stored chunk shows."""

    blank: Array
    """A bool for each row."""
    n_fills: Array
    """For each column, how often it holds the fill value."""
    n_runs: int
    """The number of runs of equal rows that are not blank."""
    labels: Array
    """The first column, with each run of equal rows as one value."""
    first_column: Array


@dataclass(frozen=True)
class _Strip:
    """The chunks that hold the same columns, from the first row to the last."""

    chunks: ChunkMap
    axis: int
    """The axis along which the rows lie."""
    first_chunk: Place
    n_sampled: int

    def _place(self, at: Any) -> tuple[Any, ...]:
        return (*self.first_chunk[: self.axis], at, *self.first_chunk[self.axis + 1 :])

    @cached_property
    def absent(self) -> Array:
        absent: Array = self.chunks.absent[self._place(slice(None))]
        return absent

    @cached_property
    def gaps(self) -> Array:
        """The length of each gap, in rows."""
        starts, stops = _runs(self.absent)
        size, n = self.chunks.chunk_shape[self.axis], self.chunks.source.shape[self.axis]
        lengths: Array = np.minimum(stops * size, n) - starts * size
        return lengths

    @cached_property
    def samples(self) -> dict[int, _Sample]:
        """Chunks from all over the strip, and chunks next to its gaps."""
        starts, stops = _runs(self.absent)
        neighbours = np.union1d(starts[starts > 0] - 1, stops[stops < len(self.absent)])
        chosen = spread(neighbours, self.n_sampled)
        chosen += spread(np.flatnonzero(~self.absent), self.n_sampled)
        return {at: self._sample(at) for at in sorted(set(chosen))}

    def _sample(self, at: int) -> _Sample:
        values = np.moveaxis(self.chunks.read(self.chunks.region(self._place(at))), self.axis, 0)
        values = values.reshape(len(values), -1)
        is_fill = self.chunks.is_fill(values)
        repeats = (values[1:] == values[:-1]) | (is_fill[1:] & is_fill[:-1])
        is_new, blank = np.append(True, ~repeats.all(axis=1)), np.asarray(is_fill.all(axis=1))
        return _Sample(
            blank=blank,
            n_fills=is_fill.sum(axis=0),
            n_runs=int((is_new & ~blank).sum()),
            labels=values[is_new, 0],
            first_column=values[:, 0].copy(),
        )

    @property
    def n_rows(self) -> int:
        """The number of rows in the sampled chunks."""
        return sum(len(sample.blank) for sample in self.samples.values())

    @property
    def fill_shares(self) -> Array:
        shares: Array = np.sum([s.n_fills for s in self.samples.values()], axis=0) / self.n_rows
        return shares

    @cached_property
    def stretches(self) -> Array:
        """The lengths of the samples' runs of blank rows."""
        runs = (_runs(sample.blank) for sample in self.samples.values())
        return np.concatenate([stops - starts for starts, stops in runs])

    @property
    def n_long_stretches(self) -> int:
        """How many runs of blank rows are long enough to make a blank chunk believable."""
        return int((self.stretches >= max(16, self.chunks.chunk_shape[self.axis] / 4)).sum())

    @property
    def change_rate(self) -> float:
        """New runs per row. One run of each chunk is why it was stored, and so does not count."""
        return sum(max(0, sample.n_runs - 1) for sample in self.samples.values()) / self.n_rows

    def chance_of_gaps(self) -> float:
        """The chance of such gaps, if a row depends only on whether the one before is blank."""
        n_blank, longest = int(self.stretches.sum()), int(self.gaps.max())
        ended = sum(int((s.blank[:-1] & ~s.blank[1:]).sum()) for s in self.samples.values())
        leaves = max(self.change_rate, (ended - len(self.samples)) / max(1, n_blank))
        enters = n_blank / self.n_rows if n_blank else float(self.fill_shares.prod())
        n_places = 1 if len(self.gaps) == 1 and self.absent[-1] else len(self.absent)
        return n_places * enters * (1 - leaves) ** (longest - 1)

    def stops_early(self) -> bool:
        """Whether the last gap is far longer than any other, and than the rows let one expect."""
        longest_other = max([*self.gaps[:-1], *self.stretches[:-1]], default=0)
        if not self.absent[-1] or self.gaps[-1] <= 4 * longest_other:
            return False
        return math.exp(-self.change_rate * self.gaps[-1]) < IMPLAUSIBLE


def _judge_runs(strip: _Strip) -> str | None:
    if strip.stops_early():
        return _STOPS_EARLY
    # A write that stops inside a chunk leaves one long stretch, and a lost range leaves two.
    if strip.n_long_stretches > 2:
        return None
    if not strip.stretches.size and strip.change_rate < 1 / strip.chunks.chunk_shape[strip.axis]:
        # Runs are as long as chunks, so that of the fill value may fit its chunks exactly.
        only_last = len(strip.gaps) == 1 and strip.absent[-1]
        return _NEVER_HELD if only_last else None
    if strip.chance_of_gaps() >= IMPLAUSIBLE:
        return None
    return _TOO_BUSY if strip.fill_shares.any() else _NEVER_HELD


def _only_strip(chunks: ChunkMap) -> _Strip:
    shape = chunks.source.shape
    return _Strip(chunks, shape.index(max(shape)), (0,) * len(shape), chunks.n_sampled)


def judge_mask(chunks: ChunkMap) -> str | None:
    """Judge a mask leniently, since values are often missing in only one part of a table."""
    strip = _only_strip(chunks)
    if strip.absent.all() or strip.absent[0] or strip.absent[-1] or strip.n_long_stretches:
        return None
    return _judge_runs(strip)


def judge_labels(chunks: ChunkMap) -> str | None:
    """Why the absent chunks are implausible, if they are."""
    strip = _only_strip(chunks)
    stored = np.concatenate([sample.labels for sample in strip.samples.values()])
    is_fill = chunks.is_fill(stored)
    others = stored[~is_fill]
    if not len(others):
        return None
    labels = others[np.append(True, others[1:] != others[:-1])]
    if len(np.unique(labels)) < len(labels):
        return None if _is_nearly_grouped(strip) else _judge_runs(strip)
    # The rows are grouped by label.
    is_sorted = bool((labels[1:] > labels[:-1]).all() or (labels[1:] < labels[:-1]).all())
    if _fill_is_one_run(strip):
        if is_fill.any() and not strip.absent[-1]:
            return None
        if is_sorted and _continues_order(strip, labels, is_held=bool(is_fill.any())):
            return None
    first, last = np.flatnonzero(~is_fill)[[0, -1]]
    is_background = is_fill[first:last].any()
    if is_sorted and not is_background and len(labels) + is_fill.any() > 2:
        return _OUT_OF_ORDER
    if not is_fill.any() and len(labels) > 1 and _splits_a_label(strip):
        return _OUT_OF_ORDER
    if not is_fill.any() and strip.gaps.sum() == 1 and strip.change_rate > 0.5:
        return None  # most labels are held by one row, as the fill value would be
    return _judge_runs(strip)


def _is_nearly_grouped(strip: _Strip) -> bool:
    """Whether each label has one stretch but for stray rows, and the gaps are the fill value's.

    A good clustering of rows that are ordered by class looks so. An unfinished one lacks its end.
    """
    if strip.absent[-1] or strip.chunks.source.dtype.kind not in "iu":
        return False
    leading = {int(start): int(strip.chunks.fill) for start in _runs(strip.absent)[0]}
    shares = []
    for at, sample in strip.samples.items():
        labels, counts = np.unique(sample.first_column, return_counts=True)
        leading[at] = int(labels[counts.argmax()])
        shares.append(counts.max() / counts.sum())
    stretches = [label for label, _ in groupby(leading[at] for at in sorted(leading))]
    if np.median(shares) < 0.7 or len(set(stretches)) < len(stretches) or len(stretches) < 3:
        return False
    others = [label for label in stretches if label != strip.chunks.fill]
    return len(others) < 3 or others != sorted(others) or stretches == sorted(stretches)


def _fill_is_one_run(strip: _Strip) -> bool:
    pieces = {at: sample.blank for at, sample in strip.samples.items()}
    pieces |= {int(start): np.ones(1, bool) for start in _runs(strip.absent)[0]}
    starts, _ = _runs(np.concatenate([pieces[at] for at in sorted(pieces)]))
    return len(starts) == 1


def _continues_order(strip: _Strip, labels: Array, is_held: bool) -> bool:
    """Whether sorted labels stay sorted with the fill value in their gap, and skip no label."""
    if labels.dtype.kind not in "biuf":
        return False
    values, start = labels.astype(float), int(strip.absent.argmax())
    before = [sample.labels for at, sample in strip.samples.items() if at < start]
    at = int(np.isin(labels, np.concatenate([labels[:0], *before])).sum())
    steps = np.diff(np.insert(values, at, float(strip.chunks.fill)))
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    if is_held or len(values) == 1:
        return True
    return bool(abs(steps[max(0, at - 1) : at + 1]).min() <= abs(np.diff(values)).min())


def _splits_a_label(strip: _Strip) -> bool:
    return any(
        strip.absent[first:second].any() and before.labels[-1] == after.labels[0]
        for (first, before), (second, after) in pairwise(strip.samples.items())
    )


def judge_features(chunks: ChunkMap, axis: int) -> str | None:
    """Each strip is judged by its own stored chunks, since columns differ. `axis` has the rows."""

    def strips(marked: Array) -> list[_Strip]:
        chosen = spread(np.flatnonzero(marked), _MOST_STRIPS)
        first_chunks = [(0, at) if axis == 0 else (at, 0) for at in chosen]
        n_sampled = max(2, chunks.n_sampled // max(1, len(chosen)))
        return [_Strip(chunks, axis, first_chunk, n_sampled) for first_chunk in first_chunks]

    is_empty = np.asarray(chunks.absent.all(axis=axis))
    for strip in strips(chunks.absent.any(axis=axis) & ~is_empty):
        if reason := _judge_runs(strip):
            return reason
    if not is_empty.any():
        return None
    shares = np.concatenate([strip.fill_shares for strip in strips(~is_empty)])
    if shares.max() >= 0.99:  # stored columns are blank too
        return None
    # Only a write by columns loses the last ones, and hardly any fault loses all of some others.
    if not is_empty[-1] and (shares.mean() >= 0.5 or chunks.absent.shape[axis] > 2):
        return None
    return "whole columns would hold only that value, unlike the stored ones"
