"""An id of several columns, as one text such as "crm, 17"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._core.labels import Labels
from daskmetrics._core.texts import Texts
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Absent, Piece, Region, Source
from daskmetrics._io.values import arrow_texts, as_labels

_NUMBER_BYTES = 12


@dataclass(kw_only=True, repr=False)
class CompositeIds(Source):
    parts: Sequence[Source]

    @classmethod
    def of(cls, parts: Sequence[Source]) -> Self:
        return cls(
            name=" with ".join(dict.fromkeys(part.name for part in parts)),
            shape=parts[0].shape,
            dtype=np.dtype(object),
            chunks=max(part.chunks or () for part in parts) or None,
            text_bytes=sum(part.text_bytes or _NUMBER_BYTES for part in parts),
            in_process=any(part.in_process or isinstance(part, LazyArray) for part in parts),
            parts=parts,
        )

    def read(self, region: Region, absent: Absent) -> Piece:
        """An id is missing if any of its columns is."""
        texts = (_texts(as_labels(part.read(region, absent), part.name)) for part in self.parts)
        return arrow_texts(pc.binary_join_element_wise(*texts, pa.scalar(", ", pa.large_string())))

    def fingerprint(self) -> str | None:
        prints = [part.fingerprint() for part in self.parts]
        return None if None in prints else repr(prints)

    def marks(self) -> list[str | None]:
        return [mark for part in self.parts for mark in part.marks()]


def _texts(labels: Labels) -> Any:
    keys = pa.array(labels.keys, mask=labels.missing)
    if labels.names is None:
        return keys.cast(pa.large_string())
    if isinstance(labels.names, Texts):
        names = labels.names.as_arrow().cast(pa.large_string())
    else:
        names = pa.array(map(str, labels.names.tolist()), pa.large_string())
    # Escapes keep ("a, b", "c") and ("a", "b, c") apart.
    names = pc.replace_substring(pc.replace_substring(names, "\\", "\\\\"), ",", "\\,")
    return pc.if_else(pc.equal(names, ""), None, names).take(keys)
