"""What `plan` returns."""

import json
from dataclasses import asdict, dataclass

from daskmetrics._core.schema import SHARED
from daskmetrics._display import Displayed, Figure, Section, number
from daskmetrics._job.planning import Forecast


def _size(n_bytes: float) -> Figure:
    units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"]
    power = min(len(units) - 1, (len(str(int(n_bytes))) - 1) // 3)
    return Figure(f"{n_bytes / 1000**power:.3g} {units[power]}")


def _inputs(names: tuple[str, ...]) -> str:
    others = [name for name in names if name in SHARED]
    compared = len(names) - len(others)
    return ", ".join([f"{compared:,} clusterings", *others] if compared > 1 else names)


@dataclass(frozen=True, repr=False)
class Plan(Displayed, Forecast):
    """The passes of an evaluation, with their bytes and tasks, and its projected memory.

    Attributes
    ----------
    n_rows, block_rows, n_threads : int
        The rows in all and in a block, and the threads that would work on them.
    passes : tuple
        For each pass, its `stages`, `inputs`, `n_bytes` and `n_tasks`.
    n_bytes, n_tasks : int
        Their totals. Bytes are decoded, so more than a compressed store sends.
    peak_memory : int
        Bytes per worker process at most, however many clusters there are.
    usual_memory : int
        The same for up to about a thousand clusters.
    notes : tuple of str
        What would be slow or refused, and what to do about it.

    Examples
    --------
    >>> import daskmetrics as dm
    >>> plan = dm.plan(labels_true=[0, 0, 1, 1], labels_pred=[0, 1, 1, 1])
    >>> plan.n_rows, len(plan.passes)
    (4, 1)
    """

    @property
    def n_bytes(self) -> int:
        """The decoded bytes that all passes read."""
        return sum(step.n_bytes for step in self.passes)

    @property
    def n_tasks(self) -> int:
        """The tasks of all passes."""
        return sum(step.n_tasks for step in self.passes)

    def to_json(self) -> str:
        """The plan, for a program to read.

        Returns
        -------
        str
            A JSON object of the attributes.
        """
        totals = {"n_bytes": self.n_bytes, "n_tasks": self.n_tasks}
        return json.dumps(totals | asdict(self), indent=2)

    def _describe(self) -> tuple[str, list[Section]]:
        passes = [
            [", ".join(p.stages), _inputs(p.inputs), _size(p.n_bytes), number(p.n_tasks)]
            for p in self.passes
        ]
        memory = [
            ["up to about 1,000 clusters", _size(self.usual_memory)],
            ["any number of clusters", _size(self.peak_memory)],
        ]
        return (
            f"Plan for {self.n_rows:,} rows in blocks of {self.block_rows:,}, "
            f"on {self.n_threads:,} threads",
            [
                Section("Passes", ["computes", "reads", "bytes", "tasks"], passes),
                Section("Peak memory per process, at most", (), memory),
                *([Section("Notes", remarks=self.notes)] if self.notes else []),
            ],
        )
