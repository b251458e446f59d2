"""The command line. The only package that imports click or prints."""

from mart.cli.root import main

__all__ = ["main"]
