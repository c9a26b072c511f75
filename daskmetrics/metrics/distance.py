"""Indices on the distances between rows."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from daskmetrics._core.degenerate import Unavailable
from daskmetrics._distances.catalogue import parse_distance
from daskmetrics._engine.statistic import Options
from daskmetrics._geometry.pairs.extents import Extents
from daskmetrics._geometry.pairs.extents_recipe import EXTENTS, EXTENTS_FROM_MEANS
from daskmetrics._geometry.silhouette.row_values import row_table, row_values
from daskmetrics._geometry.silhouette.silhouettes import COLUMNS, Silhouettes
from daskmetrics._geometry.silhouette.statistics import SILHOUETTES
from daskmetrics._help.sections import documented
from daskmetrics._io.files import Location, PathLike, StorageOptions, check_apart
from daskmetrics._io.row_files import check_target, is_parquet, row_files
from daskmetrics._job.job import compute_one
from daskmetrics._job.opening import open_inputs
from daskmetrics._rows.filtering import RowFilter
from daskmetrics.errors import InputError
from daskmetrics.metrics._declare import by_distance, callables_take, internal, weighted
from daskmetrics.metrics._definition import ratio
from daskmetrics.metrics._offers import Ends, Offers
from daskmetrics.metrics._publishing import define

__all__ = [
    "duda_hart_index",
    "dunn_index",
    "silhouette_samples",
    "silhouette_score",
    "silhouette_w_index",
]


def _interval(silhouettes: Silhouettes, options: Options) -> Ends | None:
    return silhouettes.interval() if options.is_random else None


def _interval_of_clusters(silhouettes: Silhouettes, options: Options) -> Ends | None:
    return silhouettes.interval_of_clusters() if options.tolerance else None


_OF_ROWS = Offers(
    takes_distance=True,
    counts_noise=True,
    columns=COLUMNS,
    estimate=_interval,
    shifts=Silhouettes.shifts,
)
_OF_CLUSTERS = Offers(takes_distance=True, columns=COLUMNS, estimate=_interval_of_clusters)


@by_distance(
    SILHOUETTES, code="SI", better="higher", bounds=(-1, 1), chance_proof=True, offers=_OF_ROWS
)
def silhouette_score(silhouettes: Silhouettes) -> float:
    """How much nearer a row is to its own cluster than to the next, averaged over rows.

    A row scores (b − a) / max(a, b), where a is its mean distance to the rest of its cluster and b
    its least mean distance to another cluster. A row alone in its cluster scores 0.

    After Rousseeuw (1987). It is undefined for one cluster, and for as many clusters as rows.

    >>> round(silhouette_score([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    0.6844
    """
    return silhouettes.mean


@by_distance(SILHOUETTES, code="SWI", better="higher", bounds=(-1, 1), offers=_OF_CLUSTERS)
def silhouette_w_index(silhouettes: Silhouettes) -> float:
    """The mean silhouette of a cluster, averaged over clusters of more than one row.

    The silhouettes of Rousseeuw (1987), averaged as in Gagolewski et al. (2021).

    >>> round(silhouette_w_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    0.6858
    """
    if not silhouettes.profile.counts[silhouettes.census.have_several].all():
        raise Unavailable("the sample has no row of some cluster. Raise sample_size")
    return silhouettes.mean_of_clusters


@documented
@callables_take("tolerance", "random_state")
def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: str | Callable[..., float] = "euclidean",
    tolerance: float | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    return_nearest: bool = False,
    out: PathLike | None = None,
    nearest_out: PathLike | None = None,
    overwrite: bool = False,
    missing: str = "raise",
    ignore_pred: Any = (),
    singletons_pred: Any = (),
    storage_options: StorageOptions = None,
    **kwds: Any,
) -> Any:
    """Each row's silhouette, in input order. Rows that are left out, or weigh 0, get NaN.

    After Rousseeuw (1987). `silhouette_score` has the formula, and is the mean of these.

    Parameters
    ----------
    tolerance
        Give estimates in linear time, whose root-mean-square error is at most this.
    return_nearest : bool
        Also return the label of each row's nearest other cluster.
    out : path or URL
        Where the workers write the silhouettes, as a Zarr array. A name that ends in .parquet
        gets the table of `evaluate`'s `rows_out` instead, which has the nearest clusters too.
    nearest_out : path or URL
        The same for the nearest clusters. It implies `return_nearest`.
    overwrite : bool
        Whether an array or table that is already at `out` or `nearest_out` is replaced.
    **kwds
        Options of the distance, such as `p` for "minkowski". A callable also receives
        `tolerance` and `random_state` as such.

    Returns
    -------
    silhouettes : numpy.ndarray, zarr.Array or pyarrow.dataset.Dataset
        From -1 to 1, and float32 if `X` is. With `out` it is what was written.
    nearest : numpy.ndarray or zarr.Array
        Only with `return_nearest` or `nearest_out`, which make the result a pair.

    Raises
    ------
    UndefinedMetricError
        If there is one cluster, or as many clusters as rows.

    >>> silhouette_samples([[0], [1], [5], [7]], [0, 0, 1, 1]).round(2)
    array([0.83, 0.8 , 0.56, 0.69])
    >>> silhouette_samples([[0], [1], [4], [9]], [7, 7, 8, 9], return_nearest=True)[1]
    array([8, 8, 7, 8])
    """
    options = Options.parse(parse_distance(metric, kwds), None, random_state, tolerance)
    row_filter = RowFilter.parse(missing, ignore_pred=ignore_pred, singletons_pred=singletons_pred)
    given = {"labels": labels, "X": X} | weighted(sample_weight)
    inputs = open_inputs(given, row_filter, storage_options, mixed=options.distance.takes_tables)
    if out is not None and is_parquet(target := Location.parse(out, storage_options)):
        if return_nearest or nearest_out:
            raise InputError(
                "The table in out has the nearest clusters. Leave out return_nearest "
                "and nearest_out."
            )
        check_target(target, inputs.paths, "out", overwrite)
        with row_files(target) as files:
            files.publish(compute_one(inputs, row_table(files), options))
        return files.dataset()
    paths = {"out": out} | ({"nearest_out": nearest_out} if return_nearest or nearest_out else {})
    if out is not None and out == nearest_out:
        raise InputError("out and nearest_out are the same path. Give each an array of its own.")
    outputs, taken = [], inputs.paths
    with ExitStack() as stack:
        for name, path in paths.items():
            output = None
            if path is not None:
                from daskmetrics._io.zarr.output import row_output

                check_apart(target := Location.parse(path, storage_options), taken, name)
                output = stack.enter_context(row_output(target, inputs.shape[0], overwrite))
                taken = [*taken, str(target)]
            outputs.append(output)
        held = compute_one(inputs, row_values(outputs), options)
    found = [out.result() if out else array for out, array in zip(outputs, held, strict=True)]
    return found[0] if len(found) == 1 else tuple(found)


def _dunn_index(extents: Extents) -> float:
    return ratio(extents.gap, extents.diameter, "the rows of each cluster are identical")


@internal(EXTENTS, code="DI", better="higher", bounds=(0, math.inf))
def dunn_index(extents: Extents) -> float:
    """The least Euclidean distance between two clusters over the greatest within one.

    After Dunn (1974).

    >>> round(dunn_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    1.3333
    """
    return _dunn_index(extents)


# permetrics' default. It changes when clusters are renumbered, so it is not in the catalogue.
DUNN_FROM_MEANS = define(
    _dunn_index,
    EXTENTS_FROM_MEANS,
    external=False,
    fallback="none",
    facts={"code": "DI", "better": "higher", "bounds": (0, math.inf)},
)


@internal(EXTENTS, code="DHI", better="lower", bounds=(0, math.inf))
def duda_hart_index(extents: Extents) -> float:
    """The mean Euclidean distances within clusters over those to other rows, each summed.

    The formula is permetrics' own: see Thieu (2024). A row's distance to itself counts within its
    cluster. It is not Duda and Hart's test for splitting a cluster.

    >>> round(duda_hart_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    0.175
    """
    sizes = extents.sizes.astype(float)
    outside = float((extents.outside / (sizes * (sizes.sum() - sizes))).sum())
    return ratio(float((extents.inside / sizes**2).sum()), outside, "all rows are identical")
