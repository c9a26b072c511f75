"""`--clusters`: a row for every cluster, written a shard at a time."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from daskmetrics._core.columns import CLUSTER, SIZE, Columns
from daskmetrics._core.schema import PRED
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
    return work.run_one(LISTED_SHARDS) if has_table else work.run_one()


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

    from daskmetrics._io.tables.writing import common_schema, kinds_of, storable

    def tables() -> Iterator[Any]:
        return (pa.table({name: storable(c) for name, c in batch.items()}) for batch in batches())

    found = common_schema(list(map(kinds_of, tables())))
    fields = (field.with_type(pa.string()) if field.type == pa.null() else field for field in found)
    schema = pa.schema(fields, {"order": order})
    with ParquetWriter(file, schema) as writer:
        for table in tables():
            writer.write_table(table.cast(schema))
