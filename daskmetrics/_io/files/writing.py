"""Writing files whole, and never over an input."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, TextIO

from daskmetrics._io.files.location import Location, split_fragment
from daskmetrics.errors import InputError

_PIECE = 2**26


def write_whole(target: Location, content: bytes) -> None:
    with whole_file(target) as file:
        file.write(content)


@contextmanager
def whole_file(target: Location) -> Iterator[IO[bytes]]:
    """Open a file for writing, which replaces `target` whole or not at all."""
    with target.failures(f"write {target}"):
        if not target.is_local:  # an object store shows an object only once it is complete
            with tempfile.SpooledTemporaryFile(_PIECE) as held:
                yield held
                _upload(held, target)
            return
        if Path(target.url).exists() and not Path(target.url).is_file():  # a device or a pipe
            with Path(target.url).open("wb") as device:
                yield device
            return
        final = Path(target.url).resolve()
        draft = final.with_name(f".{final.name}.{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)


def _upload(held: IO[bytes], target: Location) -> None:
    (filesystem, path), size = target.filesystem(), held.tell()
    held.seek(0)
    if size <= _PIECE:
        filesystem.pipe_file(path, held.read())
        return
    with filesystem.open(path, "wb") as remote:
        shutil.copyfileobj(held, remote)


def write_stream(stream: TextIO | None, text: str) -> bool:
    """Whether the text got through. A full or closed stream takes the rest in silence."""
    if stream is None or stream.closed:
        return False
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError:
        # Or Python would fail to flush it once more at exit, and change the exit status.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        return False
    return True


def check_writable(target: Location, makes_folders: bool = False) -> None:
    """Fail now, not after the work, by writing and removing a file beside this one."""
    if target.is_local and Path(target.url).is_dir():
        raise InputError(f"Cannot write {target}, which is a folder. Name a file.")
    if target.is_local and not (folder := Path(target.url).parent).is_dir():
        if not (
            above := next(each for each in (folder, *folder.parents) if each.exists())
        ).is_dir():
            raise InputError(f"Cannot write {target}, since {above} is a file. Name another place.")
        if not makes_folders:
            target = Location(str(above / uuid.uuid4().hex))
        else:
            with target.failures(f"make the folder {folder}"):
                folder.mkdir(parents=True, exist_ok=True)
    if target.is_local and Path(target.url).exists() and not Path(target.url).is_file():
        return
    probe = target.parent / f".daskmetrics-{uuid.uuid4().hex}"
    with target.failures(f"write {target}"):
        filesystem, path = probe.filesystem()
        filesystem.pipe_file(path, b"")
        filesystem.rm_file(path)


def check_apart(target: Location, inputs: Iterable[str], argument: str) -> None:
    """Refuse to write to an input, inside one, or over what holds one."""
    for name in inputs:
        paths = [str(target), split_fragment(name)[0]]
        mine, theirs = (str(Path(p).resolve()) if target.is_local else p for p in paths)
        if _overlaps(mine, theirs):
            raise InputError(
                f"{argument} ({target}) overlaps the input {name}. Choose another path."
            )


def _overlaps(path: str, pattern: str) -> bool:
    """Whether one lies within the other. What a pattern would match counts as an input too."""
    fixed, deep, _ = pattern.partition("/**")
    pairs = zip(path.rstrip("/").split("/"), fixed.rstrip("/").split("/"), strict=False)
    if not all(mine == theirs or fnmatchcase(mine, theirs) for mine, theirs in pairs):
        return False
    if not deep or path.count("/") <= fixed.count("/"):
        return True
    return any(fnmatchcase(path, pattern.replace("**/", "*") + end) for end in ("", "/*"))
