"""Querying: one query value, one planner, one compiler, and the cuboids behind them."""
