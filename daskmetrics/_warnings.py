"""Warnings of data that is scored but looks doubtful."""

import warnings

from daskmetrics.errors import DataWarning


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
