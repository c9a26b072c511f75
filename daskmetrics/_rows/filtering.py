"""Which rows are left out or stand alone, for a label that is missing, ignored or noise."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels, is_text, locate
from daskmetrics._core.schema import IDS, PRED, ROLES, TRUE
from daskmetrics._core.singletons import Singletons
from daskmetrics._core.weights import HEAVIEST
from daskmetrics._kernels import Array
from daskmetrics._rows.label_lists import Listed, TypedLabels, parse_labels, parse_noise, without
from daskmetrics._rows.noise import WHOLE_NUMBER, NoiseEvidence
from daskmetrics._rows.omissions import NO_ROW, Omissions
from daskmetrics.errors import InputError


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
    """They are None while the labels themselves are yet to tell which are noise."""
    fills_gaps: bool = False
    """Whether an extra column that may be missing gets the reserved label where it is."""
    digests: bool = False
    has_weights: bool = False
    """Rows that weigh nothing are then left out."""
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
        named = parse_noise(noise)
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
        return cls(missing, truth_sample=truth_sample, fills_gaps=missing == "singleton", **fields)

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
        return (
            self.missing == "drop" or self.has_weights or bool(self.ignore_true or self.ignore_pred)
        )

    def with_unmatched_singletons(self) -> Self:
        """A join gives the label of missing rows to the ids that an input lacks."""
        true, pred = (
            tuple(dict.fromkeys((*own, *reserved.FOR_MISSING))) for own in self.singletons
        )
        return replace(self, singletons_true=true, singletons_pred=pred, fills_gaps=True)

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

    def _filled_extra(self, name: str, labels: Labels) -> Labels:
        if (role := ROLES.get(name)) is None:  # ids are never missing
            return labels
        if role.blank_is_missing:
            labels = _without_blanks(labels)
        return labels.filled() if role.may_be_missing and self.fills_gaps else labels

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
        columns = {name: self._filled_extra(name, own) for name, own in block.columns.items()}
        by_true, by_pred = _rows_with(true, self.ignore_true), _rows_with(pred, self.ignore_pred)
        needed = {TRUE: None if self.truth_sample else true, PRED: pred, **columns}
        gaps = {
            name: own.missing for name, own in needed.items() if own and own.missing is not None
        }
        unusable, ignored = _any_but(gaps, TRUE), _either(by_true, by_pred)
        if ignored is not None:  # a row that is ignored anyway may lack its other labels
            gaps = {name: gap & ~ignored for name, gap in gaps.items()}
        missing = _any_but(gaps, None)
        dropped, n_missing = _either(ignored, missing), _count(missing)
        weightless, bad_weights = _weightless(block.all_weights, dropped)
        dropped, unusable = _either(dropped, weightless), _either(unusable, weightless)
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
        first = block.start + int(missing.argmax()) if missing is not None and n_missing else NO_ROW
        noise_rows = block.noise_rows[1]
        return block, Omissions(
            dropped=_count(dropped),
            missing={name: _count(gap) for name, gap in gaps.items()},
            missing_alone={
                name: n_missing - _count(_any_but(gaps, name)) for name in gaps if name in columns
            },
            first_missing=first,
            bad_weights=bad_weights,
            texts_found=tuple(sorted(texts)),
            background_votes=(
                _background_votes(by_true, pred, self.ignore_true),
                _background_votes(by_pred, true, self.ignore_pred),
            ),
            digest=_digest(block) if self.digests else 0,
            n_noise=tuple(map(_count, block.noise_rows)),
            noise_digest=0 if noise_rows is None else int(block.row_hashes(noise_rows).sum()),
            evidence=(true_evidence, pred_evidence),
        )


def _weightless(
    weights: Array | None, dropped: Array | None
) -> tuple[Array | None, dict[str, int]]:
    """The rows without a usable weight, and the faults of those that would be scored."""
    if weights is None or (weights.min(initial=1) > 0 and weights.max(initial=1) <= HEAVIEST):
        return None, {}
    scored = weights if dropped is None else weights[~dropped]
    faults = {
        "negative": scored < 0,
        "missing": np.isnan(scored),
        "infinite": scored == np.inf,
        "too large": (scored > HEAVIEST) & (scored < np.inf),
    }
    counts = {fault: count for fault, rows in faults.items() if (count := _count(rows))}
    return ~((weights > 0) & (weights <= HEAVIEST)), counts


def _without_blanks(labels: Labels) -> Labels:
    """Zarr, HDF5 and many tables store a missing text as an empty one."""
    if labels.names is None or not _texts(labels, ("",)):
        return labels
    return Labels(labels.keys, labels.names, labels.gaps | labels.isin([""]))


def _any_but(gaps: Mapping[str, Array], excepted: str | None) -> Array | None:
    return reduce(_either, (gap for name, gap in gaps.items() if name != excepted), None)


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


def _background_votes(ignored: Array | None, other: Labels | None, listed: Listed) -> int:
    if ignored is None or other is None:
        return 0
    return 2 * _count(ignored & other.isin(listed)) - _count(ignored)


def _digest(block: Block) -> int:
    """It hashes the rows left out or, if ids tell which rows there are, those that are kept."""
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
