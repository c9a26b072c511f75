"""Which rows are left out, for a label that is missing or ignored."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._sources.values import as_label
from daskmetrics._stats.labels import Labels, is_text, locate
from daskmetrics.errors import InputError

_WHOLE = re.compile(r"(-?\d+)(\.0+)?", re.ASCII)
_NO_ROW = 2**63


@dataclass(frozen=True)
class TypedLabels:
    """Labels from a command line, where a comma may part labels or be part of one."""

    labels: tuple[str, ...]
    lists: tuple[str, ...]
    """The texts that were split at commas. None of them may turn out to be a label."""


def _parse_ignored(labels: Any, argument: str) -> tuple[int | str, ...]:
    """Each label as a number and as text, since AnnData and command lines spell 0 as '0'."""
    labels = labels.labels if isinstance(labels, TypedLabels) else labels
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    single = isinstance(labels, str | bytes) or not isinstance(labels, Iterable)
    forms: set[int | str] = set()
    for value in () if labels is None else [labels] if single else labels:
        label = as_label(value, argument)
        if label is None:
            raise InputError(f"{argument} lists a missing value. Pass missing='drop' instead.")
        forms |= {label, str(label)}
        if isinstance(label, str) and (whole := _WHOLE.fullmatch(label)):
            forms.add(int(whole[1]))
        elif label in ("True", "False"):
            forms.add(label == "True")
    return tuple(sorted(forms, key=repr))


@dataclass(frozen=True)
class Omissions:
    """Rows that one clustering leaves out."""

    dropped: int = 0
    missing_true: int = 0
    missing_pred: int = 0
    first_missing: int = _NO_ROW
    texts_found: tuple[str, ...] = ()
    """Those of the filter's `ignored_text` that are labels."""

    def __add__(self, other: Self) -> "Omissions":
        return Omissions(
            self.dropped + other.dropped,
            self.missing_true + other.missing_true,
            self.missing_pred + other.missing_pred,
            min(self.first_missing, other.first_missing),
            tuple(sorted({*self.texts_found, *other.texts_found})),
        )


@dataclass(frozen=True)
class RowFilter:
    drop_missing: bool = False
    ignore_true: tuple[int | str, ...] = ()
    ignore_pred: tuple[int | str, ...] = ()
    truth_sample: str | None = None
    """If given, a row without a true label is scored all the same."""
    # Checkpoints know a filter by its repr, and these change no result.
    true_lists: tuple[str, ...] = field(default=(), repr=False)
    pred_lists: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def parse(
        cls, missing: str, ignore_true: Any, ignore_pred: Any, truth_sample: Any = None
    ) -> Self:
        if truth_sample not in (None, "classes", "rows"):
            raise InputError(f"truth_sample is {truth_sample!r}. Pass 'classes' or 'rows'.")
        if missing not in ("raise", "drop"):
            raise InputError(f"missing is {missing!r}. Pass 'raise' or 'drop'.")
        return cls(
            missing == "drop",
            _parse_ignored(ignore_true, "ignore_true"),
            _parse_ignored(ignore_pred, "ignore_pred"),
            truth_sample,
            ignore_true.lists if isinstance(ignore_true, TypedLabels) else (),
            ignore_pred.lists if isinstance(ignore_pred, TypedLabels) else (),
        )

    @property
    def ignored_text(self) -> list[str]:
        """These may be misspelt. A number such as -1 is often listed just in case."""
        texts = [text for text in (*self.ignore_true, *self.ignore_pred) if isinstance(text, str)]
        return [t for t in texts if t not in ("", "True", "False") and not _WHOLE.fullmatch(t)]

    @property
    def needs_truth(self) -> bool:
        return (self.drop_missing and not self.truth_sample) or bool(self.ignore_true)

    @property
    def drops_rows(self) -> bool:
        return self.drop_missing or bool(self.ignore_true or self.ignore_pred)

    def ignored_by_truth(self, true: Labels) -> Array | None:
        return _rows_with(true, self.ignore_true, self.true_lists)

    def apply(
        self, start: int, true: Labels | None, pred: Labels, ignored_by_truth: Array | None
    ) -> tuple[Array | None, Omissions]:
        """The rows to keep of a block that begins at `start`, or None for all."""
        ignored = _either(ignored_by_truth, _rows_with(pred, self.ignore_pred, self.pred_lists))
        gaps = [true.missing if true and not self.truth_sample else None, pred.missing]
        if ignored is not None:  # a row that is ignored anyway may lack its other label
            gaps = [None if gap is None else gap & ~ignored for gap in gaps]
        missing = _either(*gaps)
        dropped = _either(ignored, missing)
        texts = tuple(sorted(_texts(true, self.ignore_true) | _texts(pred, self.ignore_pred)))
        if dropped is None or not (n_dropped := int(np.count_nonzero(dropped))):
            return None, Omissions(texts_found=texts)
        counts = [0 if gap is None else int(np.count_nonzero(gap)) for gap in gaps]
        first = start + int(missing.argmax()) if missing is not None and any(counts) else _NO_ROW
        return ~dropped, Omissions(n_dropped, counts[0], counts[1], first, texts)


def _rows_with(
    labels: Labels, ignored: tuple[int | str, ...], lists: tuple[str, ...]
) -> Array | None:
    for text in lists if labels.names is not None else ():
        if labels.isin([text]).any():  # as the subcluster 3,0 is
            raise InputError(
                f"{text} was taken for a list of labels to ignore, but it is a label itself. "
                f"Pass '\"{text}\"' to ignore that label, or repeat the flag for each of several."
            )
    return labels.isin(ignored) if ignored else None


def _texts(labels: Labels | None, ignored: tuple[int | str, ...]) -> set[str]:
    if not ignored or labels is None or labels.names is None:
        return set()
    texts = np.array([label for label in ignored if isinstance(label, str)], object)
    return set(texts[locate(texts, labels.names) >= 0]) if is_text(labels.names) else set()


def _either(first: Array | None, second: Array | None) -> Array | None:
    return first if second is None else second if first is None else first | second
