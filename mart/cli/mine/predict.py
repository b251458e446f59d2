"""`mart mine predict`."""

from dataclasses import fields
from pathlib import Path

import click
import numpy as np
import pandas as pd
from duckdb import DuckDBPyRelation

from mart.cli.mine.frames import as_result, beside
from mart.cli.mine.options import INPUT_FILE, read_labelled, typed_option
from mart.cli.mine.studies import RecipeFor, recipe_options
from mart.cli.output import note
from mart.datasets import Source, read_rows
from mart.mining import champion
from mart.store import Store
from mining.classifiers import CLASSIFIERS
from mining.columns import Schema, unseen_values
from mining.evaluation.models import fit_model
from mining.evaluation.tasks import Classification, Regression
from mining.regression import REGRESSORS
from mining.spelling import as_text

_FOR_TRAINING = {"regress", "settings", "tune", "steps", *(part.name for part in fields(Source))}


@click.command()
@click.option("--new", metavar="FILE", type=INPUT_FILE, required=True, help="The rows to predict.")
@click.option(
    "-a",
    "--algorithm",
    type=click.Choice(list({**CLASSIFIERS, **REGRESSORS}), case_sensitive=False),
    metavar="ALGORITHM",
    help="Train this one, from `compare` or `regress`. Default: boosting with --data, else the stored model.",
)
@click.option("--regress", is_flag=True, help="Predict a number, with the boosting or mlp of `regress`.")
@recipe_options
def predict(source: Source, new: Path, algorithm: str | None, regress: bool, recipe_for: RecipeFor) -> DuckDBPyRelation:
    """Print new rows with a prediction for each."""
    rows = read_rows(new, source.reading)
    if not source.data and not algorithm:
        return _from_stored(source.folder, rows)
    algorithm = algorithm or "boosting"
    if regress and algorithm not in REGRESSORS:
        raise click.UsageError(f"{algorithm} predicts classes. For a number, choose from: {', '.join(REGRESSORS)}.")
    regress = regress or algorithm not in CLASSIFIERS
    dataset = read_labelled(source, numeric=regress)
    task = Regression() if regress else Classification(dataset.classes().labels)
    recipe = recipe_for(task)
    recipe.check([algorithm])
    features = Schema.of(dataset.features).conform(rows, new.name)
    outputs = fit_model(dataset, algorithm, recipe).outputs(features)
    note(f"Trained {algorithm} on {len(dataset):,} rows of {dataset.name}.")
    for text in unseen_values(dataset.features, features):
        note(text)
    if not isinstance(task, Classification):
        return as_result(beside(rows, prediction=outputs))
    binary = len(task.labels) == 2
    note(f"probability is that of {as_text(task.labels[1]) if binary else 'the predicted class'}.")
    prediction = np.array(task.labels)[outputs.argmax(axis=1)]
    return as_result(beside(rows, prediction=prediction, probability=outputs[:, 1] if binary else outputs.max(axis=1)))


def _from_stored(folder: Path, rows: pd.DataFrame) -> DuckDBPyRelation:
    if option := typed_option(_FOR_TRAINING):
        raise click.UsageError(f"{option} cannot change the stored model. To train another, add -a ALGORITHM.")
    predicted, notes = champion.predict(Store(folder, note), rows)
    for text in notes:
        note(text)
    return as_result(beside(rows, **{name: predicted[name].to_numpy() for name in ("prediction", "probability")}))
