"""Which rows are left out or stand alone, for a label that is missing, ignored or noise."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import BATCH, BY, IDS, Block
from daskmetrics._core.labels import Labels, is_text, locate
from daskmetrics._core.table import Singletons
from daskmetrics._io.values import as_label
from daskmetrics._kernels import Array
from daskmetrics._rows.noise import WHOLE_NUMBER, NoiseEvidence
from daskmetrics.errors import InputError

_NO_ROW = 2**63

Listed = tuple[int | str, ...]


@dataclass(frozen=True)
class TypedLabels:
    """Labels from a command line, where a comma may part labels or be part of one."""

    labels: tuple[str, ...]
    lists: tuple[str, ...]
    """The texts that were split at commas. None of them may turn out to be a label."""


def parse_labels(labels: Any, argument: str) -> Listed:
    """Each label as a number and as text, since AnnData and command lines spell 0 as '0'."""
    labels = labels.labels if isinstance(labels, TypedLabels) else labels
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    single = isinstance(labels, str | bytes) or not isinstance(labels, Iterable)
    forms: set[int | str] = set()
    for value in () if labels is None else [labels] if single else labels:
        label = as_label(value, argument)
        if label is None:
            cure = "drop" if argument.startswith("ignore") else "singleton"
            raise InputError(f"{argument} lists a missing value. Pass missing={cure!r} instead.")
        forms |= {label, str(label)}
        if isinstance(label, str) and (whole := WHOLE_NUMBER.fullmatch(label)):
            forms.add(int(whole[1]))
        elif label in ("True", "False"):
            forms.add(label == "True")
    return tuple(sorted(forms, key=repr))


def _parse_noise(noise: Any) -> Listed | None:
    """None for "auto". False and "none" mean no labels, and not the labels 0 and "none"."""
    if isinstance(noise, str | bool) and noise in ("auto", True, "none", False):
        return None if noise in ("auto", True) else ()
    return parse_labels(noise, "noise")


def without(labels: Listed, others: Listed) -> Listed:
    return tuple(label for label in labels if label not in others)


@dataclass(frozen=True)
class Omissions:
    """Rows that one clustering leaves out, or takes for noise."""

    dropped: int = 0
    missing: tuple[int, ...] = (0, 0, 0, 0)
    """Of the truth, the clustering, the groups and the batches."""
    first_missing: int = _NO_ROW
    texts_found: tuple[str, ...] = ()
    """Those of the filter's `listed_text` that are labels."""
    echoes: tuple[int, ...] = (0, 0)
    """Of the rows that the truth, and then the clustering, ignores: those that have such a label
    on the other side too, less those that do not. Above 0, it is background on both sides."""
    digest: int = 0
    """Tells different sets of scored rows apart."""
    ungrouped: int = 0
    """Those that were left out for want of a group alone."""
    n_noise: tuple[int, ...] = (0, 0)
    """The scored rows that are noise in the truth, and in the clustering."""
    noise_digest: int = 0
    """Tells different sets of the latter apart."""
    evidence: tuple[NoiseEvidence, ...] = (NoiseEvidence(), NoiseEvidence())
    """Of the truth and of the clustering, where it was still open which labels are noise."""

    def __add__(self, other: Self) -> "Omissions":
        return Omissions(
            self.dropped + other.dropped,
            tuple(map(sum, zip(self.missing, other.missing, strict=True))),
            min(self.first_missing, other.first_missing),
            tuple(sorted({*self.texts_found, *other.texts_found})),
            tuple(map(sum, zip(self.echoes, other.echoes, strict=True))),
            (self.digest + other.digest) % 2**64,
            self.ungrouped + other.ungrouped,
            tuple(map(operator.add, self.n_noise, other.n_noise)),
            (self.noise_digest + other.noise_digest) % 2**64,
            tuple(map(operator.add, self.evidence, other.evidence)),
        )


