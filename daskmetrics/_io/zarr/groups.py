"""Keeping the groups around a new Zarr array true: their lists of columns and of members."""

import json
import warnings
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

import zarr

from daskmetrics._io.conventions.anndata import index_of
from daskmetrics._io.files import Location, write_whole
from daskmetrics._io.zarr.store import Address, ZarrNode
from daskmetrics.errors import InputError

_METADATA = ("zarr.json", ".zgroup", ".zattrs", ".zmetadata")


def where(location: Location) -> dict[str, Any]:
    return {"store": location.url, "storage_options": dict(location.options) or None}


@dataclass(frozen=True)
class _Group:
    location: Location
    files: dict[str, bytes]
    """Its metadata as stored."""

    @classmethod
    def at(cls, location: Location) -> Self | None:
        (filesystem, path), files = location.filesystem(), {}
        for name in _METADATA:
            with suppress(FileNotFoundError, NotADirectoryError):
                files[name] = filesystem.cat_file(f"{path}/{name}")
        is_group = (
            ".zgroup" in files
            or json.loads(files.get("zarr.json", "{}")).get("node_type") == "group"
        )
        return cls(location, files) if is_group else None

    @property
    def zarr_format(self) -> Literal[2, 3]:
        return 3 if "zarr.json" in self.files else 2

    @property
    def is_consolidated(self) -> bool:
        described = json.loads(self.files.get("zarr.json", "{}"))
        return ".zmetadata" in self.files or bool(described.get("consolidated_metadata"))

    def open(self, mode: Any) -> Any:
        return zarr.open_group(
            **where(self.location), mode=mode, zarr_format=self.zarr_format, use_consolidated=False
        )

    def restore(self) -> None:
        for name, content in self.files.items():
            write_whole(self.location / name, content)


@dataclass(frozen=True)
class Surroundings:
    member: Location
    groups: list[_Group]
    """The groups that hold the member, from the innermost outward."""

    @classmethod
    def of(cls, member: Location) -> Self:
        groups, location = [], member.parent
        while group := _Group.at(location):
            groups.append(group)
            if location.url.partition("://")[2].count("/") == 0 and not location.is_local:
                break
            location = location.parent
        return cls(member, groups)

    @property
    def zarr_format(self) -> Literal[2, 3]:
        """A group of format 2 shows no array of format 3."""
        return self.groups[0].zarr_format if self.groups else 3

    @property
    def _attributes(self) -> dict[str, Any]:
        return dict(self.groups[0].open("r").attrs) if self.groups else {}

    @property
    def _name(self) -> str:
        return self.member.url.rpartition("/")[2]

    @property
    def member_attributes(self) -> dict[str, Any]:
        in_anndata = "encoding-type" in self._attributes
        return {"encoding-type": "array", "encoding-version": "0.2.0"} if in_anndata else {}

    def row_dimension(self, n_rows: int) -> str | None:
        """xarray opens a group only if every array in it names its dimensions."""
        if not self.groups or "encoding-type" in self._attributes:
            return None
        with warnings.catch_warnings(action="ignore"):  # of files that are no members
            keys = [key for key in self.groups[0].open("r").array_keys() if key != self._name]
        arrays = (ZarrNode(Address(self.member.parent / key)).array() for key in sorted(keys))
        lengths = {
            d: n for a in arrays if a and a.dims for d, n in zip(a.dims, a.shape, strict=True)
        }
        fitting = (dim for dim, length in lengths.items() if dim and length == n_rows)
        return next(fitting, f"{self._name}_row") if lengths else None

    def check_column(self, n_rows: int) -> None:
        """AnnData would no longer open a store that had an element out of place."""
        roots = [g for g in self.groups if g.open("r").attrs.get("encoding-type") == "anndata"]
        if not roots:
            return
        place = self.member.parent.url.removeprefix(roots[0].location.url).strip("/")
        attributes = self._attributes
        if place.startswith("uns") and attributes.get("encoding-type") == "dict":
            return
        if place not in ("obs", "obsm", "var", "varm") or attributes.get("_index") == self._name:
            raise InputError(f"{self.member} is no place for a column. Write to obs/<name>.")
        index = index_of(ZarrNode(Address(roots[0].location / place[:3])))
        if index and index[1].shape != (n_rows,):
            raise InputError(
                f"{self.member.parent} has {index[1].shape[0]:,} rows, so it cannot take a column "
                f"of {n_rows:,}. Choose another path."
            )

    def enter_member(self, undo: ExitStack) -> None:
        """Call it once the member is there. `undo` is given what restores each group."""
        groups = Surroundings.of(self.member).groups  # as they are now, after a run of hours
        attributes = self._attributes
        if attributes.get("encoding-type") == "dataframe":
            undo.callback(groups[0].restore)
            columns = dict.fromkeys([*attributes["column-order"], self._name])
            groups[0].open("r+").attrs["column-order"] = list(columns)
        for group in groups:
            if group.is_consolidated:
                undo.callback(group.restore)
                with warnings.catch_warnings(action="ignore"):  # of the draft's folder
                    zarr.consolidate_metadata(group.open("r+").store, zarr_format=group.zarr_format)
