"""Optional dependencies, imported on first use."""

from importlib import import_module
from typing import Any

from daskmetrics.errors import MissingExtraError


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import `module`, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}. "
            f"Install the extra daskmetrics[{extra}]: from a checkout, pip install '.[{extra}]'"
        ) from error
