"""The files of a Delta table's latest version."""

import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from daskmetrics._extras import require
from daskmetrics._io.files import Location
from daskmetrics.errors import InputError

# These leave the rows of each live file as they are stored.
_HARMLESS = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType"}


def live_files(root: Location) -> dict[str, dict[str, Any]]:
    """Each file's path within the table, and its partition values."""
    deltalake = require("deltalake", extra="delta", purpose=f"Reading the Delta table {root}")
    with root.failures(f"read the log of {root}"), tempfile.TemporaryDirectory() as copy:
        if not root.is_local:  # so that the same storage options serve the log and the data
            filesystem, path = (root / "_delta_log").filesystem()
            for name in filesystem.find(path):  # one by one, since `get` expands wildcards
                local = Path(copy, "_delta_log", name.removeprefix(f"{path}/"))
                local.parent.mkdir(parents=True, exist_ok=True)
                filesystem.get_file(name, str(local))
        table = deltalake.DeltaTable(root.url if root.is_local else copy)
        _check_features(root, table)
        files = pa.table(table.get_add_actions(flatten=True))
        columns = table.metadata().partition_columns
    rows = files.select(["path", *(f"partition.{column}" for column in columns)]).to_pylist()
    return {unquote(row["path"]): {c: row[f"partition.{c}"] for c in columns} for row in rows}


def _check_features(root: Location, table: Any) -> None:
    features = set(table.protocol().reader_features or ()) - _HARMLESS - {"columnMapping"}
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        features.add("columnMapping")
    if features:
        raise InputError(
            f"{root} uses Delta's {' and '.join(sorted(features))}, which daskmetrics does not "
            "apply. Write the columns to a new table without that, or to Parquet."
        )
