"""What `plan` returns."""

import json
from dataclasses import asdict, dataclass

from daskmetrics._core.schema import SHARED
from daskmetrics._display import Displayed, Figure, Section, counted, number
from daskmetrics._engine.memory import usable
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
    memory_limit : int
        The bytes that the smallest worker process has.
    fits : bool
        Whether `usual_memory` stays within that limit. The table shows it for both bounds.
    disk_bytes : int
        The most that a pass writes to temporary files, on all workers together.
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

    @property
    def fits(self) -> bool:
        """Whether each process has the memory for up to about a thousand clusters."""
        return self.usual_memory <= usable(self.memory_limit)

    def to_json(self) -> str:
        """The plan, for a program to read.

        Returns
        -------
        str
            A JSON object of the attributes.
        """
        totals = {"n_bytes": self.n_bytes, "n_tasks": self.n_tasks, "fits": self.fits}
        return json.dumps(totals | asdict(self), indent=2)

    def _describe(self) -> tuple[str, list[Section]]:
        passes = [
            [", ".join(p.stages), _inputs(p.inputs), _size(p.n_bytes), number(p.n_tasks)]
            for p in self.passes
        ]
        bounds = {
            "up to about 1,000 clusters": self.usual_memory,
            "any number of clusters": self.peak_memory,
        }
        room, limit = usable(self.memory_limit), _size(self.memory_limit)
        memory = [
            [clusters, _size(bound), "fits" if bound <= room else "may not fit"]
            for clusters, bound in bounds.items()
        ]
        notes = [*self.notes]
        if self.disk_bytes:
            notes.append(f"About {_size(self.disk_bytes)} go through temporary files.")
        if not self.fits:
            notes.append("Give each thread more memory, or lower daskmetrics.block-size.")
        return (
            f"Plan for {counted(self.n_rows, 'row')} in blocks of {self.block_rows:,}, "
            f"on {counted(self.n_threads, 'thread')}",
            [
                Section("Passes", ["computes", "reads", "bytes", "tasks"], passes),
                Section(f"Peak memory of a process that has {limit}, at most", (), memory),
                *([Section("Notes", remarks=notes)] if notes else []),
            ],
        )
