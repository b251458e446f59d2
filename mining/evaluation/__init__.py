"""Measuring models on rows that they were not fitted on."""
