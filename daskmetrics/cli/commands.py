"""The subcommands."""

import json
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from daskmetrics._core.schema import BY, EXTRA, GRAPH, TRUE
from daskmetrics._engine.progress import logging_progress
from daskmetrics._evaluate import api
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.naming import of_pattern
from daskmetrics._evaluate.parsing import LABEL_LISTS
from daskmetrics._evaluate.warming import compile_usual_kernels
from daskmetrics._io.files import redact, write_whole
from daskmetrics._kernels import caching, processors
from daskmetrics._version import __version__
from daskmetrics.cli import output
from daskmetrics.cli.flags import FORMAT, only_once, shared_flags
from daskmetrics.cli.label_lists import typed_labels, typed_noise
from daskmetrics.cli.listing import evaluate_with_shards, write_clusters
from daskmetrics.cli.named_paths import name_length
from daskmetrics.cli.scheduling import scheduling, workers_of
from daskmetrics.cli.status import MISSED, Program, ending, exit_status, say, show
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import list_metrics
from daskmetrics.report.data import formats
from daskmetrics.report.report import Report


@click.group(
    cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="daskmetrics")
def main() -> None:
    """Score clusterings that are too large for memory.

    \b
    A PATH is a Zarr array (run.zarr/labels, s3://bucket/run.zarr/X), a .npy, .tif or .png file,
    or columns (cells.h5ad#obs/leiden, pairs.parquet#cluster, table.csv#pc1,pc2, bare.tsv#@2).
    A folder or a pattern of files ('part_*.npy') is one input.

    \b
    Exit status: 0 done, 1 a bug, 2 bad usage or input,
    3 a cluster or storage fault (worth a retry), 4 a --require was missed.
    """


@main.command()
@click.option(
    "--pred", metavar="PATH", required=True, multiple=True, help="The clustering to score."
)
@click.option("--features", "X", metavar="PATH", help="The features, a row per sample.")
@shared_flags
@click.option(
    "--clusters",
    metavar="FILE",
    multiple=True,
    callback=only_once,
    help="Also write a row per cluster, as .csv or .parquet.",
)
@click.option(
    "--rows",
    "rows_out",
    metavar="FILE",
    multiple=True,
    callback=only_once,
    help="Also write each row's silhouette and LISIs beside its id, as a folder named .parquet.",
)
def evaluate(pred: Sequence[str], **flags: Any) -> None:
    """Score one clustering against true labels, features or a graph."""
    with exit_status():
        if len(pred) > 1:
            raise InputError("evaluate takes one --pred. For several, use `daskmetrics compare`.")
        _run(api.evaluate, pred[0], [*pred, flags["X"]], flags)


@main.command()
@click.option(
    "--pred",
    metavar="[NAME=]PATH",
    required=True,
    multiple=True,
    help="A clustering, or a pattern of columns. Repeatable.",
)
@click.option(
    "--features",
    metavar="[NAME=]PATH",
    multiple=True,
    help="The features. Repeatable, with the names of the clusterings, or for a single --pred.",
)
@shared_flags
def compare(pred: Sequence[str], features: Sequence[str], **flags: Any) -> None:
    """Score several clusterings and rank them. A --require must hold for each."""
    with exit_status():
        pairs = [pair for text in pred for pair in _clusterings(text, flags)]
        named, spaces = _named(pairs, "--pred"), _named([*map(_split_name, features)], "--features")
        paths = [*named.values(), *(spaces.values() if len(spaces) > 1 else features)]
        flags["X"] = spaces if len(spaces) > 1 else next(iter(features), None)
        _run(api.compare, paths[0] if len(spaces) > len(named) == 1 else named, paths, flags)


def _clusterings(text: str, flags: dict[str, Any]) -> list[tuple[str, str]]:
    """A pattern of columns gives one for each, unless it has a name."""
    name, path = _split_name(text)
    matched = of_pattern(path, flags["on"], flags["storage_options"]) if path == text else {}
    return list(matched.items()) or [(name, path)]


def _named(pairs: Sequence[tuple[str, str]], flag: str) -> dict[str, str]:
    if len(named := dict(pairs)) < len(pairs):
        raise InputError(f"Two {flag} have the same name or path. Name them, as NAME=PATH.")
    return named


def _split_name(text: str) -> tuple[str, str]:
    start = name_length(text)
    return text[: start - 1] if start else redact(text), text[start:]


def _listed(values: Sequence[str]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",")]


