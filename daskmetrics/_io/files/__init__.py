"""Paths and URLs: naming, watching and writing to them."""

from daskmetrics._io.files.location import Location, PathLike, StorageOptions, split_fragment
from daskmetrics._io.files.marks import fingerprint, marks
from daskmetrics._io.files.ranges import RangedFile
from daskmetrics._io.files.secrets import redact
from daskmetrics._io.files.trees import copy_files, remove_tree
from daskmetrics._io.files.writing import (
    check_apart,
    check_writable,
    whole_file,
    write_stream,
    write_whole,
)

__all__ = [
    "Location",
    "PathLike",
    "RangedFile",
    "StorageOptions",
    "check_apart",
    "check_writable",
    "copy_files",
    "fingerprint",
    "marks",
    "redact",
    "remove_tree",
    "split_fragment",
    "whole_file",
    "write_stream",
    "write_whole",
]
