"""Exact clustering metrics for data larger than memory, on Dask and Zarr.

Every metric is a plain function. `evaluate` computes many on shared passes, `compare` does so for
several clusterings, and `list_metrics` lists them.
"""

from daskmetrics import metrics
from daskmetrics._evaluate.agreement import agreement
from daskmetrics._evaluate.api import compare, evaluate, plan
from daskmetrics._evaluate.scorer import scorer
from daskmetrics._tables.contingency import Contingency
from daskmetrics._tables.overlap import PairCounts
from daskmetrics._version import __version__
from daskmetrics.compat import ClusteringMetric
from daskmetrics.errors import (
    ClusterError,
    DamagedDataError,
    DataWarning,
    InputError,
    LimitError,
    MissingExtraError,
    PathNotFoundError,
    StorageError,
    UndefinedMetricError,
)
from daskmetrics.metrics._catalogue import list_metrics
from daskmetrics.metrics._definition import Metric
from daskmetrics.metrics.batch import *
from daskmetrics.metrics.binary import *
from daskmetrics.metrics.centroid import *
from daskmetrics.metrics.density import *
from daskmetrics.metrics.distance import *
from daskmetrics.metrics.graphs import *
from daskmetrics.metrics.information import *
from daskmetrics.metrics.neighbours import *
from daskmetrics.metrics.objects import *
from daskmetrics.metrics.pair_counting import *
from daskmetrics.metrics.scatter import *
from daskmetrics.metrics.segmentation import *
from daskmetrics.metrics.set_matching import *
from daskmetrics.metrics.tables import *
from daskmetrics.report.agreement import Agreement
from daskmetrics.report.comparison import Comparison
from daskmetrics.report.data.gates import Gate
from daskmetrics.report.groups import Groups
from daskmetrics.report.history import History
from daskmetrics.report.plan import Plan
from daskmetrics.report.report import Report

__all__ = [
    "Agreement",
    "ClusterError",
    "ClusteringMetric",
    "Comparison",
    "Contingency",
    "DamagedDataError",
    "DataWarning",
    "Gate",
    "Groups",
    "History",
    "InputError",
    "LimitError",
    "Metric",
    "MissingExtraError",
    "PairCounts",
    "PathNotFoundError",
    "Plan",
    "Report",
    "StorageError",
    "UndefinedMetricError",
    "__version__",
    "agreement",
    "compare",
    "evaluate",
    "list_metrics",
    "plan",
    "scorer",
]
__all__ += metrics.batch.__all__
__all__ += metrics.binary.__all__
__all__ += metrics.centroid.__all__
__all__ += metrics.density.__all__
__all__ += metrics.distance.__all__
__all__ += metrics.graphs.__all__
__all__ += metrics.information.__all__
__all__ += metrics.neighbours.__all__
__all__ += metrics.objects.__all__
__all__ += metrics.pair_counting.__all__
__all__ += metrics.scatter.__all__
__all__ += metrics.segmentation.__all__
__all__ += metrics.set_matching.__all__
__all__ += metrics.tables.__all__
