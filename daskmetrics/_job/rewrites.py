"""Noticing that an input was written to while it was being scored."""

from contextlib import suppress

from daskmetrics._io.source import titled
from daskmetrics._rows.inputs import Inputs
from daskmetrics._warnings import warn
from daskmetrics.errors import DamagedDataError, InputError, PathNotFoundError, StorageError


class Watch:
    """Passes that saw different data would combine into a score of neither."""

    def __init__(self, inputs: Inputs) -> None:
        self._sources = inputs.stored
        self.marks: dict[str, object] = {}
        for key, source in self._sources.items():
            with suppress(InputError, StorageError):  # one may read without a right to list
                self.marks[key] = source.marks()

    def rewritten(self) -> DamagedDataError | None:
        changed = [titled(key, self._sources[key]) for key in self.marks if self._differs(key)]
        if not changed:
            return None
        return DamagedDataError(
            f"{' and '.join(changed)} changed during the run, so the scores would mix old and new "
            "values. Score it once nothing writes to it."
        )

    def _differs(self, key: str) -> bool:
        try:
            return self._sources[key].marks() != self.marks[key]
        except (PathNotFoundError, DamagedDataError):
            return True
        except StorageError as error:
            warn(f"{error} So it is not known whether {key} changed during the run.")
            return False
