"""`--clusters`: a row for every cluster, written a shard at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import IO, Any

from daskmetrics._core.columns import CLUSTER, SIZE, Columns
from daskmetrics._core.schema import PRED
from daskmetrics._display import printable
from daskmetrics._engine.findings import Findings
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.evaluation import Evaluation
from daskmetrics._io.files import Location, whole_file
from daskmetrics._kernels import Array
from daskmetrics._tables.statistics import LISTED_SHARDS
from daskmetrics.report.data import formats
from daskmetrics.report.report import Report

Batch = dict[str, Array]
_BY_LABEL = "in order of label or category"
_BY_SHARD = "shard by shard, and within a shard in order of label"
_BATCH = 2**16


def evaluate_with_shards(given: Arguments) -> tuple[Report, Findings]:
    work = Evaluation.open(given)
    metrics = work.scorings[PRED].selection.metrics
    has_table = any(metric.external for metric in metrics) and not given.truth_sample
    find = cache(lambda: (work.find(LISTED_SHARDS) if has_table else work.find())[PRED])
    return work.remembered(lambda: [work.report(PRED, find())])[0], find()


def write_clusters(report: Report, findings: Findings, target: Location) -> str:
    """It gives the order of the file's rows."""
    shards = findings.get(LISTED_SHARDS)
    whole = [] if shards else [report._listing("clusters").columns]

    def batches() -> Iterator[Batch]:
        for part in whole or _shards(report, shards or ()):
            for start in range(0, max(1, len(part["size"])), _BATCH):  # without rows, a header
                yield {name: column[start : start + _BATCH] for name, column in part.items()}

    order = _BY_SHARD if shards else _BY_LABEL
    with whole_file(target) as file:
        if PurePosixPath(target.url).suffix.lower() in (".parquet", ".pq"):
            _write_parquet(file, batches, order)
        else:
            _write_csv(file, batches())
    return order


def _shards(report: Report, shards: Iterable[Columns]) -> Iterator[Batch]:
    for shard in shards:
        columns = {CLUSTER.name: shard.labels, SIZE.name: shard.sizes}
        for own in (shard, *report._details.of_all_clusters):
            columns |= {k: v for k, v in own.for_labels(shard.labels).items() if k not in columns}
        yield columns


def _write_csv(file: IO[bytes], batches: Iterator[Batch]) -> None:
    for number, batch in enumerate(batches):
        rows = zip(*(column.tolist() for column in batch.values()), strict=True)
        file.write(formats.dump_csv(rows if number else [batch, *rows]).encode())


def _write_parquet(file: IO[bytes], batches: Callable[[], Iterator[Batch]], order: str) -> None:
    """It goes through them twice, since one shard's labels need not tell the type of all."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    def tables() -> Iterator[Any]:
        return (pa.table({name: _storable(c) for name, c in batch.items()}) for batch in batches())

    kinds, signed = defaultdict[str, set[Any]](set), set[str]()
    for table in tables():
        for name, column in zip(table.column_names, table.columns, strict=True):
            kinds[name] |= {column.type} - {pa.null()}
            signed |= (
                {name} if column.type == pa.int64() and (column.to_numpy() < 0).any() else set()
            )

    def common(name: str) -> Any:
        if kinds[name] == {pa.int64(), pa.uint64()} and name not in signed:
            return pa.uint64()
        return next(iter(kinds[name])) if len(kinds[name]) == 1 else pa.string()

    schema = pa.schema([(name, common(name)) for name in kinds], {"order": order})
    with ParquetWriter(file, schema) as writer:
        for table in tables():
            writer.write_table(table.cast(schema))


def _storable(column: Array) -> Any:
    """Whole numbers past 64 bits, or beside text, become text."""
    import pyarrow as pa

    if column.dtype == object and any(type(value) is list for value in column):
        return pa.array([value and " ".join(map(str, value)) for value in column], pa.string())
    try:
        return pa.array(column, from_pandas=True)
    except (OverflowError, UnicodeError, pa.ArrowException):
        return pa.array([None if value is None else printable(str(value)) for value in column])