def _arguments(flags: dict[str, Any]) -> dict[str, Any]:
    arguments = {f.name: flags[f.name] for f in fields(Arguments) if f.name in flags}
    lists = {name: typed_labels(flags[name]) for name in LABEL_LISTS}
    if flags["by_position"] and flags["on"]:
        raise InputError("Pass --on to pair rows by id, or --by-position, not both.")
    arguments["on"] = False if flags["by_position"] else flags["on"]
    if re.fullmatch(r"-?\d", flags[BY] or ""):  # the axis of a stack
        arguments[BY] = int(flags[BY])
    arguments["noise"] = typed_noise(flags["noise"])
    return arguments | lists | {"metrics": _listed(flags["metrics"]) or None}


def _run(
    score: Callable[..., Any], labels_pred: Any, paths: Sequence[str], flags: dict[str, Any]
) -> None:
    arguments = _arguments(flags) | {"labels_pred": labels_pred}
    given = (*paths, *(arguments[name] for name in (TRUE, *EXTRA, GRAPH, "baseline")))
    inputs = [path for path in given if isinstance(path, str)]
    if flags["history"]:  # a report in that folder would count as another run
        inputs.append(f"{flags['history'].rstrip('/')}/*.json")
    targets = output.Targets.claim(flags, inputs)
    clusters = targets.clusters
    address = flags["scheduler"]
    workers = workers_of(address, flags["workers"], flags["worker_threads"], flags["worker_memory"])
    if flags["dry_run"]:
        if targets:
            say("A dry run checks that its output files can be written, but writes none.")
        with scheduling(address, {}):
            plan = api.plan(**arguments, **workers)
        show(f"{plan.to_json() if flags['form'] == 'json' else repr(plan)}\n")
        return
    with scheduling(address, workers, targets.performance):
        with logging_progress():
            if clusters:
                result, findings = evaluate_with_shards(Arguments(**arguments))
            else:
                result = score(**arguments)
        if targets.rows:
            ending().written.append(str(targets.rows))
        gates_missed = _missed(result)
        try:
            for target, form in targets.forms:
                write_whole(target, output.render(result, form).encode())
                ending().written.append(str(target))
            if clusters:  # its shards are on the workers
                order = write_clusters(result, findings, clusters)
                ending().written.append(str(clusters))
                say(f"{clusters} lists the clusters {order}.")
        except InputError as error:  # a missed gate matters more to the job
            if not gates_missed:
                raise
            say(f"Error: {error}")
        finally:  # scores that took hours are not lost to a full disk
            show(
                output.render(result, flags["form"] or "table"),
                needed=not (targets.forms or gates_missed),
            )
            cautions: list[str] = [] if isinstance(result, Report) else result._different_rows()
            for message in (*(f"Warning: {caution}" for caution in cautions), *gates_missed):
                say(message)
    if gates_missed:
        sys.exit(MISSED)


def _missed(result: Any) -> list[str]:
    reports = (
        {"": result} if isinstance(result, Report) else {f" by {k}": r for k, r in result.items()}
    )
    return [
        f"Requirement missed{who}: {gate.condition}: {gate.reason}."
        for who, report in reports.items()
        for gate in report.gates
        if not gate.passed
    ]


@main.command()
@FORMAT
def metrics(form: str | None) -> None:
    """List the metrics with their codes, ranges and directions."""
    catalogue = list_metrics()
    rows = [asdict(m) | {"bounds": list(map(formats.finite, m.bounds))} for m in catalogue.values()]
    if form == "json":
        show(json.dumps(rows, indent=2) + "\n")
    elif form == "csv":
        show(formats.dump_records(rows))
    else:
        show(f"{catalogue!r}\n")


@main.command(name="compile")
def compile_kernels() -> None:
    """Compile the kernels for the usual types now, as while an image is built."""
    with exit_status():
        folder = caching.writable_folder()
        say(f"Compiling kernels into {folder}. That takes a minute or two.")
        compile_usual_kernels()
        caching.check_all_were_saved()
        say(f"The kernels are ready for {processors.target().description}.")


@main.command()
def demo() -> None:
    """Score generated data on a small local cluster, and clean up."""
    from daskmetrics.cli.demo import write_demo

    with exit_status(), tempfile.TemporaryDirectory(prefix="daskmetrics-demo-") as folder:
        store = Path(folder, "demo.zarr")
        say("Writing 100,000 rows to a temporary Zarr store, and starting two workers.")
        write_demo(store)
        with scheduling(None, workers_of(None, 2)):
            report = api.evaluate(
                labels_true=store / "truth",
                labels_pred=store / "pred",
                X=store / "X",
                progress=True,
            )
        show(f"{report!r}\n")
        say("The clustering merges classes 6 and 7 and splits class 0. For your own data, run:")
        say("  daskmetrics evaluate --true a.zarr/truth --pred a.zarr/pred --features a.zarr/X")
