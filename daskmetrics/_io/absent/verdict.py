"""The stored arrays that an input is read from, and whether each may lack the chunks it does."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from daskmetrics._io.absent.chunk_map import ChunkMap
from daskmetrics._io.absent.rows import judge_features, judge_labels, judge_mask
from daskmetrics._io.conventions.anndata import Categorical, Nullable
from daskmetrics._io.conventions.characters import JoinedCharacters
from daskmetrics._io.source import Source


@dataclass(frozen=True)
class StoredArray:
    """An array in Zarr or HDF5, with what its input tells of its values."""

    source: Source
    n_feature_rows: int | None = None
    """The rows of X, if it is read for X."""
    is_mask: bool = False
    mask: Source | None = None
    """Says which of its values are missing."""
    is_constant: bool = False
    """Whether it is known to hold one value."""
    is_text: bool = False
    """Whether each row holds the characters of one label."""

    def chunk_map(self) -> ChunkMap | None:
        """Find its absent chunks. Gives None if whole datasets that it is made of are lost."""
        found: ChunkMap | None = getattr(self.source, "chunk_map")()  # noqa: B009
        return found

    def judge(self, chunks: ChunkMap | None) -> str | None:
        """Why it is implausible that its absent chunks hold only the fill value, if it is."""
        if chunks is None:
            return "they are datasets that it refers to, and that are not there"
        shape = self.source.shape
        if not chunks.absent.any() or self.is_constant or self._masks_out(chunks):
            return None
        if self.is_mask:
            return judge_mask(chunks)
        if chunks.absent.all():
            return None if max(shape) == 1 else "none of its chunks is stored"
        if self.is_text:  # only empty text leaves its first characters blank
            return "their labels would be empty text" if chunks.absent[:, 0].any() else None
        if self.n_feature_rows is not None and len(shape) == 2:
            is_transposed = shape[0] != self.n_feature_rows == shape[1]
            return judge_features(chunks, axis=int(is_transposed))
        if sum(length > 1 for length in shape) == 1:
            return judge_labels(chunks)
        from daskmetrics._io.absent.images import judge_image  # SciPy is slow to import

        return judge_image(chunks)

    def _masks_out(self, chunks: ChunkMap) -> bool:
        if self.mask is None:
            return False
        regions = map(chunks.region, chunks.sample(chunks.absent))
        return all(np.all(self.mask.read(region, Counter())) for region in regions)


def stored_arrays(source: Source, n_feature_rows: int | None) -> Iterator[StoredArray]:
    if hasattr(source, "chunk_map"):
        yield StoredArray(source, n_feature_rows)
    elif isinstance(source, Nullable):
        (mask,) = source.others
        yield from (replace(a, mask=mask) for a in stored_arrays(source.inner, n_feature_rows))
        yield from (replace(a, is_mask=True) for a in stored_arrays(mask, None))
    elif isinstance(source, Categorical):
        is_constant = len(source.names.keys) == 1
        yield from (replace(a, is_constant=is_constant) for a in stored_arrays(source.inner, None))
        yield from stored_arrays(source.others[0], None)
    elif isinstance(source, JoinedCharacters):
        is_text = len(source.shape) == 1
        yield from (replace(a, is_text=is_text) for a in stored_arrays(source.inner, None))
    else:
        for value in vars(source).values():
            for part in value if isinstance(value, tuple | list) else [value]:
                if isinstance(part, Source):
                    yield from stored_arrays(part, n_feature_rows)
