"""Finished parts of a run, saved under a digest of everything that decides their values."""

import hashlib
import math
from contextlib import suppress
from zipfile import BadZipFile

from daskmetrics._engine import archive
from daskmetrics._engine.partial import Partial
from daskmetrics._files import Location, check_writable, write_whole

FORMAT_VERSION = 1
LARGEST_PART = 2**23
"""In bytes. Larger parts take longer to save than to compute again."""


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


class Checkpoint:
    def __init__(self, root: Location, identity: str) -> None:
        self._folder = root / f"v{FORMAT_VERSION}-{identity}"
        self._filesystem, self._path = self._folder.filesystem()
        with root.failures(f"use the checkpoint folder {root}"):
            if not root.url.startswith("s3://"):  # that would create a misspelt bucket
                self._filesystem.makedirs(self._path, exist_ok=True)
            self._saved = {name.rpartition("/")[2] for name in self._filesystem.find(self._path)}
        check_writable(self._folder / "part")

    def load(self, name: str) -> Partial | None:
        if f"{name}.npz" not in self._saved:
            return None
        # A part that is damaged, or that another run has just replaced, is computed again.
        with suppress(BadZipFile, EOFError, ValueError, KeyError, FileNotFoundError):
            part: Partial = archive.load(self._filesystem.cat_file(f"{self._path}/{name}.npz"))
            return part
        return None

    def save(self, name: str, part: Partial, max_bytes: float = math.inf) -> None:
        if content := archive.dump(part, max_bytes):
            write_whole(self._folder / f"{name}.npz", content)
            self._saved.add(f"{name}.npz")

    def drop_parts(self, name: str) -> None:
        """For when their merge is saved under `name`."""
        for part in [saved for saved in self._saved if saved.startswith(f"{name}-")]:
            self._saved.remove(part)
            with suppress(OSError):
                self._filesystem.rm_file(f"{self._path}/{part}")