@dataclass(frozen=True)
class RowFilter:
    missing: str = "raise"
    ignore_true: Listed = ()
    ignore_pred: Listed = ()
    truth_sample: str | None = None
    """If given, a row without a true label is scored all the same."""
    singletons_true: Listed = ()
    singletons_pred: Listed = ()
    noise_true: Listed | None = ()
    noise_pred: Listed | None = ()
    """None while the labels themselves are yet to tell."""
    groupless: bool = False
    """Whether a row that lacks a group is scored all the same, in the group of missing labels."""
    digests: bool = False
    # Checkpoints know a filter by its repr, and these change no result.
    true_lists: tuple[str, ...] = field(default=(), repr=False)
    pred_lists: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def parse(
        cls, missing: str = "raise", truth_sample: Any = None, noise: Any = (), **given: Any
    ) -> Self:
        """`given` has lists of labels by the names of their arguments."""
        if truth_sample not in (None, "classes", "rows"):
            raise InputError(f"truth_sample is {truth_sample!r}. Pass 'classes' or 'rows'.")
        if missing not in ("raise", "drop", "singleton"):
            raise InputError(f"missing is {missing!r}. Pass 'raise', 'drop' or 'singleton'.")
        fields: dict[str, Any] = {name: parse_labels(v, name) for name, v in given.items()}
        named = _parse_noise(noise)
        for side in ("true", "pred"):
            names = ignore, singletons = f"ignore_{side}", f"singletons_{side}"
            if both := set(fields.get(ignore, ())) & set(fields.get(singletons, ())):
                raise InputError(
                    f"{ignore} and {singletons} both list {min(map(str, both))}. Choose whether "
                    "those rows are left out, or scored each as a cluster of its own."
                )
            typed = (t for t in (*map(given.get, names), noise) if isinstance(t, TypedLabels))
            fields[f"{side}_lists"] = tuple(text for labels in typed for text in labels.lists)
            if missing == "singleton":
                fields[singletons] = (*fields.get(singletons, ()), *reserved.FOR_MISSING)
            fields[f"noise_{side}"] = None
            if named is not None:
                taken = *fields.get(ignore, ()), *fields.get(singletons, ())
                fields[f"noise_{side}"] = without(named, taken)
        return cls(missing, truth_sample=truth_sample, groupless=missing == "singleton", **fields)

    @property
    def singletons(self) -> Singletons:
        return self.singletons_true, self.singletons_pred

    @property
    def noise(self) -> Singletons:
        return self.noise_true or (), self.noise_pred or ()

    @property
    def listed_text(self) -> list[str]:
        """These may be misspelt. A number such as -1 is often listed just in case."""
        listed = *self.ignore_true, *self.ignore_pred, *self.singletons_true, *self.singletons_pred
        texts = (t for t in (*listed, *self.noise[0], *self.noise[1]) if isinstance(t, str))
        usual = ("", "True", "False", reserved.MISSING_TEXT)
        return [t for t in dict.fromkeys(texts) if not (t in usual or WHOLE_NUMBER.fullmatch(t))]

    @property
    def needs_truth(self) -> bool:
        return (self.missing == "drop" and not self.truth_sample) or bool(self.ignore_true)

    @property
    def drops_rows(self) -> bool:
        return self.missing == "drop" or bool(self.ignore_true or self.ignore_pred)

    def with_unmatched_singletons(self) -> Self:
        """A join gives the label of missing rows to the ids that an input lacks."""
        true, pred = (
            tuple(dict.fromkeys((*own, *reserved.FOR_MISSING))) for own in self.singletons
        )
        return replace(self, singletons_true=true, singletons_pred=pred, groupless=True)

    def _listed(self, is_true: bool) -> Listed:
        if is_true:
            return self.ignore_true + self.singletons_true
        return self.ignore_pred + self.singletons_pred

    def filled(self, labels: Labels, is_true: bool) -> Labels:
        """Empty text becomes missing, and missing labels get one if they are singletons."""
        if "" not in self._listed(is_true) + self.noise[not is_true]:
            labels = _without_blanks(labels)
        if self.missing != "singleton" or (is_true and self.truth_sample):
            return labels
        return labels.filled()

    def find_noise(self, labels: Labels | None, is_true: bool) -> tuple[Listed, NoiseEvidence]:
        """The labels that are noise among these, and why if no argument names them."""
        named = self.noise_true if is_true else self.noise_pred
        if named is not None or labels is None:
            return named or (), NoiseEvidence()
        evidence = NoiseEvidence.of(labels, self._listed(is_true))
        return parse_labels(evidence.noise, "noise"), evidence

    def apply(self, block: Block) -> tuple[Block, Omissions]:
        true, pred = block.true and self.filled(block.true, True), self.filled(block.pred, False)
        _check_lists(true, self.true_lists)
        _check_lists(pred, self.pred_lists)
        columns = dict(block.columns)
        if BATCH in columns:
            columns[BATCH] = _without_blanks(columns[BATCH])
        if BY in columns and self.groupless:
            columns[BY] = columns[BY].filled()
        by_true, by_pred = _rows_with(true, self.ignore_true), _rows_with(pred, self.ignore_pred)
        needed = None if self.truth_sample else true, pred, columns.get(BY), columns.get(BATCH)
        gaps = [labels.missing if labels else None for labels in needed]
        unusable, ignored = reduce(_either, gaps[1:]), _either(by_true, by_pred)
        if ignored is not None:  # a row that is ignored anyway may lack its other labels
            gaps = [None if gap is None else gap & ~ignored for gap in gaps]
        missing = reduce(_either, gaps)
        dropped, counts = _either(ignored, missing), tuple(map(_count, gaps))
        true_noise, true_evidence = self.find_noise(true, True)
        pred_noise, pred_evidence = self.find_noise(pred, False)
        block = replace(
            block,
            true=true,
            pred=pred,
            columns=columns,
            keep=_others(dropped),
            keep_unignored=_others(unusable),
            singletons=(self.singletons_true + true_noise, self.singletons_pred + pred_noise),
            noise=(true_noise, pred_noise),
        )
        texts = _texts(true, self.ignore_true + block.singletons[0])
        texts |= _texts(pred, self.ignore_pred + block.singletons[1])
        first = block.start + int(missing.argmax()) if missing is not None and any(counts) else None
        noise_rows = block.noise_rows[1]
        return block, Omissions(
            dropped=_count(dropped),
            missing=counts,
            first_missing=_NO_ROW if first is None else first,
            texts_found=tuple(sorted(texts)),
            echoes=(_echo(by_true, pred, self.ignore_true), _echo(by_pred, true, self.ignore_pred)),
            digest=_digest(block) if self.digests else 0,
            ungrouped=_count(missing) - _count(reduce(_either, (gaps[0], gaps[1], gaps[3]))),
            n_noise=tuple(map(_count, block.noise_rows)),
            noise_digest=0 if noise_rows is None else int(block.row_hashes(noise_rows).sum()),
            evidence=(true_evidence, pred_evidence),
        )


