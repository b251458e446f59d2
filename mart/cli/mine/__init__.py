"""The `mart mine` commands."""

import click

from mart.cli.lazy import LazyGroup

COMMANDS: dict[str, tuple[str, str]] = {
    "extract": ("mine.extract:extract", "Print the training table."),
    "train": ("mine.train:train", "Train and store the mart's model."),
    "score": ("mine.score:score", "Print the call list."),
    "backtest": ("mine.train:backtest", "Replay the retraining month by month."),
    "models": ("mine.models:models", "List, promote and roll back stored models."),
    "compare": ("mine.compare:compare", "Compare classifiers on the same splits."),
    "select": ("mine.select:select", "Choose the attributes that matter."),
    "predict": ("mine.predict:predict", "Predict new rows."),
    "profile": ("mine.profile:profile", "Describe each column and its relations."),
    "prepare": ("mine.prepare:prepare", "Print the rows as preparation steps leave them."),
    "cluster": ("mine.cluster:cluster", "Find and describe segments."),
    "regress": ("mine.regress:regress", "Compare ways to predict a number."),
    "rules": ("mine.rules:rules", "Print a decision tree as IF-THEN rules or SQL."),
}


@click.group(cls=LazyGroup, lazy=COMMANDS)
def mine() -> None:
    """Mine the mart's extract, or any table given as --data FILE --target COLUMN."""
