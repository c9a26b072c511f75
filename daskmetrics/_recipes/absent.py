"""What becomes of chunks that a store lacks."""

from collections.abc import Collection

from daskmetrics._engine.run import Runner
from daskmetrics._sources.lazy import LazyArray
from daskmetrics._warnings import warn
from daskmetrics.errors import DamagedDataError


class AbsentChunks:
    def __init__(self, runner: Runner, strict: bool, allow_absent: Collection[str]) -> None:
        self._runner, self._inputs, self._strict = runner, runner.inputs, strict
        self._reported: set[str] = set()
        sources = self._inputs.sources.items()
        self._with_gaps = {key: s for key, s in sources if key.partition("[")[0] in allow_absent}

    def before(self) -> None:
        for key, source in self._inputs.sources.items():
            if self._strict and isinstance(source, LazyArray) and key not in self._with_gaps:
                warn(f"strict cannot see absent chunks behind the Dask array {key}. Pass a path.")

    def after_pass(self) -> None:
        for name in sorted(self._runner.absent.keys() - self._reported):
            self._reported.add(name)
            self._report(name, self._runner.absent[name])

    def counts(self) -> dict[str, int]:
        """For each array that lacks chunks, how many."""
        return dict(self._runner.absent)

    def _report(self, name: str, count: int) -> None:
        if any(f"{name}/".startswith(f"{source.name}/") for source in self._with_gaps.values()):
            return
        cause = (
            f"{name} lacks {count:,} of its stored chunks, which read as its fill value. Writers "
            "omit chunks that hold only that value, but so does an unfinished write or copy."
        )
        if self._strict:
            raise DamagedDataError(
                f"{cause} Write it with all its chunks or, if they are background, name it "
                "in allow_absent (--allow-absent)."
            )
        warn(f"{cause} Pass strict=True (--strict) to refuse them, or allow_absent to accept them.")
