"""Helpers shared by the tests."""

import csv
import io
from pathlib import Path

import pytest
from click.testing import CliRunner

import mart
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


def write(folder, **files):
    """Write each text as NAME.csv, and return the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.csv").write_text("".join(f"{line.strip()}\n" for line in text.strip().splitlines()))
    return [folder / f"{name}.csv" for name in files]


def build(folder, model_toml=None, **files):
    """A mart with this model (else the bank's), after one load of the files."""
    paths = write(folder / "files", **files)
    if model_toml:
        (folder / "mart.toml").write_text(model_toml)
    built = mart.open(folder)
    built.load(*paths)
    return built
