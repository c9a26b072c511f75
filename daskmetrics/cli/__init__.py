"""The `daskmetrics` command."""

from daskmetrics.cli.commands import main

__all__ = ["main"]
