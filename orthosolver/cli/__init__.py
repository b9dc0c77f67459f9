"""The `orthosolver` command."""

from orthosolver.cli.flags import main

__all__ = ["main"]
