"""The files of a Delta table's latest version."""

import re
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from daskmetrics._extras import require
from daskmetrics._io.files import Location
from daskmetrics._io.files.listing import list_files
from daskmetrics.errors import InputError

# These leave the rows of each live file as they are stored.
_HARMLESS = re.compile(r"timestampNtz|v2Checkpoint|vacuumProtocolCheck|variant.*|typeWidening.*")


def live_files(root: Location) -> dict[str, dict[str, Any]]:
    """Each file's path within the table, and its partition values."""
    import pyarrow as pa

    deltalake = require("deltalake", extra="delta", purpose=f"Reading the Delta table {root}")
    with root.failures(f"read the log of {root}"), tempfile.TemporaryDirectory() as copy:
        if not root.is_local:  # so that the same storage options serve the log and the data
            filesystem, path = (root / "_delta_log").filesystem()
            for name in list_files(root / "_delta_log"):  # one by one, as `get` expands wildcards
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
    features = {
        name for name in table.protocol().reader_features or () if not _HARMLESS.match(name)
    }
    if "deletionVectors" in features and _has_deletion_vectors(table):
        raise InputError(
            f"{root} has rows that Delta's deletionVectors mark as deleted, which daskmetrics does "
            "not apply. Run REORG TABLE ... APPLY (PURGE), or write the columns to Parquet."
        )
    features -= {"deletionVectors", "columnMapping"}
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        features.add("columnMapping")
    if features:
        raise InputError(
            f"{root} uses Delta's {' and '.join(sorted(features))}, which daskmetrics does not "
            "apply. Write the columns to a new table without that, or to Parquet."
        )


def _has_deletion_vectors(table: Any) -> bool:
    from deltalake.exceptions import DeltaError

    try:
        return any(batch.num_rows for batch in table.deletion_vectors())
    except (DeltaError, FileNotFoundError):  # the copy of a remote log lacks a vector's file
        return True