def _without_blanks(labels: Labels) -> Labels:
    """Zarr, HDF5 and many tables store a missing text as an empty one."""
    if labels.names is None or not _texts(labels, ("",)):
        return labels
    return Labels(labels.keys, labels.names, labels.gaps | labels.isin([""]))


def _others(rows: Array | None) -> Array | None:
    """None stands for all."""
    return ~rows if rows is not None and rows.any() else None


def _check_lists(labels: Labels | None, lists: tuple[str, ...]) -> None:
    for text in lists:
        if labels and labels.names is not None and labels.isin([text]).any():  # as subcluster 3,0
            raise InputError(
                f"{text} was taken for a list of labels, but it is a label itself. "
                f"Pass '\"{text}\"' for that label, or repeat the flag for each of several."
            )


def _rows_with(labels: Labels | None, listed: Listed) -> Array | None:
    return labels.isin(listed) if labels and listed else None


def _count(rows: Array | None) -> int:
    return 0 if rows is None else int(np.count_nonzero(rows))


def _echo(ignored: Array | None, other: Labels | None, listed: Listed) -> int:
    if ignored is None or other is None:
        return 0
    return 2 * _count(ignored & other.isin(listed)) - _count(ignored)


def _digest(block: Block) -> int:
    """Of the rows left out or, if ids tell which rows there are, of those that are kept."""
    if IDS in block.columns:
        return int(block.row_hashes()[... if block.keep is None else block.keep].sum())
    return 0 if block.keep is None else int(block.row_hashes()[~block.keep].sum())


def _texts(labels: Labels | None, listed: Listed) -> set[str]:
    if not listed or labels is None or labels.names is None:
        return set()
    texts = np.array([label for label in listed if isinstance(label, str)], object)
    return set(texts[locate(texts, labels.names) >= 0]) if is_text(labels.names) else set()


def _either(first: Array | None, second: Array | None) -> Array | None:
    return first if second is None else second if first is None else first | second
