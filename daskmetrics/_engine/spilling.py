"""Values that wait on this machine's disk, where there is no cluster to hold them."""

import pickle
import shutil
import struct
import tempfile
import uuid
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from daskmetrics._engine.settings import temporary_directory
from daskmetrics.errors import StorageError

_SPAN = struct.Struct("2q")


@contextmanager
def _faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, pickle.UnpicklingError, struct.error) as error:
        raise StorageError(
            f"Could not keep rows in the temporary folder {folder} ({type(error).__name__}: "
            f"{error}). Set Dask's temporary-directory to a folder that has room and that nothing "
            "cleans during a run, and run again."
        ) from None


class SpillFolder:
    """It is made on first use, and removed at the latest when nothing refers to it."""

    @cached_property
    def path(self) -> str:
        parent = Path(temporary_directory())
        with _faults(parent):
            path = tempfile.mkdtemp(prefix="daskmetrics-", dir=parent)
        weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        return path

    def remove(self) -> None:
        if "path" in vars(self):
            shutil.rmtree(self.path, ignore_errors=True)


class Spilled(str):
    """The path of a file of values. It begins with the span of each."""


def spill(folder: str, values: Sequence[Any]) -> Spilled:
    path, spans = Path(folder, uuid.uuid4().hex), []
    with _faults(path.parent), path.open("wb") as file:
        file.seek(len(values) * _SPAN.size)
        for value in values:
            start = file.tell()
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
            spans.append(_SPAN.pack(start, file.tell() - start))
        file.seek(0)
        file.writelines(spans)
    return Spilled(path)


def unspill(path: Spilled, index: int) -> Any:
    with _faults(Path(path).parent), Path(path).open("rb") as file:
        file.seek(index * _SPAN.size)
        start, length = _SPAN.unpack(file.read(_SPAN.size))
        file.seek(start)
        return pickle.loads(file.read(length))
