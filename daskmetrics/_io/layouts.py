"""Which layout a file has, by its name or its first bytes, and what to do about other kinds."""

import re
from contextlib import suppress
from typing import Literal, NamedTuple

from daskmetrics._io.files import Location, RangedFile
from daskmetrics.errors import InputError, StorageError

Layout = Literal["text", "parquet", "arrow", "npy", "hdf5", "png", "tiff"]
TABLES = ("text", "parquet", "arrow")
_COMPRESSED = r"\.(gz|bz2|xz|zip|zst)"
_HEAD_BYTES = 2056  # HDF5 may begin after a block of the user's own, as MATLAB's does


class _Signs(NamedTuple):
    suffix: str
    head: bytes | None = None


_LAYOUTS: dict[Layout, _Signs] = {
    "text": _Signs(rf"(csv|tsv|txt)({_COMPRESSED})?"),
    "parquet": _Signs("parquet|pq|parq", rb"PAR1[\x00-\x1f]"),
    "arrow": _Signs("arrows?|feather|ipc", rb"ARROW1\0\0|\xff{4}"),
    "npy": _Signs("npy", rb"\x93NUMPY"),
    "hdf5": _Signs("h5|h5ad|hdf5|nc", rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n"),
    "png": _Signs("png", rb"\x89PNG"),
    "tiff": _Signs("tiff?", rb"II[*+]\0|MM\0[*+]"),
}
_TO_PARQUET = "Write its columns to Parquet"
_OTHERS = {
    "a JPEG image, which alters labels. Export PNG or TIFF": _Signs("jpe?g", rb"\xff\xd8\xff"),
    "netCDF-3, which is not HDF5. Open it with xarray and pass the variable, or convert it with "
    "`nccopy -k nc4`": _Signs("nc3", rb"CDF[\x01\x02\x05]"),
    "HDF4. Convert it with `h4toh5`": _Signs("hdf4", rb"\x0e\x03\x13\x01"),
    "Feather's first format. Write it again with a recent Arrow": _Signs("fea1", rb"FEA1"),
    "a Lance data set. Pass the columns of `lance.dataset(...).to_table()`, or write those to "
    "Parquet": _Signs("lance(/.*)?"),
    "a NumPy archive. Pass one of the arrays of `numpy.load`, or save it as .npy": _Signs("npz"),
    "a spreadsheet. Save the sheet as 'CSV UTF-8'": _Signs("xls[xmb]?|ods"),
    f"R's own format. {_TO_PARQUET} or CSV": _Signs("rds|rda|rdata"),
    f"JSON. {_TO_PARQUET}": _Signs(rf"(nd)?jsonl?({_COMPRESSED})?"),
    f"an ORC or Avro table. {_TO_PARQUET}": _Signs("orc|avro", rb"Obj\x01"),
    f"a database. {_TO_PARQUET}": _Signs("sqlite3?|duckdb", rb"SQLite format 3"),
    "a pickle, which could run any code as it is loaded. Load it yourself and pass the array, or "
    "save that as .npy": _Signs("pkl|pickle|pth?", rb"\x80[\x02-\x05]"),
}


def _has_suffix(name: str, signs: _Signs) -> bool:
    return bool(re.search(rf"\.({signs.suffix})$", name, re.IGNORECASE))


def _begins(head: bytes, signs: _Signs) -> bool:
    return bool(signs.head and re.match(signs.head, head, re.DOTALL))


def by_suffix(name: str) -> Layout | None:
    return next((layout for layout, signs in _LAYOUTS.items() if _has_suffix(name, signs)), None)


def layout_of(file: RangedFile, names_column: bool) -> Layout | None:
    """Text has no signature, so any suffix passes for it only once a column is named."""
    location = file.location
    if (named := by_suffix(location.url)) not in (None, "hdf5", "arrow"):  # those have older kin
        return named
    with location.failures(f"open {location}"), file.open() as opened:
        head = opened.read(_HEAD_BYTES)
    if found := next((each for each, signs in _LAYOUTS.items() if _begins(head, signs)), None):
        return found
    refuse_other_kind(location, head)
    is_packed = re.search(f"{_COMPRESSED}$", location.url)
    may_be_text = is_packed or b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return named or ("text" if names_column and may_be_text else None)


def refuse_other_kind(location: Location, head: bytes = b"") -> None:
    for message, signs in _OTHERS.items():
        if _has_suffix(location.url, signs) or _begins(head, signs):
            raise InputError(f"{location} is {message}.")


def refuse_icechunk(location: Location) -> None:
    """Its arrays have no paths of their own, so it shows only in a folder on the way."""
    folder = location
    with suppress(StorageError), location.failures(f"list {location}"):
        while not folder.is_http and re.search(r"[^:/]/.", folder.url):
            filesystem, path = folder.filesystem()
            if all(filesystem.isdir(f"{path}/{name}") for name in ("snapshots", "transactions")):
                raise InputError(
                    f"{folder} is an Icechunk repository, whose arrays have no paths. Open a "
                    "read-only session, and pass `zarr.open_array(session.store, path=...)`."
                )
            folder = folder.parent
