"""Columns that folders such as month=3 stand for."""

import re
from datetime import date
from typing import Any
from urllib.parse import unquote

from daskmetrics._io.csv.labels import is_number, read_cells
from daskmetrics._io.source import Purpose


def parse_partitions(names: list[str]) -> list[dict[str, Any]]:
    """Each file's values, as text."""
    written = (key for name in names for key in re.findall(r"([^/=]+)=[^/]*/", name))
    if not (keys := dict.fromkeys(map(unquote, dict.fromkeys(written)))):
        return [{} for _ in names]
    import pyarrow as pa
    from pyarrow import dataset

    hive = dataset.HivePartitioning(pa.schema([(key, pa.string()) for key in keys]))
    texts = [dataset.get_partition_keys(hive.parse(name)) for name in names]
    return [{key: found.get(key) for key in keys} for found in texts]


def typed(values: list[Any], is_delta: bool, name: str, purpose: Purpose) -> list[Any]:
    """A column's value in each part. Folders spell numbers as text."""
    if is_delta:  # its log has their types
        return [str(value) if isinstance(value, date) else value for value in values]
    texts = list(dict.fromkeys(value for value in values if isinstance(value, str)))
    if purpose == "features" and all(map(is_number, texts)):
        return [value and float(value) for value in values]
    if not all(re.fullmatch(r"-?\d+(\.0)?|nan", text) for text in texts):
        return values
    numbers = dict(zip(texts, read_cells(texts, name), strict=True))
    return [numbers.get(value, value) for value in values]
