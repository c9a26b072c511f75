"""Finished parts of a run. A checkpoint is an aid, so no fault of its own ends the run."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from daskmetrics._engine.checkpoints import archive
from daskmetrics._io.files import Location, check_writable, write_whole
from daskmetrics._version import __version__
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError, PathNotFoundError, StorageError

FORMAT_VERSION = 2
LARGEST_PART = 2**23
"""In bytes. Larger parts take longer to save than to compute again."""


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


@cache
def code_identity() -> str:
    package = Path(str(resources.files("daskmetrics")))
    sources = [file.read_bytes() for file in sorted(package.rglob("*.py"))]
    return digest(__version__, sources, [*map(metadata.version, ("numba", "numpy", "scipy"))])


class Checkpoint:
    """A folder of its own for each run and each state of the code, which others never read."""

    def __init__(self, root: Location, identity: str) -> None:
        self._root = root
        self._folder = root / f"v{FORMAT_VERSION}-{digest(identity, code_identity())}"
        self._filesystem, self._path = self._folder.filesystem()
        self._saved: set[str] = set()
        self._warned: set[str] = set()
        # A path that leads nowhere is a mistake in the call, and nothing is lost by saying so now.
        with self._aid("Parts are not saved", fatal=PathNotFoundError):
            self._make_folder()
            self._saved = {name.rpartition("/")[2] for name in self._filesystem.find(self._path)}
            check_writable(self._folder / "part")

    def load(self, name: str) -> Any:
        if f"{name}.npz" in self._saved:
            with self._aid("A part is computed again"):
                return archive.load(self._filesystem.cat_file(f"{self._path}/{name}.npz"))
        return None

    def save(self, name: str, part: Any, max_bytes: float = math.inf) -> None:
        if content := archive.dump(part, max_bytes):
            with self._aid("The run goes on, but may have to repeat parts if it stops"):
                self._make_folder()  # another job may have removed it
                write_whole(self._folder / f"{name}.npz", content)
                self._saved.add(f"{name}.npz")

    def drop_parts(self, name: str) -> None:
        """It removes the parts whose merge is saved under `name`."""
        if f"{name}.npz" in self._saved:
            self._drop([saved for saved in self._saved if saved.startswith(f"{name}-")])

    def discard(self) -> None:
        self._drop(list(self._saved))

    def _drop(self, files: list[str]) -> None:
        for file in files:
            self._saved.remove(file)
            with suppress(Exception):
                self._filesystem.rm_file(f"{self._path}/{file}")

    def _make_folder(self) -> None:
        if not self._root.url.startswith("s3://"):  # that would create a misspelt bucket
            self._filesystem.makedirs(self._path, exist_ok=True)

    @contextmanager
    def _aid(self, outcome: str, fatal: type[Exception] | tuple[()] = ()) -> Iterator[None]:
        try:
            with self._root.failures(f"use the checkpoint folder {self._root}"):
                yield
        except fatal:
            raise
        except (StorageError, InputError) as error:
            if outcome not in self._warned:
                self._warned.add(outcome)
                warn(f"{error} {outcome}.")
