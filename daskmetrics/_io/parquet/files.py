"""Which files make up a Parquet table, in which order, and what their folders say of their rows."""

import re
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from daskmetrics._io.csv.labels import is_number, read_cells
from daskmetrics._io.files import Location, RangedFile
from daskmetrics._io.files.listing import WILDCARD, Listing, is_pattern, list_files
from daskmetrics._io.parquet.delta import live_files
from daskmetrics._io.source import Purpose
from daskmetrics._io.versions import pin, remembered
from daskmetrics.errors import DamagedDataError, InputError, PathNotFoundError

# Hidden files and folders are not data, but a partition's name may begin with an underscore.
_NOT_DATA = re.compile(r"(^|/)(\.|_[^/=]*(/|$))|\.(md|txt|json|ya?ml|crc)$|_\$folder\$$")
_OTHER_FORMATS = {
    "an Iceberg table": r"metadata/[^/]*\.metadata\.json",
    "a Hudi table": r"\.hoodie/.*",
    "the sink of a Spark stream": r"_spark_metadata/.*",
}


@dataclass(frozen=True)
class Part:
    file: RangedFile
    partition: dict[str, Any]
    """The columns that have one value in all its rows, and are not stored in it."""


@dataclass(frozen=True)
class TableFiles:
    parts: list[Part]
    watched: list[Location]
    """Where a rewrite would show."""
    doubt: str = ""
    """Why another reader may give the rows in another order."""
    is_delta: bool = False


def find_files(location: Location) -> TableFiles:
    table = remembered("files", location, partial(_find_files, location))
    pin(location, table.watched)
    return table


def _find_files(location: Location) -> TableFiles:
    filesystem, path = location.filesystem()
    pattern, folder = is_pattern(location), location
    while pattern and WILDCARD.search(folder.url):
        folder = folder.parent
    with location.failures(f"open {location}"):
        if not pattern and (location.is_http or not filesystem.isdir(path)):
            return TableFiles([Part(RangedFile.of(location), {})], [location])
        root = _table_root(folder)
        infos = _within(root, location)
        around = set(infos) | (set() if root == location else _bookkeeping(root))
        for inner in {
            str(up) for name in infos if pattern for up in PurePosixPath(name).parents[:-1]
        }:
            around |= {f"{inner}/{name}" for name in _bookkeeping(root / inner)}
    _check_format(root, around)
    if any(name.startswith("_delta_log/") for name in around):
        return _refuse_empty(_delta_files(root, location, infos), location)
    names = sorted((name for name in infos if not _NOT_DATA.search(name)), key=_natural)
    partitions = zip(names, _partitions(names), strict=True)
    parts = [Part(RangedFile.of(root / name, infos[name]), values) for name, values in partitions]
    watched = [part.file.location for part in parts] if pattern else [location]
    return _refuse_empty(TableFiles(parts, watched, _doubt_order(names)), location)


def _within(root: Location, location: Location) -> Listing:
    top = f"{root.filesystem()[1].rstrip('/')}/"
    return {name.removeprefix(top): info for name, info in list_files(location).items()}


def _delta_files(root: Location, location: Location, infos: Listing) -> TableFiles:
    live = remembered("log", root, partial(live_files, root))
    if root != location:
        infos = _within(root, location)  # anew, since the log may name files written meanwhile
        live = {name: values for name, values in live.items() if name in infos}
    parts = [Part(RangedFile.of(root / name, infos.get(name)), live[name]) for name in live]
    doubt = "is a Delta table, whose files have no fixed order" if len(parts) > 1 else ""
    return TableFiles(parts, [], doubt, is_delta=True)


def _refuse_empty(table: TableFiles, location: Location) -> TableFiles:
    if not table.parts:
        raise PathNotFoundError(f"{location} holds no Parquet files. Check the path.")
    return table


def _table_root(folder: Location) -> Location:
    """A path may lead into a table, whose records lie further up."""
    filesystem, root = folder.filesystem()[0], folder
    while "=" in root.url.rpartition("/")[2]:
        root = root.parent
    owned = ("_delta_log", ".hoodie", "_spark_metadata", "_temporary")
    records = [root / name for name in owned if root != folder]
    if above_data := re.fullmatch(r"(.+)/data(/.*)?", folder.url):
        records += [replace(folder, url=above_data[1]) / name for name in ("metadata", ".hoodie")]
    return next((r.parent for r in records if filesystem.isdir(r.filesystem()[1])), folder)


def _bookkeeping(root: Location) -> set[str]:
    filesystem, path = root.filesystem()
    tops = [name.rstrip("/").rpartition("/")[2] for name in filesystem.ls(path, detail=False)]
    owned = [top for top in tops if top == "metadata" or re.match(r"_[^=]*$|\.hoodie|\.spark", top)]
    found = (name for top in owned for name in filesystem.find(f"{path}/{top}"))
    return {name.removeprefix(path).lstrip("/") for name in found}


def _check_format(root: Location, names: set[str]) -> None:
    for kind, pattern in _OTHER_FORMATS.items():
        if any(re.fullmatch(f"(.*/)?{pattern}", name) for name in names):
            raise InputError(
                f"{root} is or holds {kind}, whose folder also holds files that are no "
                "longer part of it. Export its rows to Parquet or Delta."
            )
    if inner := min((name for name in names if "/_delta_log/" in name), default=None):
        table = root / inner.partition("/_delta_log/")[0]
        raise InputError(
            f"{table} is a Delta table, which holds replaced files too. Name it alone."
        )
    drafts = [name for name in names if re.search(r"(^|/)(_temporary|\.spark-staging[^/]*)/", name)]
    begun = (name for name in names if re.search(r"(^|/)_started_\d+$", name))
    drafts += [name for name in begun if name.replace("_started_", "_committed_") not in names]
    if drafts:
        raise DamagedDataError(
            f"{root} holds {min(drafts)}, so a Spark job has not finished writing to it. Wait for "
            "it or run it again. If the other files are complete, remove what it left."
        )


def _natural(name: str) -> list[Any]:
    """Sorts part.2 before part.10, the order in which they were written."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _doubt_order(names: list[str]) -> str:
    for ours, theirs in zip(names, sorted(names), strict=True):
        if ours != theirs:
            return (
                f"is read in natural order, with {ours} before {theirs}, but pandas, polars and "
                "DuckDB read them the other way round"
            )
    return ""


def _partitions(names: list[str]) -> list[dict[str, Any]]:
    """Read each file's partition values from folders such as month=3."""
    keys = dict.fromkeys(key for name in names for key in re.findall(r"([^/=]+)=[^/]*/", name))
    if not keys:
        return [{} for _ in names]
    from pyarrow import dataset

    hive = dataset.HivePartitioning(pa.schema([(key, pa.string()) for key in keys]))
    texts = [dataset.get_partition_keys(hive.parse(name)) for name in names]
    return [{key: found.get(key) for key in keys} for found in texts]


def typed_partitions(table: TableFiles, column: str, name: str, purpose: Purpose) -> list[Any]:
    """A partition column's value in each part. Folders spell numbers as text."""
    values = [part.partition[column] for part in table.parts]
    if table.is_delta:  # its log has their types, and a date is a label only as text
        return [str(value) if isinstance(value, date) else value for value in values]
    texts = list(dict.fromkeys(value for value in values if isinstance(value, str)))
    if purpose == "features" and all(map(is_number, texts)):
        return [value and float(value) for value in values]
    if not all(re.fullmatch(r"-?\d+(\.0)?|nan", text) for text in texts):
        return values
    numbers = dict(zip(texts, read_cells(texts, name), strict=True))
    return [numbers.get(value, value) for value in values]
