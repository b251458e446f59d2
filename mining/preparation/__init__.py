"""Preparing rows for a miner. Every step is fitted on training rows only, and then applies to any rows."""

from mining.preparation.steps import STEPS, Preparation, Step, parse_step, prepare

__all__ = ["STEPS", "Preparation", "Step", "parse_step", "prepare"]
