"""The flags that `evaluate` and `compare` share."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

from daskmetrics._core.schema import EXTRA, GRAPH, ROLES
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics.cli.config import read_config

F = TypeVar("F", bound=Callable[..., Any])


def _json_object(context: click.Context, flag: click.Parameter, text: str | None) -> Any:
    try:
        value = None if text is None else json.loads(text)
    except ValueError:
        value = text
    if not isinstance(value, dict | None):
        # The text is not repeated, since it may hold a secret.
        raise click.BadParameter("""pass a JSON object, such as '{"name": "value"}'.""")
    return value


def only_once(context: click.Context, flag: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Elsewhere a later flag overrides an earlier one, but here users would mean both."""
    if len(texts) > 1:
        raise click.UsageError(f"{flag.opts[0]} is given {len(texts)} times. Pass it once.")
    return texts[0] if texts else None


def _json_flag(name: str, text: str) -> Any:
    return click.option(name, metavar="JSON", callback=_json_object, help=text)


_INPUTS = {role.flag: role.name for role in ROLES.values()}


def _id_columns(context: click.Context, flag: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Several columns for one input are one id."""
    columns, common = dict[str, list[str]](), []
    for text in dict.fromkeys(texts):
        name, _, column = text.partition("=")
        if column and (role := _INPUTS.get(name, name)) in _INPUTS.values():
            columns.setdefault(role, []).append(column)
        else:
            common.append(text)
    columns = dict.fromkeys(_INPUTS.values() if common else (), common) | columns
    return {role: names if len(names) > 1 else names[0] for role, names in columns.items()} or None


FORMAT = click.option(
    "--format", "form", type=click.Choice(["table", "json", "csv"]), help="For stdout. [table]"
)
_SHARED = [
    click.option(
        "--config",
        metavar="FILE",
        is_eager=True,
        expose_value=False,
        callback=read_config,
        help="A TOML file whose keys are these flags. Its paths start at its folder.",
    ),
    click.option("--true", "labels_true", metavar="PATH", help="The true labels."),
    click.option(
        "--graph",
        metavar="PATH",
        multiple=True,
        callback=only_once,
        help="A sparse matrix (cells.h5ad#obsp/connectivities), or edges.parquet#from,to,weight.",
    ),
    *(
        click.option(
            f"--{role.flag}",
            role.name,
            metavar=role.metavar,
            multiple=True,
            callback=only_once,
            help=role.help,
        )
        for role in map(ROLES.__getitem__, EXTRA)
    ),
    click.option(
        "--labels-restart/--no-labels-restart",
        default=None,
        help="Whether a label in two groups is two clusters. [for objects and folders of images]",
    ),
    click.option(
        "--on",
        metavar="[INPUT=]COLUMN",
        multiple=True,
        callback=_id_columns,
        help="Pair rows by these ids, or 'index'. Repeat it for an id of several columns, or as "
        "true=rec, pred=id, features=id.",
    ),
    click.option("--by-position", is_flag=True, help="Pair rows by position, whatever their ids."),
    click.option(
        "--unmatched",
        type=click.Choice(["raise", "drop", "singleton"]),
        default="raise",
        help="What to do with ids that an input lacks. [raise]",
    ),
    click.option(
        "--truth-sample",
        type=click.Choice(["classes", "rows"]),
        help="The truth labels only some whole classes, drawn alike or through random rows.",
    ),
    click.option(
        "--metrics", metavar="A,B", multiple=True, help="Names or codes, or 'all'. [ten usual ones]"
    ),
    _json_flag("--options", """By metric, as '{"v_measure_score": {"beta": 2}}'."""),
    click.option(
        "--distance",
        metavar="NAME",
        default="euclidean",
        help="For silhouettes, DBCV and neighbours. 'gower' takes text and gaps. [euclidean]",
    ),
    _json_flag("--distance-options", """As '{"p": 3}' for minkowski."""),
    click.option("--standardize", is_flag=True, help="Scale each feature to unit variance."),
    click.option(
        "--tolerance", type=float, metavar="E", help="Estimate the silhouette to within E, as 1e-4."
    ),
    click.option(
        "--sample-size",
        type=int,
        metavar="M",
        help="Estimate silhouettes, LISIs and kBET from M rows.",
    ),
    click.option("--random-state", "--seed", type=int, metavar="N", help="An estimate's seed."),
    click.option(
        "--missing",
        type=click.Choice(["raise", "drop", "singleton"]),
        default="raise",
        help="What to do with rows that lack a label. [raise]",
    ),
    click.option(
        "--noise",
        metavar="A,B",
        multiple=True,
        help="The labels of rows that are in no cluster, or 'none'. [auto: -1, -2 and -3]",
    ),
    click.option(
        "--ignore-true", metavar="A,B", multiple=True, help="Leave out rows with these true labels."
    ),
    click.option(
        "--ignore-pred", metavar="A,B", multiple=True, help="Leave out rows in these clusters."
    ),
    click.option(
        "--singletons-true",
        metavar="A,B",
        multiple=True,
        help="Each such row is a class of its own.",
    ),
    click.option(
        "--singletons-pred",
        metavar="A,B",
        multiple=True,
        help="Each such row is a cluster of its own.",
    ),
    click.option("--intervals", is_flag=True, help="Give the external scores 95% intervals."),
    click.option(
        "--examples", type=int, default=0, metavar="N", help="Show N rows of each bad cluster."
    ),
    click.option(
        "--strict", is_flag=True, default=None, help="Refuse a store that lacks any chunk."
    ),
    click.option(
        "--allow-absent",
        type=click.Choice([*_INPUTS, GRAPH]),
        multiple=True,
        callback=lambda context, flag, names: [_INPUTS.get(name, name) for name in names],
        help="This store's absent chunks are background. Repeatable.",
    ),
    _json_flag("--storage-options", "For fsspec, where a path is a URL."),
    FORMAT,
    click.option(
        "--output",
        metavar="FILE",
        multiple=True,
        help="Also write a .json, .csv, .html, .txt or .prom file. Repeatable.",
    ),
    click.option(
        "--require",
        metavar="CONDITION",
        multiple=True,
        help="Exit with status 4 unless it holds, as 'ARI>=0.8', 'each:ARI>=0.8' for every "
        "group, 'ARI>=baseline-0.01' or 'n_rows>=baseline*0.9'. Repeatable.",
    ),
    click.option("--baseline", metavar="FILE", help="An earlier JSON report, for --require."),
    click.option(
        "--history",
        metavar="DIR",
        help="Add the report here, and take the baseline from earlier ones.",
    ),
    click.option(
        "--window",
        type=click.IntRange(1),
        default=Arguments.window,
        metavar="N",
        help=f"The baseline is the median of so many runs that passed. [{Arguments.window}]",
    ),
    click.option("--accept", is_flag=True, help="Start the history's baseline anew with this run."),
    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster. [threads]"),
    click.option(
        "--workers",
        type=click.IntRange(1),
        metavar="N",
        help="Start N local worker processes, or plan for N with --dry-run.",
    ),
    click.option("--worker-threads", type=click.IntRange(1), metavar="N", help="Of each. [1]"),
    click.option(
        "--worker-memory", metavar="SIZE", help="Of each, as 16GiB. [a share of this machine's]"
    ),
    click.option("--checkpoint", metavar="DIR", help="Save finished parts here, and resume."),
    click.option(
        "--performance-report",
        metavar="FILE",
        multiple=True,
        callback=only_once,
        help="Save Dask's performance report.",
    ),
    click.option("--dry-run", is_flag=True, help="Show the plan, and read no chunk."),
    click.option("--progress/--no-progress", default=None, help="[after the first second]"),
]


def shared_flags(command: F) -> F:
    for flag in reversed(_SHARED):
        command = flag(command)
    return command
