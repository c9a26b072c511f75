"""Inputs for the passes that read ids. Their rows are not scored, so they form no `Block`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import IDS
from daskmetrics._io.source import Piece, Region, Source
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.making import BlockMaker
from daskmetrics._rows.omissions import Omissions


@dataclass(frozen=True)
class IdRows:
    """Consecutive ids of one input."""

    start: int
    ids: Labels
    values: Labels | None
    """The column that is read with them: that input's labels, or another input's ids."""


class _IdRowsMaker(BlockMaker):
    def blocks(
        self, region: Region, read: Callable[[str], Piece], keys: Collection[str]
    ) -> Callable[[str], tuple[IdRows, Omissions]]:
        columns = {key: self.checked(key, read(key), region) for key in keys}
        rows = IdRows(region[0].start, columns.pop(IDS), next(iter(columns.values()), None))
        return lambda key: (rows, Omissions())


class IdInputs(Inputs):
    @classmethod
    def of(cls, ids: Source, values: Mapping[str, Source]) -> Self:
        """`values` has at most one source, under the key that messages show."""
        return cls({**values, IDS: ids}, RowFilter())

    @property
    def clusterings(self) -> list[str]:
        return [IDS]

    def needed(self, clusterings: Iterable[str], truth: bool, features: bool) -> dict[str, Source]:
        return dict(self.sources)

    def block_maker(self) -> BlockMaker:
        return _IdRowsMaker(**vars(super().block_maker()))
