"""Whether a labeling's negative labels mark noise, as those of DBSCAN and HDBSCAN do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._core.labels import Labels, Vocabulary
from daskmetrics._core.texts import Texts

WHOLE_NUMBER = re.compile(r"(-?\d+)(\.0+)?", re.ASCII)
MARKS = (-1, -2, -3)


@dataclass(frozen=True)
class NoiseEvidence:
    """What some rows show. Each block goes by its own, so that the first pass needs no other."""

    marks: tuple[int | str, ...] = ()
    """The labels that may mark noise, as they are spelt."""
    refuted: bool = False
    """Whether there is another negative label, or text that is no whole number."""
    has_one: bool = False
    has_others: bool = False
    """Whether there are labels other than -1 and 1. Otherwise those two are classes."""
    guesses: tuple[bool, ...] = ()
    """Whether blocks that hold marks took them for noise."""

    @classmethod
    def of(cls, labels: Labels, listed: Sequence[Any] = ()) -> Self:
        """`listed` labels follow another argument, so they neither are noise nor refute it."""
        if labels.missing is not None:
            labels = Labels(labels.keys[~labels.missing], labels.names)
        if not len(labels.keys):
            return cls()
        # One label usually tells all, and spares a search for the distinct ones.
        (least,) = labels.name(labels.keys.min(keepdims=True)).tolist()
        if _refutes(least) and least not in listed:
            return cls(refuted=True)
        if labels.names is None and least >= 0:
            return cls(has_one=least == 1, has_others=least != 1 or bool(labels.keys.max() > 1))
        if labels.names is None and least == -1 and (greatest := labels.keys.max()) != 1:
            names: Vocabulary = np.unique([least, greatest])  # those in between change nothing
        else:
            names = labels.encode()[0]
        odd = [label for label in _not_plain(names) if label not in listed]
        if any(map(_refutes, odd)):
            return cls(refuted=True)
        marks = tuple(label for label in odd if _number(label) in MARKS)
        numbers = set(map(_number, names.tolist())) if len(names) <= 2 else {None}
        has_one, has_others = 1 in numbers, not numbers <= {-1, 1}
        guesses = (has_others or not has_one,) if marks else ()
        return cls(marks, has_one=has_one, has_others=has_others, guesses=guesses)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            tuple(sorted({*self.marks, *other.marks}, key=repr)),
            self.refuted or other.refuted,
            self.has_one or other.has_one,
            self.has_others or other.has_others,
            tuple(sorted({*self.guesses, *other.guesses})),
        )

    @property
    def noise(self) -> tuple[int | str, ...]:
        """The labels that are noise, going by these rows."""
        are_classes = self.has_one and not self.has_others
        return () if self.refuted or are_classes else self.marks

    @property
    def misjudged(self) -> bool:
        """Whether a block's own rows misled it."""
        return any(guess != bool(self.noise) for guess in self.guesses)


def _number(label: int | str) -> int | None:
    if not isinstance(label, str):
        return int(label)
    # Python refuses to convert thousands of digits, and the first few tell all that matters here.
    return int(whole[1][:100]) if (whole := WHOLE_NUMBER.fullmatch(label)) else None


def _refutes(label: int | str) -> bool:
    return (number := _number(label)) is None or number < min(MARKS)


def _not_plain(names: Vocabulary) -> list[Any]:
    """Leaves out the names that are plainly whole numbers of 0 or more, which may be millions."""
    if isinstance(names, Texts):
        places = np.flatnonzero((names.data < ord("0")) | (names.data > ord("9")))
        names = names[np.unique(np.searchsorted(names.offsets, places, "right") - 1)]
    elif names.dtype != object:
        names = names[names < 0]
    return list(names.tolist())
