"""Mining: extracts, estimators, their evaluation and the model registry."""
