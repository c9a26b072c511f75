"""The exceptions and warnings that daskmetrics raises."""


class InputError(ValueError):
    """An argument, or the data behind it, cannot be scored as given."""


class PathNotFoundError(FileNotFoundError, InputError):
    """Nothing is stored at the path."""


class LimitError(InputError):
    """The job is past a limit that `dask.config` sets under `daskmetrics`."""


class UndefinedMetricError(ZeroDivisionError, ValueError):
    """The metric has no value for this clustering, as Phi has none for a single cluster."""


class MissingExtraError(ImportError):
    """The call needs an optional dependency that is not installed."""


class StorageError(OSError):
    """A store could not be reached, read or written. A retry may succeed."""


class DamagedDataError(StorageError, InputError):
    """Stored data is truncated, undecodable or not what it was when the run began."""


class ClusterError(RuntimeError):
    """The Dask cluster could not do the work. A retry may succeed."""


class DataWarning(UserWarning):
    """The data was scored, but may not be what was intended."""
