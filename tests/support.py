"""Helpers shared by the tests."""

import csv
import io
from pathlib import Path

import pytest
from click.testing import CliRunner

from mart.cli import main

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not in ../shared/data")


def run(*args, code=0, stdin=None):
    """Run the command line in this process, and require its exit code."""
    result = CliRunner().invoke(main, [str(arg) for arg in args], input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def records(*args):
    """A command's result, as a dictionary of text for each row."""
    return list(csv.DictReader(io.StringIO(run(*args, "--format", "csv").stdout)))
