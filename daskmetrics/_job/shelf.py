"""Results that are finished, with their large arrays on disk while further ones are computed."""

import mmap
import pickle
import tempfile
from contextlib import suppress
from typing import IO, TypeVar

from daskmetrics._engine.settings import temporary_directory
from daskmetrics._warnings import warn

T = TypeVar("T")
_SMALLEST = 1024
_ALIGNMENT = 64


class Shelf:
    """Its arrays are mapped from files without a name, which go when the last array does.

    So a result stays whole, and the system reads its arrays only while they are used.
    """

    def __init__(self) -> None:
        self._in_memory = 0
        self._file: IO[bytes] | None = None
        self._free = memoryview(b"")
        self._size = 0
        self._has_failed = False

    def put(self, result: T, room: int) -> T:
        """A copy of the result. All results together keep `room` bytes of arrays in memory."""
        mapped: list[memoryview] = []

        def stays(buffer: pickle.PickleBuffer) -> bool:
            if (data := buffer.raw()).nbytes < _SMALLEST:
                return True
            if self._in_memory + data.nbytes <= room:
                self._in_memory += data.nbytes
                return True
            mapped.append(self._write(data))
            return False

        if self._has_failed:
            return result
        try:
            copy: T = pickle.loads(pickle.dumps(result, 5, buffer_callback=stays), buffers=mapped)
        except OSError as error:
            self._has_failed = True
            warn(
                f"Could not keep finished reports in {temporary_directory()} ({error}), so they "
                "stay in memory. Set Dask's temporary-directory to a folder that has room."
            )
            return result
        return copy

    def close(self) -> None:
        """The results stay usable."""
        if self._file:
            with suppress(OSError):  # a write has failed, and `put` has said so
                self._file.close()

    def _write(self, data: memoryview) -> memoryview:
        length = -(-data.nbytes // _ALIGNMENT) * _ALIGNMENT
        if self._file is None or length > len(self._free):
            self.close()
            # Each map holds a file open, so they double in size and stay few.
            self._size = max(2 * self._size, length)
            self._file = tempfile.TemporaryFile(dir=temporary_directory())  # noqa: SIM115
            self._file.truncate(self._size)
            self._free = memoryview(mmap.mmap(self._file.fileno(), self._size))
        # Writing through the map would take memory, and end the process if the disk is full.
        self._file.seek(self._size - len(self._free))
        self._file.write(data)
        self._file.flush()
        written, self._free = self._free[: data.nbytes], self._free[length:]
        return written
