"""Flags such as `--ignore-pred`, in which a comma may part labels or be part of one."""

import re
from collections.abc import Sequence

from daskmetrics._rows.label_lists import TypedLabels


def _split(text: str) -> list[str]:
    if re.fullmatch(r'".*"', text):
        return [text[1:-1]]
    if re.fullmatch(r"-?\d+(, *-?\d+)*", text):
        return re.split(", *", text)
    return re.split(",(?! )", text)


def typed_labels(texts: Sequence[str]) -> TypedLabels:
    return TypedLabels(
        labels=tuple(label for text in texts for label in _split(text)),
        lists=tuple(text for text in texts if len(_split(text)) > 1),
    )


def typed_noise(texts: Sequence[str]) -> TypedLabels | str:
    """A label that is really spelt none or auto goes in double quotes."""
    if not texts or list(texts) == ["auto"]:
        return "auto"
    return typed_labels(() if list(texts) == ["none"] else texts)
