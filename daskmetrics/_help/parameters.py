"""The parameters that public functions share. Their defaults come from each signature."""

SHARED = """
labels_true : array-like, path or URL
    Each row's true class, as whole numbers or text: an array in memory or in Dask, a
    column, a label image, or a path such as "run.zarr/truth" or "rows.parquet#class".
    docs/inputs.md lists the layouts.
labels_pred : array-like, path or URL
    Each row's cluster, in any form that `labels_true` may have. The names of the
    clusters need not be those of the classes.
labels : array-like, path or URL
    The cluster of each row of `X`, as whole numbers or text.
X : array-like, path or URL
    The features, of shape (rows, features): a dense or sparse matrix, a frame, or a
    path such as "cells.zarr/obsm/X_pca". docs/inputs.md lists the layouts.
batch : array-like, path or URL
    Each row's batch. BRAS, kBET and kin tell how well these mix.
graph : sparse matrix, table, path or URL
    Undirected edges between the rows: a square matrix such as
    "cells.zarr/obsp/connectivities", a table such as "edges.parquet#source,target,weight", or
    a tuple of two or three such columns. Ends are row numbers or, with `on`, ids.
sample_weight : array-like, path or URL
    How many rows each row stands for: finite, and not negative. Whole weights equal
    repeated rows. A metric that cannot take weights refuses them.
contingency : Contingency
    A table that is already counted, in place of the labels.

force_finite : bool
    What to do where the score is undefined, as Phi is 0/0 for a single cluster. If
    true, return `finite_value`. If false, raise `UndefinedMetricError` with the reason.
finite_value : float
    What stands for an undefined score, if `force_finite` is true.
average_method : {"arithmetic", "geometric", "min", "max"}
    How the entropies of the two labelings are averaged.
beta : float
    The weight of recall against precision or, in the V-measure, of completeness against
    homogeneity. It is 0 or more, and the score is symmetric only at 1.
use_normalized : bool
    First scale the entries of the scatter matrix to lie from 0 to 1, as permetrics does.
ignore_labels : label or list of labels
    True labels whose rows are left out, such as 0 for background.
n_neighbors : int
    How many rows are a row's neighbours, with itself. If there are fewer, all are.
iou : float or list of float
    The least intersection over union at which two objects match: above 0, and at most
    1. A list gives a score for each threshold, from one read.
background : label or list of labels
    The labels that are no object, in both labelings. By default 0, unless one holds -1.

metric : str or callable
    The distance: "euclidean", "sqeuclidean", "cosine", "manhattan", "haversine", another
    name that SciPy's `cdist` knows, or a function of two rows. "gower" takes a table with
    text, categories and gaps. With "precomputed", `X` is the square matrix of distances.
**kwds
    Options of the distance, such as `p` for "minkowski". A callable also receives
    `tolerance` as one, so use `evaluate` for an estimate with such a distance.
distance : str or callable
    The distance of the silhouettes, DBCV and neighbours, like `metric` in `silhouette_score`.
    BRAS is by cosines, and the other internal metrics are Euclidean.
distance_options : mapping
    Options of the distance, such as ``{"p": 3}`` for "minkowski".
standardize : bool
    Score `X` with each column centred and scaled to unit variance, which takes one more read.
tolerance : float
    Estimate every row's silhouette in linear time, and the score to within this much 95
    times in 100. Without this or `sample_size`, the score is exact.
sample_size : int
    Estimate silhouettes, LISIs and kBET from this many random rows, each scored against all
    rows. It cannot be combined with `tolerance`.
random_state : int, numpy.random.Generator or numpy.random.RandomState
    The seed of an estimate.

on : str, list of str, mapping or False
    Pair rows by id, and not by position. It names one or more columns beside each input,
    or is "index", or maps each argument's name to its columns or array of ids. False pairs
    rows by position, whatever ids the inputs carry.
unmatched : {"raise", "drop", "singleton"}
    For an id that an input lacks: refuse it, leave it out, or give it a cluster of its own.
missing : {"raise", "drop", "singleton"}
    For a row without a label: refuse it, leave it out, or give it a cluster of its own.
noise : "auto", label or list of labels
    The labels of rows that are in no cluster, or () for none. "auto" takes -1, -2 and -3,
    unless other labels are negative too, or the labels are just -1 and 1.
ignore_true : label or list of labels
    True labels whose rows are left out, such as 0 for background.
ignore_pred : label or list of labels
    Predicted labels whose rows are left out.
singletons_true : label or list of labels
    True labels whose rows each count as a class of their own.
singletons_pred : label or list of labels
    Predicted labels whose rows each count as a cluster of their own. Unlike noise, such a
    row can be the nearest cluster of another.
truth_sample : {"classes", "rows"}
    For a truth that labels only some whole classes: whether those were drawn with equal
    chances, or found through random rows. Pair and B-cubed precision, recall and F are
    then estimated for all rows.
by : array-like, path, URL or int
    Also score each group of rows, in `Report.groups`. It is each row's group, or the
    number of an axis in a stack of images.
labels_restart : bool
    Whether the same label in two groups is two clusters. By default that is so for object
    metrics, and for all metrics in a folder or list of images.

metrics : str or list of str
    Names or short codes from `list_metrics`, or "all". By default, those of the usual
    ones that the inputs allow. docs/metrics.md names them.
options : mapping
    Keywords by metric, as ``{"v_measure_score": {"beta": 2}}``.
intervals : bool
    Give the external scores 95% intervals, and allow `Comparison.difference`.
examples : int
    List so many rows that disagree, for each of the worst clusters and classes.
rows_out : path or URL
    A folder named .parquet, to which the workers write each row's `id` or `row`, `cluster`,
    `silhouette`, `nearest_cluster`, `centre_distance` and any LISIs. Earlier such rows are
    replaced.
require : str or list of str
    Conditions such as "ARI>=0.8", "ARI>=baseline-0.01" or "each:ARI>=0.8". Their outcomes
    are in `Report.gates`.
baseline : Report, path or URL
    The earlier report that a condition calls "baseline".
history : path or URL
    A folder to which the run adds its report. Without `baseline`, that word then stands for
    the median of the latest runs that passed under the same options.
window : int
    How many such runs.
accept : bool
    Start a new window with this run, after a change that was meant.

strict : bool
    Refuse a store that lacks any chunk, even where that is plausible. By default the Dask
    setting ``daskmetrics.strict`` decides.
allow_absent : str or list of str
    The inputs whose absent chunks are background: "labels_true", "labels_pred" or "X".
checkpoint : path or URL
    A folder for finished parts, from which the same call resumes.
storage_options : mapping
    Passed to fsspec where a path is a URL, for example credentials or an endpoint.
progress : bool
    Whether to show progress. By default it is shown in a terminal or notebook, once the
    call has taken a second.
"""

# Where `ClusteringMetric` follows permetrics, and differs from the functions.
OF_PERMETRICS = """
y_true : array-like, path or URL
    Each row's true class. None in a method stands for the constructor's.
y_pred : array-like, path or URL
    Each row's cluster. None in a method stands for the constructor's.
X : array-like, path or URL
    The features, of shape (rows, features). None in a method stands for the constructor's.
force_finite : bool or None
    What to do where the score is undefined. If true, return `finite_value`. If false, raise
    `UndefinedMetricError`. The constructor's applies only where a method is passed None.
finite_value : float or None
    What stands for an undefined score, if `force_finite` is true. The constructor's applies
    only where a method is passed None.
use_modified : bool
    Use permetrics' variant, which measures a gap from one cluster's mean to the rows of a
    later one, and so changes when clusters are renumbered. False gives Dunn's own index.
multi_output : bool
    Return an array with each row's silhouette, and not their mean.
chunk_size : int
    Has no effect, since the work is sized to the memory.
return_type : {"global", "per-cluster", "both"}
    Return the score, a dict with the validity of each cluster, or a tuple of the two.
**kwargs
    The constructor keeps these as attributes. The metrics ignore them.
"""
