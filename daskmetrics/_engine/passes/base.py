"""What every kind of pass provides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import FAN_IN, Graph, Ref
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._rows.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class Request(ABC):
    """Work that a recipe asks for. Its functions are pickled and sent to the workers."""

    order: ClassVar[int]
    """Cheap kinds run first, since what follows from them may join a later, costlier pass."""
    stage: str
    writes: bool = False
    """Whether its tasks write files, which a checkpoint cannot stand in for."""
    over: Inputs | None = None
    """What it reads in place of the rows of its clustering, such as the edges of a graph."""

    @property
    def pass_key(self) -> Hashable:
        """Requests of one kind and pass_key share a pass. By default each has its own."""
        return id(self)

    @abstractmethod
    def make_pass(self, asked: Any, inputs: Inputs, resources: Resources) -> "Pass[Any]":
        """Make one pass for `asked`, the requests of this `pass_key` with their clusterings."""


R = TypeVar("R", bound=Request)
Asked = Sequence[tuple[str, R]]


@dataclass(frozen=True)
class Cost:
    inputs: tuple[str, ...] = ()
    n_bytes: int = 0
    """The bytes that are read, once decoded, so more than a compressed store sends."""
    memory: int = 0
    """The most that the running tasks of a process take, for up to about a thousand clusters."""
    held: int = 0
    """The results that wait in a process meanwhile. A worker can spill those to its disk."""
    disk: int = 0
    """What passes through the disks of all workers."""
    growth: int = 0
    """What any number of clusters can add to that, in this pass and the later ones."""


def pass_for(
    asked: Asked[Request], inputs: Inputs, resources: Resources
) -> "tuple[Pass[Any], Inputs]":
    """The pass that serves some requests, and the inputs that it reads."""
    if (other := asked[0][1].over) is not None:  # their data must not travel with the requests
        asked, inputs = [(key, replace(request, over=None)) for key, request in asked], other
    return asked[0][1].make_pass(asked, inputs, resources), inputs


class Pass(ABC, Generic[R]):
    """It is sent to each worker once, and its tasks call its methods. So it holds no input data."""

    asked: Asked[R]
    merges: Sequence[Merge]
    """How the values of each request merge."""
    cut: object
    """Whatever decides which rows each part covers."""
    rounds: list[range]
    """Each round is one graph. Rounds may follow the cluster's size, so must change no result."""
    one_blas = False
    """Whether tasks call BLAS, which must then keep to one thread."""
    keeps = False
    """Whether it leaves values on the workers. A checkpoint has at most parts of it."""
    is_tiny = False
    """Whether it is one task's work, on inputs which that task reads."""

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(request.stage for _, request in self.asked))

    @property
    def key(self) -> object:
        """Tells it from other passes over the same inputs, for a checkpoint."""
        return type(self).__name__, [(key, r.stage) for key, r in self.asked], self.cut

    @abstractmethod
    def n_steps(self, span: range) -> float:
        """The sum of the costs that `build` gives to `Graph.step` for a round."""

    @abstractmethod
    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        """Add a round's tasks to `graph`, in which `job` is this pass. Gives their outcomes."""

    @abstractmethod
    def cost(self, inputs: Inputs, resources: Resources) -> Cost: ...

    def merge(self, *parts: Outcome) -> Outcome:
        return Outcome.merge(self.merges, parts)

    def conclude(self, outcomes: list[Outcome]) -> Outcome:
        """Merge the outcomes of all rounds on the client, continuing the graphs' merge tree."""
        while len(outcomes) > 1:
            starts = range(0, len(outcomes), FAN_IN)
            outcomes = [self.merge(*outcomes[start : start + FAN_IN]) for start in starts]
        return outcomes[0]


def concatenate(lists: Sequence[list[Any]]) -> list[Any]:
    return [item for items in lists for item in items]
