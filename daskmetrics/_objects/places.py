"""Where the missed and the invented objects lie, from one more read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.columns import Column, Describes
from daskmetrics._core.labels import Vocabulary, locate
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, Statistic, run
from daskmetrics._kernels import Array
from daskmetrics._objects.matching import Objects
from daskmetrics._tables.statistics import with_ignored

POSITION = Column(name="position", kind="place", meaning="Its first pixel, if it has no match.")
_NOWHERE = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Places(Describes):
    """Those of the missed objects and those of the invented ones, by label."""

    missed: dict[Any, Any]
    invented: dict[Any, Any]

    def of(self, listed: dict[str, Array]) -> Array:
        """A column for `Objects.listed`."""
        labels = zip(listed["class"].tolist(), listed["cluster"].tolist(), strict=True)
        places = (self.invented.get(p) if t is None else self.missed.get(t) for t, p in labels)
        return np.fromiter(places, object, len(listed["class"]))


def places_of(objects: Statistic[Objects]) -> Statistic[Places]:
    return Statistic(f"PLACES {objects.name}", partial(_places, objects))


def _firsts(restart: bool, wanted: Sequence[Vocabulary], block: Block) -> Array:
    block, found = with_ignored(restart, block), []
    for labels, known in zip((block.true, block.pred), wanted, strict=True):
        firsts = np.full(len(known), _NOWHERE)
        if labels and len(known):
            coded = labels.coded()
            places = np.append(locate(coded.names, known), np.int32(-1))
            if len(rows := np.flatnonzero((places >= 0)[coded.keys])):
                np.minimum.at(firsts, places[coded.keys[rows]], block.positions_at(rows))
        found.append(firsts)
    return np.concatenate(found)


def _earliest(parts: Sequence[Array]) -> Array:
    return np.asarray(np.min(parts, axis=0))


def _places(statistic: Statistic[Objects], scope: Scope) -> Recipe[Places]:
    scope.note("If objects are missed or invented, their positions take one more read.")
    wanted = (yield from statistic).unmatched()
    if not any(map(len, wanted)):
        return Places({}, {})
    leaf = partial(_firsts, scope.inputs.objects_restart, wanted)
    firsts = yield from run(
        Reduction(stage="positions", leaf=leaf, merge=_earliest, features=False)
    )
    missed, invented = (
        dict(zip(labels.tolist(), map(scope.inputs.place, own.tolist()), strict=True))
        for labels, own in zip(wanted, np.split(firsts, [len(wanted[0])]), strict=True)
    )
    return Places(missed, invented)
