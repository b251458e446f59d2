"""The nightly job. Importing this package is cheap: `mart status` reads the log of runs from it."""

from mart.nightly.runs import recent_runs

__all__ = ["recent_runs"]
