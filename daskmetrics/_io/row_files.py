"""The folder of Parquet files to which workers write a row for each row that is scored.

Parts go to a draft beside the target, which takes its place only once all are there.
"""

import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from daskmetrics._core.labels import Labels
from daskmetrics._io.files import Location, check_apart, check_writable, copy_files, remove_tree
from daskmetrics.errors import InputError, PathNotFoundError, StorageError

_OURS = re.compile(r"rows-\d+-of-\d+\.parquet")


class Part(NamedTuple):
    start: int
    name: str
    kinds: dict[str, str]
    """What each column holds. Labels may need a wider type than one part shows."""


def is_parquet(target: Location) -> bool:
    return target.url.lower().endswith((".parquet", ".parq", ".pq"))


@dataclass(frozen=True)
class RowFiles:
    target: Location
    draft: Location

    def write(self, start: int, columns: Mapping[str, Labels]) -> Part:
        """A task that runs twice writes two files, and only the one that it names is used."""
        from daskmetrics._io.tables import writing  # Arrow is slow to import

        table, name = writing.table_of(columns), f"{uuid.uuid4().hex}.part"
        try:
            self._save(table, name)
        except PathNotFoundError:
            raise StorageError(
                f"A worker cannot see {self.target.parent}. Write the rows where all workers can."
            ) from None
        return Part(start, name, writing.kinds_of(table))

    def _save(self, table: Any, name: str) -> None:
        from pyarrow.parquet import write_table

        filesystem, path = (self.draft / name).filesystem()
        with self.target.failures(f"write {self.target}"), filesystem.open(path, "wb") as file:
            write_table(table, file)

    def publish(self, parts: Sequence[Part]) -> None:
        from pyarrow.parquet import read_table

        from daskmetrics._io.tables import writing

        parts, schema = sorted(parts), writing.common_schema([part.kinds for part in parts])
        for part in parts:
            if writing.common_schema([part.kinds]) != schema:
                with (
                    self.target.failures(f"write {self.target}"),
                    (self.draft / part.name).open() as file,
                ):
                    table = read_table(file)
                self._save(table.cast(schema), part.name)
        digits = max(5, len(str(len(parts))))
        names = {
            p.name: f"rows-{i:0{digits}}-of-{len(parts):0{digits}}.parquet"
            for i, p in enumerate(parts)
        }
        _check_replaceable(self.target, overwrite=True)
        with self.target.failures(f"write {self.target}"):
            (self._rename if self.target.is_local else self._copy)(names)

    def _rename(self, names: Mapping[str, str]) -> None:
        draft, target = Path(self.draft.url), Path(self.target.url)
        (draft / "new").mkdir()
        for name, final in names.items():
            (draft / name).rename(draft / "new" / final)
        with ExitStack() as undo:
            if target.exists():
                target.rename(draft / "old")
                undo.callback((draft / "old").rename, target)
            (draft / "new").rename(target)
            undo.pop_all()

    def _copy(self, names: Mapping[str, str]) -> None:
        """A bucket cannot rename a folder. While it is copied, the names show what it lacks."""
        (filesystem, draft), target = self.draft.filesystem(), self.target.filesystem()[1]
        remove_tree(self.target)
        with ExitStack() as undo:
            undo.callback(remove_tree, self.target)
            copy_files(
                filesystem,
                [f"{draft}/{n}" for n in names],
                [f"{target}/{n}" for n in names.values()],
            )
            undo.pop_all()

    def dataset(self) -> Any:
        from pyarrow.dataset import dataset

        filesystem, path = self.target.filesystem()
        return dataset(
            path, format="parquet", filesystem=None if self.target.is_local else filesystem
        )


def check_target(target: Location, inputs: Iterable[str], argument: str, overwrite: bool) -> None:
    if not is_parquet(target):
        raise InputError(
            f"{argument} ({target}) is written as Parquet. End its name with .parquet."
        )
    check_apart(target, inputs, argument)
    _check_replaceable(target, overwrite)


def _check_replaceable(target: Location, overwrite: bool) -> None:
    filesystem, path = target.filesystem()
    with target.failures(f"check {target}"):
        names = [name.removeprefix(f"{path}/") for name in filesystem.find(path)]
    if not all(map(_OURS.fullmatch, names)):
        raise InputError(
            f"{target} exists, and holds something other than rows that were written here. Choose "
            "another path, or remove it first."
        )
    if names and not overwrite:
        raise InputError(f"{target} exists. Choose another path, or pass overwrite=True.")


@contextmanager
def row_files(target: Location) -> Iterator[RowFiles]:
    """The target must have been checked. Unless `publish` is called, it is left as it was."""
    if target.is_local:
        target = Location(str(Path(target.url).resolve()))
    draft = target.parent / f".daskmetrics-{uuid.uuid4().hex}"
    try:
        check_writable(draft / "probe", makes_folders=True)
        yield RowFiles(target, draft)
    finally:
        with suppress(OSError):
            remove_tree(draft)
