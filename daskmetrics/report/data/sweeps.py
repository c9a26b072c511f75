"""Sweeps: clusterings whose names differ only in the value of one setting."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._display import label

CLUSTERS = "clusters"
"""The setting of a sweep whose numbers are those of its clusters."""
_NUMBER = re.compile(r"((?:(?<==)-)?\d+(?:\.\d+)?(?:e-?\d+)?)")
_COUNTERS = ("seed", "state", "run", "fold", "rep", "repeat", "trial", "v", "version")
"""What is numbered, but has no order that a line could follow."""
_FEWEST_BESIDE_OTHERS = 3


class Sweep(NamedTuple):
    setting: str
    values: dict[Any, float]
    """That of each clustering, ascending."""
    name: str
    """What their names share."""


def sweeps_in(n_clusters: Mapping[Any, int]) -> list[Sweep]:
    """The longest comes first. Other algorithms may stand beside them."""
    alike = defaultdict(list)
    for name in n_clusters:
        alike[tuple(_NUMBER.split(label(name))[::2])].append(name)
    fewest = 2 if len(alike) == 1 else _FEWEST_BESIDE_OTHERS
    numbered = (numbers_in(names) for names in alike.values() if len(names) >= fewest)
    found = (_as_sweep(own, n_clusters) for own in numbered if own)
    return sorted(filter(None, found), key=lambda sweep: -len(sweep.values))


def _as_sweep(numbered: Sweep, n_clusters: Mapping[Any, int]) -> Sweep | None:
    values = numbered.values
    if all(n_clusters[name] == value for name, value in values.items()):
        return numbered._replace(setting=CLUSTERS)
    steps = np.diff([n_clusters[name] for name in values])
    has_trend = abs(steps.sum()) > abs(steps).sum() / 2
    is_setting = any(value % 1 for value in values.values()) or all(
        f"{numbered.setting}=" in str(name) for name in values
    )
    is_counter = numbered.setting.lower() in _COUNTERS
    return numbered if (has_trend or is_setting) and not is_counter else None


def numbers_in(names: Sequence[Any]) -> Sweep | None:
    """The one number in which some names differ, if that is all."""
    parts = [_NUMBER.split(label(name)) for name in names]
    if len({len(own) for own in parts}) != 1:
        return None
    varying = [at for at, column in enumerate(zip(*parts, strict=True)) if len(set(column)) > 1]
    if len(varying) != 1 or not (place := varying[0]) % 2:
        return None
    values = {name: float(own[place]) for name, own in zip(names, parts, strict=True)}
    if len(set(values.values())) < len(values):
        return None
    words = re.findall(r"[^\W\d_]+", parts[0][place - 1])
    shared = "".join([*parts[0][:place], "…", *parts[0][place + 1 :]])
    return Sweep(
        "".join(words[-1:]), dict(sorted(values.items(), key=lambda pair: pair[1])), shared
    )
