"""What a metric declares beside its formula, so that no general code names a metric."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict

from daskmetrics._core.columns import Column
from daskmetrics._distances.base import Distance
from daskmetrics._engine.findings import Findings
from daskmetrics._rows.inputs import Inputs

Ends = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Offers:
    """The defaults are those of a plain metric, as most are."""

    needs: tuple[str, ...] = ()
    """The extra columns of the schema that it reads."""
    takes_distance: bool = False
    """Whether it follows `distance`, and so can score a matrix of distances too."""
    distances: tuple[str, ...] | None = None
    """The only ones that it follows, if not all."""
    graph: Literal["needed", "preferred"] | None = None
    """Whether it reads a graph. If that is given, it reads no features."""
    counts_noise: bool = False
    """Whether an internal metric scores rows of noise, so that giving up on rows costs it."""
    of_objects: bool = False
    """Whether it scores objects. An image that rightly has none passes its gate."""
    columns: tuple[Column, ...] = ()
    """The columns that its statistic adds to the listings."""
    of_each_row: bool = False
    """Whether its statistic adds a column to `rows_out`, beside the silhouette's."""

    in_all: Callable[[Inputs, Distance], bool] | None = None
    """Whether `metrics="all"` computes it for some inputs, if not always."""
    shown_in_all: Callable[[Findings], bool] | None = None
    """Whether `metrics="all"` then reports it, if not always."""

    estimate: Callable[..., Ends | None] | None = None
    """The 95% interval of an estimate, from its statistic, the run's `Options` and its own."""
    estimated_by: tuple[str, ...] = ("sample_size", "tolerance")
    """The arguments that ask for that estimate."""
    jackknife: Literal["table", "entropies"] | None = "table"
    """How `intervals=True` treats an external metric. The bias of entropies is understood."""
    shifts: Callable[[Any], list[float] | None] | None = None
    """For an internal metric with paired differences: what leaving out each fold adds to it."""

    votes: Literal["labels", "batches", "unless others do", "never"] = "unless others do"
    """What it speaks for in a comparison with batches. By default that is the labels, but only if
    it is proof to chance or no such metric is there. "labels" says that it also does wherever all
    have equally many clusters."""
    twin: str | None = None
    """A metric with the same values, beside which it has no vote."""
    caution: Callable[[Sequence[float]], str | None] | None = None
    """A warning for a comparison, given its score for each clustering."""
    redefinition: Callable[[Mapping[str, Any]], str | None] | None = None
    """How reports of format 1 and 2 computed it differently, given the options that decide it."""


class Facts(TypedDict):
    """The keywords of a metric's decorator."""

    code: str
    better: Literal["higher", "lower"]
    bounds: tuple[float, float]
    symmetric: NotRequired[bool]
    chance_proof: NotRequired[bool]
    offers: NotRequired[Offers]
