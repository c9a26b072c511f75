"""`rows_out`: each row's result, which workers write beside its id."""

from collections.abc import Sequence

from daskmetrics._engine.statistic import Options, Statistic
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.selection import Selection
from daskmetrics._geometry.silhouette.statistics import SILHOUETTES, WRITTEN_ROWS
from daskmetrics._io.files import Location, check_apart
from daskmetrics._io.row_files import Part, check_target
from daskmetrics._rows.inputs import Inputs
from daskmetrics.errors import InputError


def written_rows(selection: Selection) -> Statistic[Sequence[Part]]:
    return WRITTEN_ROWS.given(with_silhouettes=SILHOUETTES in selection.statistics)


def rows_target(
    given: Arguments,
    options: Options,
    names: Sequence[str | None],
    inputs: Inputs,
    selection: Selection,
) -> Location | None:
    """Where the rows will go, once it is known that they can."""
    if given.rows_out is None:
        return None
    if names != [None]:
        raise InputError(
            "rows_out is for one clustering. Call evaluate for the one that you choose."
        )
    if not any(m.statistic == SILHOUETTES or m.offers.of_each_row for m in selection.metrics):
        raise InputError(
            "rows_out holds each row's silhouette and LISIs. Pass X, and ask for silhouette_score, "
            "ilisi_score or clisi_score."
        )
    if options.sample_size:
        raise InputError(
            "rows_out needs a value for every row. Leave out sample_size. A silhouette can take "
            "tolerance in its place."
        )
    target = Location.parse(given.rows_out, given.storage_options)
    paths = [path for source in inputs.stored.values() for path in source.paths()]
    check_target(
        target, [path for path in paths if path not in inputs.stored], "rows_out", overwrite=True
    )
    for name in ("history", "checkpoint"):
        if (folder := getattr(given, name)) is not None:
            check_apart(Location.parse(folder, given.storage_options) / "run", [str(target)], name)
    return target
