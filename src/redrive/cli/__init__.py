"""The command line: it turns commands into calls on `Project`, and their answers into text."""

from redrive.cli.app import main

__all__ = ["main"]
