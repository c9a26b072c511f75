"""What a pass notices about the rows that a clustering leaves out, or takes for noise."""

import operator
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from daskmetrics._rows.noise import NoiseEvidence

NO_ROW = 2**63


@dataclass(frozen=True)
class Omissions:
    dropped: int = 0
    missing: Mapping[str, int] = field(default_factory=dict)
    """For each role, the rows that lack its value and are not ignored anyway."""
    missing_alone: Mapping[str, int] = field(default_factory=dict)
    """For each extra column, the rows that lack its value and no other."""
    first_missing: int = NO_ROW
    bad_weights: Mapping[str, int] = field(default_factory=dict)
    """How many weights have each fault."""
    texts_found: tuple[str, ...] = ()
    """Those of the filter's `listed_text` that are labels."""
    background_votes: tuple[int, ...] = (0, 0)
    """For the labels that the truth ignores, and then those that the clustering does.

    An ignored row votes 1 if the other side gives it such a label too, and otherwise -1. Above 0,
    the label is background on both sides.
    """
    digest: int = 0
    """It tells different sets of scored rows apart."""
    n_noise: tuple[int, ...] = (0, 0)
    """The scored rows that are noise in the truth, and in the clustering."""
    noise_digest: int = 0
    """It tells different sets of the clustering's noise apart."""
    evidence: tuple[NoiseEvidence, ...] = (NoiseEvidence(), NoiseEvidence())
    """For the truth and the clustering, while it is open which labels are noise."""

    def __add__(self, other: Self) -> "Omissions":
        return Omissions(
            dropped=self.dropped + other.dropped,
            missing=dict(Counter(self.missing) + Counter(other.missing)),
            missing_alone=dict(Counter(self.missing_alone) + Counter(other.missing_alone)),
            first_missing=min(self.first_missing, other.first_missing),
            bad_weights=dict(Counter(self.bad_weights) + Counter(other.bad_weights)),
            texts_found=tuple(sorted({*self.texts_found, *other.texts_found})),
            background_votes=tuple(
                map(operator.add, self.background_votes, other.background_votes)
            ),
            digest=(self.digest + other.digest) % 2**64,
            n_noise=tuple(map(operator.add, self.n_noise, other.n_noise)),
            noise_digest=(self.noise_digest + other.noise_digest) % 2**64,
            evidence=tuple(map(operator.add, self.evidence, other.evidence)),
        )
