"""Labels that start anew in each group, told apart as "group/label"."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels, Vocabulary, among, encode, is_text
from daskmetrics._core.schema import BY
from daskmetrics._core.texts import Texts
from daskmetrics._kernels import Array


def restarted(block: Block) -> Block:
    groups = block.columns[BY].coded()
    true = block.true and _qualified(block.true, groups, block.singletons[0])
    pred = _qualified(block.pred, groups, block.singletons[1])
    return replace(block, true=true, pred=pred, as_given=block)


def among_given(names: Vocabulary, labels: Sequence[Any], restart: bool) -> Array:
    """Which of some names stand for one of `labels`, as those were given."""
    found = among(names, labels)
    if restart and labels and is_text(names):
        bools = [bool(label) for label in labels if label in (0, 1)]
        endings = tuple(map(_ending, (*labels, *bools)))
        found |= np.array([name.endswith(endings) for name in names.tolist()])
    return found


def _ending(label: Any) -> str:
    """How a label's name ends in any group. Quotes keep its slashes apart from the group's."""
    text = reserved.spelt(label)
    return "/" + (json.dumps(text, ensure_ascii=False) if {"/", '"'} & set(text) else text)


def _qualified(labels: Labels, groups: Labels, alone: tuple[Any, ...]) -> Labels:
    """Labels of singletons stay as they are, so that they are still known as such."""
    labels = labels.coded()
    width, known = max(1, len(labels.names)), ~labels.gaps
    pairs, codes = encode((groups.keys[known] + np.int64(1)) * width + labels.keys[known])
    names, prefixes = (
        labels.names.tolist(),
        [reserved.MISSING_TEXT, *map(reserved.spelt, groups.names.tolist())],
    )
    owners, members = (column.tolist() for column in np.divmod(pairs, width))
    texts = [
        reserved.spelt(name) if (name := names[m]) in alone else f"{prefixes[g]}{_ending(name)}"
        for g, m in zip(owners, members, strict=True)
    ]
    distinct, keys = Labels.of_texts(Texts.of(texts), None), np.full(len(known), -1, np.int32)
    keys[known] = distinct.keys[codes]
    return Labels(keys, distinct.names, labels.missing)
