"""The labels that an argument such as `ignore_pred` lists."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._io.values import as_label
from daskmetrics._rows.noise import WHOLE_NUMBER
from daskmetrics.errors import InputError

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


def parse_noise(noise: Any) -> Listed | None:
    """None for "auto". False and "none" mean no labels, and not the labels 0 and "none"."""
    if isinstance(noise, str | bool) and noise in ("auto", True, "none", False):
        return None if noise in ("auto", True) else ()
    return parse_labels(noise, "noise")


def without(labels: Listed, others: Listed) -> Listed:
    return tuple(label for label in labels if label not in others)
